#include "backend/nvcc/saved_macros.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <array>

#include "artifacts/text.hpp"
#include "backend/nvcc/lookups.hpp"

namespace kbuild::tool::nvcc {
namespace {

using artifacts::cat;
using llvm::StringRef;

struct Macro {
  StringRef definition;  ///< empty once it is undefined
  bool is_system = false;
  bool is_predefined = false;  ///< every run has it at the start
  bool has_changed = false;    ///< since then
};

}  // namespace

std::optional<SavedMacros> SavedMacros::of(std::string_view output, const NameSet& pushed) {
  const std::size_t end = output.rfind("kbuild_counter");
  std::size_t counter = 0;
  if (end == std::string_view::npos ||
      StringRef(output).substr(end).split(' ').second.trim().getAsInteger(10, counter)) {
    return std::nullopt;
  }
  SavedMacros saved;
  llvm::MapVector<StringRef, Macro> macros;
  bool is_system = false;
  bool is_predefined = false;
  for (StringRef rest = output.substr(0, end); !rest.empty();) {
    const StringRef line = rest.take_front(line_size(rest));
    rest = rest.substr(line.size() + 1);
    StringRef name = line;
    const bool defines = name.consume_front("#define ");
    if (defines || name.consume_front("#undef ")) {
      name = name.take_until([](char c) { return c == ' ' || c == '('; });
      if (defines && pushed.contains(std::string_view(name))) return std::nullopt;
      Macro& macro = macros[name];
      macro = {defines ? line : "", is_system, is_predefined || macro.is_predefined,
               !is_predefined};
    } else {
      saved.text += line;
      if (name.consume_front("# ")) {
        is_system = name.rsplit('"').second.contains('3');
        is_predefined = name.contains(" \"<");
      }
    }
    saved.text += '\n';
  }
  // Code from a system header's macro draws no warnings, so where each came from is kept.
  std::array<std::string, 2> by_origin{"# 1 \"kbuild-macros\"\n", "# 1 \"kbuild-macros\" 3\n"};
  for (const auto& [name, macro] : macros) {
    if (!macro.has_changed) continue;
    std::string& directives = by_origin[macro.is_system ? 1 : 0];
    if (macro.is_predefined) directives += cat("#undef ", name.str(), '\n');
    if (!macro.definition.empty()) (directives += macro.definition) += '\n';
  }
  saved.directives = by_origin[0] + by_origin[1];
  for (; counter > 0; --counter) saved.directives += "#if __COUNTER__\n#endif\n";
  return saved;
}

void add_pushed_macros(std::string_view file, NameSet& names) {
  constexpr std::string_view pragma = "push_macro";
  for (std::size_t at = StringRef(file).find(pragma); at != StringRef::npos;
       at = StringRef(file).find(pragma, at + 1)) {
    const StringRef name = StringRef(file).substr(at + pragma.size()).ltrim("( \t\\\"");
    names.insert(name.take_while(artifacts::is_word_char).str());
  }
}

}  // namespace kbuild::tool::nvcc
