#pragma once

// A reader for the part of Itanium name mangling that kernels and their parameters use. The tool
// reads kernels' symbols with it and the loader reads `typeid` names, so both sides reach the same
// canonical type. LLVM's demangler gives only text, which changes with its version.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kbuild::artifacts {

struct Term;
using TermPtr = std::shared_ptr<const Term>;

/// A type, a name or a template argument.
struct Term {
  enum class Kind : std::uint8_t {
    builtin,         ///< text: the C++ spelling
    name,            ///< text: an identifier; parts: its scope, if any
    unnamed,         ///< a lambda or an unnamed class; as `name`
    instance,        ///< parts: the template, then its arguments
    qualified,       ///< text: `const`, `volatile` or both; parts: the type
    indirect,        ///< text: `*`, `&` or `&&`; parts: the target
    array,           ///< text: the length; parts: the element
    function,        ///< parts: the result, then the parameters
    member_pointer,  ///< parts: the class and the member's type
    literal,         ///< text: the value; parts: its type
    braced,          ///< parts: a class, then its members' values
    entity,          ///< a function or variable; parts: its name, then any parameters
    pack,            ///< parts: the items
    expansion,       ///< parts: the pattern
    template_param,  ///< text: its position
    unresolved,      ///< a dependent type or an expression, which only the compiler can work out
  };

  Kind kind;
  std::string text;
  std::vector<TermPtr> parts;
  std::size_t weight;  ///< its size when printed, roughly: back references can double it each step
  int depth;

  bool contains(Kind wanted) const;
};

/// Reads a `typeid` name. Null if it is beyond this reader.
TermPtr parse_mangled_type(std::string_view mangled);

/// Reads a symbol as an entity; one without `_Z` is a plain name. Where the parameters are beyond
/// this reader they end in an `unresolved` term. Null if even the name is.
TermPtr parse_mangled_symbol(std::string_view symbol);

/// The parts of a symbol's name before any template arguments. It works for any symbol.
std::vector<std::string_view> leading_names(std::string_view symbol);

/// Relocatable code puts `__nv_static_<n>_<n letters>_` before the symbols of static entities.
std::string_view without_static_prefix(std::string_view symbol);

}  // namespace kbuild::artifacts
