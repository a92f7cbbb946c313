#include "commands/diff/tables.hpp"

#include <llvm/ADT/STLExtras.h>

namespace kbuild::tool {
namespace {

using Row = std::vector<std::string>;

constexpr std::size_t most_markdown_bytes = 50'000;

std::string figure_text(const Change& change, const Measure& measure) {
  const auto text_for = [&](const BuiltKernel* kernel) {
    const auto figure = measure.of(*kernel);
    return figure ? cat(*figure, measure.is_more_better ? "%" : "") : "-";
  };
  const std::string was = text_for(change.before != nullptr ? change.before : change.after);
  const std::string is = text_for(change.after != nullptr ? change.after : change.before);
  return was == is ? is : cat(was, " -> ", is);
}

/// All but the kernel's name.
Row headings() {
  Row row{"change", "arch"};
  for (const Measure& measure : measures) row.emplace_back(measure.name);
  return row;
}

Row row_of(const Change& change) {
  Row row{std::string(change.kind()), change.arch.name()};
  for (const Measure& measure : measures) row.push_back(figure_text(change, measure));
  return row;
}

std::vector<std::string> notes_on(const Change& change) {
  std::vector<std::string> notes;
  for (const std::string& what : change.after != nullptr ? change.breaks : Row())
    notes.push_back("breaks callers: " + what);
  if (notes.empty() && change.has_other_contract) notes.emplace_back("its contract has changed");
  return notes;
}

std::string summary_of(const Changes& changes) {
  const auto count = [&](std::string_view kind) {
    return std::ranges::count(changes.worst_first, kind, &Change::kind);
  };
  if (changes.worst_first.empty())
    return cat("no change in ", counted(changes.unchanged, "kernel"),
               ", counting each architecture");
  return cat(count("changed"), " changed, ", count("added"), " added, ", count("removed"),
             " removed, ", changes.unchanged, " unchanged");
}

/// Inside a table's cell, where a name's `<`, `*`, `_` or `|` would be markup.
std::string as_markdown(std::string_view text) {
  return join(text, "", [](char c) {
    return llvm::StringRef("\\`*_[]<>|&~$@#").contains(c) ? cat('\\', c) : cat(c);
  });
}

}  // namespace

std::string changes_as_text(const Changes& changes) {
  if (changes.worst_first.empty()) return summary_of(changes) + '\n';
  std::vector<Row> rows{headings()};
  for (const Change& change : changes.worst_first) rows.push_back(row_of(change));
  std::vector<std::size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (std::size_t number = 0; number < rows.size(); ++number) {
    for (const auto& [cell, width] : llvm::zip(rows[number], widths))
      text += cell + std::string(width + 2 - cell.size(), ' ');
    text += cat(number == 0 ? "kernel" : changes.worst_first[number - 1].name, '\n');
    for (const std::string& note : number == 0 ? Row() : notes_on(changes.worst_first[number - 1]))
      text += cat("  ", note, '\n');
  }
  return cat(text, summary_of(changes), '\n');
}

std::string changes_as_markdown(const Changes& changes) {
  std::string text = cat("**Kernels: ", summary_of(changes), "**\n");
  if (changes.worst_first.empty()) return text;
  text += cat("\n| kernel | ", join(headings(), " | "), " |\n|---|",
              join(headings(), "", [](const auto&) { return "---|"; }), '\n');
  std::size_t left = changes.worst_first.size();
  for (const Change& change : changes.worst_first) {
    if (text.size() > most_markdown_bytes)
      return cat(text, "\nThe other ", left, " changed less, and are left out.\n");
    --left;
    text +=
        cat("| ", as_markdown(change.name),
            join(notes_on(change), "",
                 [](const std::string& note) { return cat("<br>**", as_markdown(note), "**"); }),
            " | ", join(row_of(change), " | ", as_markdown), " |\n");
  }
  return text;
}

Json::Object changes_as_json(const Changes& changes) {
  const auto figures_of = [](const BuiltKernel* kernel) {
    if (kernel == nullptr) return Json();
    Json::Object figures;
    for (const Measure& measure : measures) {
      const auto figure = measure.of(*kernel);
      figures[std::string(measure.name)] = figure ? Json(*figure) : Json();
    }
    return Json(figures);
  };
  Json::Array items;
  for (const Change& change : changes.worst_first) {
    items.push_back(Json::Object{{"kernel", change.name},
                                 {"arch", change.arch.name()},
                                 {"change", std::string(change.kind())},
                                 {"old", figures_of(change.before)},
                                 {"new", figures_of(change.after)},
                                 {"breaks", change.breaks},
                                 {"contract_changed", change.has_other_contract}});
  }
  return {{"changes", items}, {"unchanged", changes.unchanged}};
}

}  // namespace kbuild::tool
