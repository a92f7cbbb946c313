#include "artifacts/text.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>

namespace kbuild::artifacts {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

void append(std::string& out, std::string_view text) { out += text; }
void append(std::string& out, char letter) { out += letter; }
void append_number(std::string& out, std::int64_t number) { out += std::to_string(number); }
void append_number(std::string& out, std::uint64_t number) { out += std::to_string(number); }

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, begin), text.size());
    if (end > begin) pieces.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return cat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string byte_size(std::uint64_t bytes) {
  if (bytes < 1024) return cat(bytes, " B");
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f %s", value, units.at(unit));
  return text.data();
}

std::string indented(std::string_view lines) {
  std::string out;
  for (const std::string_view line : split(lines, "\n")) out += cat("  ", line, '\n');
  return out;
}

bool is_misspelling(std::string_view wanted, std::string_view candidate) {
  return edit_distance(wanted, candidate) <= std::max<std::size_t>(2, candidate.size() / 3);
}

std::vector<std::string> nearest(std::string_view wanted, std::vector<std::string> candidates) {
  std::vector<std::pair<std::size_t, std::string>> ranked;
  ranked.reserve(candidates.size());
  for (std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(wanted, candidate);
    ranked.emplace_back(distance, std::move(candidate));
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.erase(std::unique(ranked.begin(), ranked.end()), ranked.end());
  std::vector<std::string> best;
  for (auto& [distance, name] : ranked) {
    if (best.size() == 3 || distance > ranked.front().first + 2) break;
    best.push_back(std::move(name));
  }
  return best;
}

}  // namespace kbuild::artifacts
