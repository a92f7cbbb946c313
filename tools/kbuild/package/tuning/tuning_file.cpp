#include "package/tuning/tuning_file.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FormatVariadic.h>

#include <cmath>

#include "support/process.hpp"
#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

// Format 2 adds the last line. A file that was cut short could lose a rejection, and still be
// valid.
constexpr std::string_view first_line = "kbuild tuning 2";
constexpr std::string_view first_line_of_format_1 = "kbuild tuning 1";
constexpr std::string_view last_line = "end";

StringRef take_word(StringRef& line) {
  const auto [word, rest] = llvm::getToken(line);
  line = rest.ltrim();
  return word;
}

Expected<TuningCell> parse_cell(StringRef word) {
  if (word == "?") return TuningCell{};
  if (word == "-") return TuningCell{TuningCell::State::does_not_fit};
  auto [time, spread] = word.split('~');
  TuningCell cell{TuningCell::State::timed};
  double microseconds = 0;
  if (time.getAsDouble(microseconds) || !(microseconds >= 0.001 && microseconds < 1e12) ||
      !spread.consume_back("%") || spread.getAsInteger(10, cell.spread)) {
    return failure('\'', word.str(), "' is not a time such as 12.5~1%");
  }
  cell.nanoseconds = static_cast<std::uint64_t>(std::llround(1000 * microseconds));
  return cell;
}

std::string cell_text(const TuningCell& cell) {
  if (cell.is_timed()) return cat(microseconds_text(cell.nanoseconds), '~', cell.spread, '%');
  return cell.state == TuningCell::State::unknown ? "?" : "-";
}

llvm::Error parse_row(StringRef variant, StringRef rest, TuningTable& table) {
  TuningRow row{variant.str(), take_word(rest).str()};
  if (!llvm::all_of(variant, artifacts::is_word_char) || row.code.empty())
    return failure("a variant's line has its name, its code and its times");
  if (table.row_of(variant) != nullptr) return failure(row.variant, " is listed twice");
  if (rest.consume_front("rejected")) {
    row.rejection = rest.empty() ? "no reason is given" : rest.ltrim().str();
    row.cells.resize(table.shapes.size());
  }
  while (row.rejection.empty() && !rest.empty())
    row.cells.push_back(KBUILD_TRY(parse_cell(take_word(rest))));
  if (row.cells.size() != table.shapes.size()) {
    return failure(row.variant, " has ", counted(row.cells.size(), "time"), " for ",
                   counted(table.shapes.size(), "shape"));
  }
  table.rows.push_back(std::move(row));
  return llvm::Error::success();
}

llvm::Error parse_line(StringRef line, std::vector<TuningTable>& tables) {
  const StringRef keyword = take_word(line);
  if (keyword == "<<<<<<<") return failure("it has a merge conflict; keep either side");
  if (keyword == "family") {
    if (!tables.empty() && tables.back().gpu.empty()) return failure("a 'gpu' line is missing");
    const StringRef family = take_word(line);
    tables.push_back({family.str(), join(artifacts::split(line, " \t"), " ")});
    return llvm::Error::success();
  }
  if (tables.empty()) return failure("a table begins with a 'family' line");
  TuningTable& table = tables.back();
  if (table.gpu.empty()) {
    const bool has_capability = !take_word(line).getAsInteger(10, table.capability);
    const StringRef cache = take_word(line);
    if (keyword != "gpu" || !has_capability || table.capability > 9999 ||
        (cache != "warm" && cache != "cold") || line.empty()) {
      return failure("after 'family' comes a line such as 'gpu 90 warm NVIDIA H200'");
    }
    table.is_cold = cache == "cold";
    table.gpu = line.str();
    return llvm::Error::success();
  }
  if (keyword != "shape") return parse_row(keyword, line, table);
  if (!table.rows.empty()) return failure("the shapes come before the variants");
  table.shapes.push_back(shell_words(line.str()));
  return llvm::Error::success();
}

