#pragma once

// With -lineinfo, instructions follow directives such as
//
//   .loc 1 12 3, function_name $L__info_string0, inlined_at 2 40 7
//
// A *place* there is a file, a line and a column. Files and the names of inlined functions are
// numbered through the whole module, in tables at its end.

#include <llvm/ADT/STLExtras.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace kbuild::tool::ptx {

struct Place {
  std::uint64_t file = 0;
  std::uint32_t line = 0;  ///< 0 for code that belongs to none
  std::uint32_t column = 0;
};

std::string with_places(std::string_view text, llvm::function_ref<Place(Place)> change);

/// A module's tables, kept apart from its text. There each file and function goes by a hash of its
/// name, so modules can be joined and split with no regard to them.
class LineTables {
 public:
  /// Gives the text without its tables. One with full debug information stays as it is.
  std::string take_from(std::string text);
  void merge(LineTables other);
  /// Gives such a text tables of just what it uses.
  std::string added_to(std::string text) const;

 private:
  std::map<std::uint64_t, std::string> names_;  // a file's has its quotes
};

}  // namespace kbuild::tool::ptx
