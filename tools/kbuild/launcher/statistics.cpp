#include "launcher/statistics.hpp"

#include <llvm/Support/FormatVariadic.h>

#include <array>
#include <cstdio>

#include "artifacts/encoding.hpp"
#include "support/files.hpp"

namespace kbuild::tool::launcher {
namespace {

/// Some reasons name a symbol or a flag, so there is no end to them.
constexpr std::size_t most_reasons = 40;
constexpr std::size_t longest_reason = 100;

std::string statistics_path(const std::string& cache) {
  return cat(cache, '/', signed_name("statistics"));
}

}  // namespace

Statistics Statistics::read(const std::string& cache) {
  const auto bytes = llvm::expectedToOptional(read_file(statistics_path(cache)));
  return artifacts::decode<Statistics>(bytes ? *bytes : "").value_or(Statistics{});
}

void Statistics::add(const std::string& cache, Level level, std::string why, double seconds_saved) {
  if (cache.empty() || llvm::errorToBool(make_folders(cache))) return;
  const auto lock = llvm::expectedToOptional(lock_folder(cache));
  if (!lock) return;
  Statistics all = read(cache);
  const auto find = [&] {
    return llvm::find_if(all.counts,
                         [&](const Count& one) { return one.level == level && one.why == why; });
  };
  why = why.substr(0, std::min(why.find('\n'), longest_reason));
  if (find() == all.counts.end() && !why.empty() && all.counts.size() >= most_reasons)
    why = "of other things";
  if (find() == all.counts.end()) all.counts.push_back({level, why});
  ++find()->commands;
  all.milliseconds_saved += static_cast<std::uint64_t>(std::max(seconds_saved, 0.0) * 1000);
  const std::string path = statistics_path(cache);
  llvm::consumeError(replace_file(path, artifacts::encode(all), path + ".new"));
}

void Statistics::clear(const std::string& cache) { std::remove(statistics_path(cache).c_str()); }

std::string Statistics::text() const {
  if (counts.empty()) return "";
  static constexpr std::array names{"hits", "in slices", "in whole steps", "by nvcc itself"};
  std::vector<Count> sorted = counts;
  llvm::stable_sort(sorted, [](const Count& a, const Count& b) { return a.commands > b.commands; });
  std::string text = "\nCommands through the launcher\n";
  for (std::size_t level = 0; level < names.size(); ++level) {
    std::uint64_t total = 0;
    std::string reasons;
    for (const Count& count : sorted) {
      if (count.level != static_cast<Level>(level)) continue;
      total += count.commands;
      if (!count.why.empty()) reasons += cat("    ", count.commands, " because ", count.why, '\n');
    }
    text += llvm::formatv("  {0,-16}{1}\n", names[level], total).str() + reasons;
  }
  return text + llvm::formatv("  {0,-16}{1:F1} s of processor time\n", "time saved",
                              static_cast<double>(milliseconds_saved) / 1000)
                    .str();
}

}  // namespace kbuild::tool::launcher
