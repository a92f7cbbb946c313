#pragma once

// Reads as much of a declaration as slicing needs: where it ends, what it declares, and where its
// function bodies are. Expressions and statements are only ever passed over.

#include <llvm/ADT/SmallVector.h>

#include <optional>
#include <vector>

#include "source/slice/lexer.hpp"

namespace kbuild::tool::slice {

using Words = llvm::SmallVector<Word, 2>;

/// A function's braces, at namespace scope or in a class.
struct Body {
  Index open;
  bool is_kernel = false;
  /// No device code and no constant expression can run it, and no type is deduced from it.
  bool is_host_only = false;
  /// It is compiled, or its result type used, only where other code asks for it.
  bool is_generic = false;
  /// It is constexpr, or its result is deduced. The compiler instantiates such a body where it is
  /// first needed, and any other at the end of the source.
  bool is_eager = false;
  /// For a function that may have been declared before: the name that would then be on the device.
  Word redeclares = word::none;
};

struct Declaration {
  enum class Kind : std::uint8_t {
    unread,  ///< beyond this reader, so its names are unknown
    empty,
    function,
    variable,
    type,  ///< a class or an enumeration alone, or a deduction guide
    alias,
    using_declaration,
    using_directive,
    assertion,
    instantiation,
    namespace_name,  ///< no tokens: it stands for the first opening of a namespace
  };

  Index begin = 0;
  Index end = 0;
  Kind kind = Kind::unread;
  bool is_template = false;        ///< with parameters
  bool is_specialization = false;  ///< explicit or partial
  /// An `auto` among a function's parameters most likely makes it a template.
  bool has_auto_param = false;
  bool is_kernel = false;
  bool is_on_device = false;  ///< has an attribute of device code or of device memory
  bool is_marked_used = false;
  bool is_constexpr = false;
  bool is_explicit = false;
  bool is_friend = false;
  bool defines_type = false;
  /// A class with a constructor that might take any type, or a conversion to any type.
  bool converts_from_anything = false;
  bool converts_to_anything = false;
  /// How many `__global__` functions it declares, friends among them.
  unsigned kernel_count = 0;

  Words names;                   ///< `word::operator_` for an operator
  Word class_name = word::none;  ///< of the class or enumeration that it declares
  Words qualifiers;              ///< `a` and `B` of `void a::B::f()`
  Words converts_from;           ///< the names in a class's converting constructors
  Words friends;                 ///< the functions that a class declares so
  Words defined_friends;         ///< of those, the ones that can be called without the class
  /// The name tokens of those that a template defines with a constant or a deduced result.
  llvm::SmallVector<Index, 0> injected_friends;
  /// The name tokens of such functions that it declares with no body, friends among them.
  llvm::SmallVector<Index, 1> promises;
  Words template_params;
  Index name_at = 0;       ///< the first name's token
  Index qualifier_at = 0;  ///< the first qualifier's
  Index arguments_at = 0;  ///< the `<` of `f<int>` or `B<int>::f`, if any
  Index params_at = 0;     ///< a function's `(`, if any
  llvm::SmallVector<Body, 1> bodies;

  bool may_be_template() const { return is_template || has_auto_param; }
};

class DeclarationReader {
 public:
  static constexpr unsigned max_class_depth = 200;

  explicit DeclarationReader(const Tokens& tokens);

  /// Reads the one that starts at `begin`. It ends after that, and by `limit`.
  Declaration read(Index begin, Index limit);

  /// The index after the `>` that matches the `<` at `open`.
  std::optional<Index> after_arguments(Index open) const;
  /// Whether any function of this name, or any member of a class of this name, is device code.
  bool is_device_name(Word name) const { return device_names_[name]; }
  /// Whether this token declares a member or a template's type parameter, and so uses no name.
  bool declares_inner_name(Index at) const { return inner_names_[at]; }

 private:
  class Parser;

  /// Whether the `<` at this index starts template arguments, and is no comparison.
  bool opens_arguments(Index at) const;

  const Tokens& tokens_;
  std::vector<bool> template_names_;
  std::vector<bool> device_names_;
  std::vector<bool> inner_names_;
  /// The template parameters in scope that are not templates themselves.
  std::vector<Word> plain_params_;
};

}  // namespace kbuild::tool::slice
