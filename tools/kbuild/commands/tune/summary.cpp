#include "commands/tune/summary.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include "package/tuning/baking.hpp"

namespace kbuild::tool {
namespace {

std::string in_columns(const std::vector<std::vector<std::string>>& lines) {
  std::vector<std::size_t> widths(lines[0].size());
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const auto& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i)
      text += cat("  ", line[i], std::string(widths[i] - line[i].size(), ' '));
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string ratio_text(double ratio) { return llvm::formatv("{0:f2}x", ratio); }

}  // namespace

std::vector<CallWords> distinguishing_sizes(const TuningTable& table) {
  std::vector<CallWords> all;
  for (const CallWords& shape : table.shapes) {
    CallWords& own = all.emplace_back();
    for (const std::string& word : shape) {
      const auto has_it = [&](const CallWords& other) { return llvm::is_contained(other, word); };
      if (!sizes_in({word}).empty() &&
          (table.shapes.size() == 1 || !llvm::all_of(table.shapes, has_it)))
        own.push_back(word);
    }
  }
  return all;
}

std::string summary_of(const TuningTable& table,
                       const std::map<std::size_t, std::string>& earlier_choices) {
  std::vector<std::vector<std::string>> lines{
      {"shape", "fastest", "us", "spread", "second", "earlier choice"}};
  const std::vector<CallWords> sizes = distinguishing_sizes(table);
  std::vector<double> ratios;
  for (std::size_t shape = 0; shape < table.shapes.size(); ++shape) {
    const std::vector<const TuningRow*> ranking = table.ranking(shape);
    std::vector<std::string>& line = lines.emplace_back(std::vector{join(sizes[shape], " ")});
    if (ranking.empty()) continue;
    const TuningCell& best = ranking[0]->cells[shape];
    const auto ratio_of = [&](const TuningRow* row) {
      return static_cast<double>(row->cells[shape].nanoseconds) /
             static_cast<double>(best.nanoseconds);
    };
    line.insert(line.end(),
                {ranking[0]->variant, microseconds_text(best.nanoseconds), cat(best.spread, '%'),
                 ranking.size() > 1 ? ratio_text(ratio_of(ranking[1])) : "-"});
    if (!earlier_choices.contains(shape)) continue;
    const TuningRow* earlier = table.row_of(earlier_choices.at(shape));
    const bool is_ranked = llvm::is_contained(ranking, earlier);
    line.push_back(is_ranked ? ratio_text(ratios.emplace_back(ratio_of(earlier))) : "rejected");
  }
  std::string text = cat(table.subject(), " on ", table.gpu,
                         table.is_cold ? ", with a cold L2" : "", '\n', in_columns(lines));
  if (!ratios.empty()) {
    std::ranges::sort(ratios);
    text +=
        cat("  the earlier choice took ", ratio_text(ratios[ratios.size() / 2]),
            " the fastest's time in the median, and at worst ", ratio_text(ratios.back()), '\n');
  }
  for (const TuningRow& row : table.rows) {
    if (!row.rejection.empty()) text += cat("  rejected ", row.variant, ' ', row.rejection, '\n');
  }
  return text;
}

}  // namespace kbuild::tool
