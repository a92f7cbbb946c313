#include "backend/ptx/lines.hpp"

#include <llvm/ADT/MapVector.h>

#include "artifacts/encoding.hpp"
#include "backend/ptx/normalize.hpp"
#include "backend/ptx/words.hpp"

namespace kbuild::tool::ptx {
namespace {

using llvm::StringRef;

constexpr StringRef function_label = "$L__info_string";

template <class Number>
bool take_number(StringRef& text, Number& number) {
  text = text.ltrim(" \t");
  return !text.consumeInteger(10, number);
}

/// Also changes the number of each inlined function, which comes with an offset into its name.
std::string with_locations(
    StringRef text, llvm::function_ref<Place(Place)> change_place,
    llvm::function_ref<std::uint64_t(std::uint64_t, std::size_t)> change_function) {
  std::string out;
  out.reserve(text.size() + text.size() / 4);
  const auto copy_past = [&](StringRef& rest, StringRef mark) {
    const std::size_t at = rest.find(mark);
    if (at == npos) return false;
    out += rest.take_front(at + mark.size());
    rest = rest.drop_front(at + mark.size());
    return true;
  };
  const auto copy_place = [&](StringRef& line) {
    StringRef rest = line;
    Place place;
    if (!take_number(rest, place.file) || !take_number(rest, place.line) ||
        !take_number(rest, place.column))
      return;
    place = change_place(place);
    out += cat(place.file, ' ', place.line, ' ', place.column);
    line = rest;
  };
  while (copy_past(text, "\t.loc\t")) {
    StringRef line = text.take_front(text.find('\n'));
    text = text.drop_front(line.size());
    copy_place(line);
    std::uint64_t function = 0;
    if (change_function && copy_past(line, function_label) && take_number(line, function)) {
      std::size_t offset = 0;
      if (line.consume_front("+")) take_number(line, offset);
      out += cat(change_function(function, offset));
    }
    if (copy_past(line, "inlined_at ")) copy_place(line);
    out += line;
  }
  return out += text;
}

}  // namespace

std::string with_places(std::string_view text, llvm::function_ref<Place(Place)> change) {
  return with_locations(text, change, nullptr);
}

std::string LineTables::take_from(std::string text) {
  const std::size_t tables = text.find("\n\t.file\t");
  if (tables == npos || StringRef(text).substr(tables).contains(".debug_info")) return text;
  std::map<std::uint64_t, std::string> files, functions;
  std::uint64_t number = 0;
  for (const StringRef whole_line : artifacts::split(std::string_view(text).substr(tables), "\n")) {
    StringRef line = whole_line.trim();
    if (line.consume_front(".file") && take_number(line, number)) {
      files[number] = line.ltrim().str();
    } else if (line.consume_front(function_label)) {
      take_number(line, number);
    } else if (line.consume_front(".b8")) {
      for (unsigned byte = 0; take_number(line, byte); line.consume_front(",")) {
        if (byte != 0) functions[number] += static_cast<char>(byte);
      }
    } else if (!line.empty() && line != "{" && line != "}" && !ends_with(line, ".debug_str")) {
      return text;
    }
  }
  const auto id_of = [&](const std::string& name) {
    const auto id =
        artifacts::read_at<std::uint64_t>(artifacts::bytes_of(artifacts::Hash::of(name)), 0);
    names_.try_emplace(id, name);
    return id;
  };
  std::map<std::pair<std::uint64_t, std::size_t>, std::uint64_t> function_ids;
  return with_locations(
      StringRef(text).take_front(tables + 1),
      [&](Place place) {
        return Place{id_of(files[place.file]), place.line, place.column};
      },
      [&](std::uint64_t function, std::size_t offset) {
        const auto [known, is_new] = function_ids.try_emplace({function, offset});
        if (is_new)
          known->second = id_of(without_file_ids(StringRef(functions[function]).substr(offset)));
        return known->second;
      });
}

void LineTables::merge(LineTables other) { names_.merge(other.names_); }

std::string LineTables::added_to(std::string text) const {
  if (names_.empty()) return text;
  llvm::MapVector<std::uint64_t, std::size_t, std::map<std::uint64_t, unsigned>> files, functions;
  text = with_locations(
      text,
      [&](Place place) {
        place.file = files.insert({place.file, files.size() + 1}).first->second;
        return place;
      },
      [&](std::uint64_t id, std::size_t) {
        return functions.insert({id, functions.size()}).first->second;
      });
  for (const auto& [id, number] : files) text += cat("\t.file\t", number, ' ', names_.at(id), '\n');
  if (functions.empty()) return text;
  text += "\t.section\t.debug_str\n\t{\n";
  for (const auto& [id, number] : functions) {
    text += cat(function_label.str(), number, ":\n.b8 ");
    for (const char c : names_.at(id)) text += cat(+static_cast<unsigned char>(c), ',');
    text += "0\n";
  }
  return text + "\t}\n";
}

}  // namespace kbuild::tool::ptx