std::string table_text(const TuningTable& table) {
  std::string text = cat("\nfamily ", table.subject(), "\ngpu ", table.capability,
                         table.is_cold ? " cold " : " warm ", table.gpu, '\n');
  for (const CallWords& shape : table.shapes)
    text += cat("shape ", join(shape, " ", shell_quoted), '\n');
  std::size_t widest = 0;
  for (const TuningRow& row : table.rows) widest = std::max(widest, row.variant.size());
  for (const TuningRow& row : table.rows) {
    text += cat(row.variant, std::string(widest + 1 - row.variant.size(), ' '), row.code);
    if (!row.rejection.empty()) text += " rejected " + row.rejection;
    for (const TuningCell& cell : row.cells)
      text += row.rejection.empty() ? llvm::formatv(" {0,9}", cell_text(cell)).str() : "";
    text += '\n';
  }
  return text;
}

}  // namespace

const TuningRow* TuningTable::row_of(std::string_view variant) const {
  const auto found = std::ranges::find(rows, variant, &TuningRow::variant);
  return found != rows.end() ? &*found : nullptr;
}

std::vector<const TuningRow*> TuningTable::ranking(std::size_t shape) const {
  std::vector<const TuningRow*> timed;
  for (const TuningRow& row : rows) {
    if (row.rejection.empty() && row.cells[shape].is_timed()) timed.push_back(&row);
  }
  llvm::stable_sort(timed, [&](const TuningRow* a, const TuningRow* b) {
    return a->cells[shape].nanoseconds < b->cells[shape].nanoseconds;
  });
  return timed;
}

Expected<Tuning> Tuning::parse(std::string_view text) {
  Tuning tuning;
  std::string_view format;
  bool has_ended = false;
  std::size_t number = 0;
  for (StringRef rest = text; !rest.empty(); rest = rest.split('\n').second) {
    const std::string_view line = rest.split('\n').first.trim();
    ++number;
    if (line.empty() || line.starts_with('#')) continue;
    if (format.empty() && line != first_line && line != first_line_of_format_1) {
      return failure(number, line.starts_with("kbuild tuning ")
                                 ? ": a newer kbuild wrote it; update kbuild"
                                 : ": it is not a file that 'kbuild tune' wrote");
    }
    has_ended = line == last_line;
    if (format.empty()) {
      format = line;
    } else if (llvm::Error error =
                   has_ended ? llvm::Error::success() : parse_line(line, tuning.tables)) {
      return failure(number, ": ", toString(std::move(error)));
    }
  }
  const bool lacks_rows = !tuning.tables.empty() && tuning.tables.back().rows.empty();
  if (format == first_line ? !has_ended : lacks_rows)
    return failure(number, ": the file is cut short here; restore it, or remove it and tune again");
  if (!tuning.tables.empty() && tuning.tables.back().gpu.empty())
    return failure(number, ": a 'gpu' line is missing");
  return tuning;
}

Expected<Tuning> Tuning::read(const std::vector<std::string>& paths) {
  Tuning all;
  for (const std::string& path : paths) {
    if (!llvm::sys::fs::exists(path)) {
      return failure("the tuning file ", path,
                     " does not exist; make it with 'kbuild tune', or start with an empty file");
    }
    auto one = parse(KBUILD_TRY(read_text(path)));
    if (!one) return failure(path, ':', toString(one.takeError()));
    for (TuningTable& table : one->tables) {
      const auto is_same = [&](const TuningTable& other) {
        return other.subject() == table.subject() && other.gpu == table.gpu &&
               other.capability == table.capability;
      };
      if (llvm::any_of(all.tables, is_same)) {
        return failure(path, " has a second table for ", table.subject(), " on ", table.gpu,
                       "; remove one of them");
      }
      all.tables.push_back(std::move(table));
    }
  }
  return all;
}

std::string Tuning::text() const {
  return cat(first_line,
             "\n# A variant has a time in microseconds, and its spread, for each shape.\n",
             join(tables, "", table_text), '\n', last_line, '\n');
}

std::string microseconds_text(std::uint64_t nanoseconds) {
  int decimals = 3;
  for (std::uint64_t bound = 10'000; nanoseconds >= bound && decimals > 0; bound *= 10) --decimals;
  return llvm::formatv(cat("{0:f", decimals, '}').c_str(), static_cast<double>(nanoseconds) / 1000);
}

}  // namespace kbuild::tool
