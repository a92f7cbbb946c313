#pragma once

// The finer rules, for the libraries' declarations. There a name alone would keep far too much:
// every operator, and every specialization of each trait with all the classes that those mention.
// But code that has no way to name a class has no value of it, and so cannot choose a declaration
// that only such a value fits.

#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

/// What a slice must hold before an entry whose name it uses can matter. Empty lists ask nothing.
struct Condition {
  /// No conversion helps where a parameter is deduced.
  Words deduced;
  Words all_of;
  Words any_of;
  /// A class that converts to any type could stand in for the last two.
  bool yields_to_conversion = false;
};

Condition condition_of(const Outline& outline, EntryId id);

}  // namespace kbuild::tool::slice
