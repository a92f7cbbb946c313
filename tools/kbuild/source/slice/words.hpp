#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace kbuild::tool::slice {

/// A token's spelling as a number. A punctuator of one character is that character.
using Word = std::uint32_t;

/// Keywords that the slicer treats alike share a number, as do the spellings of one keyword.
namespace word {
enum : Word {
  none = 0,
  literal = 128,
  user_literal,  ///< one with a suffix that a literal operator may define
  scope,         ///< ::
  arrow,
  ellipsis,
  launch,      ///< <<<
  spaceship,   ///< <=>
  comparison,  ///< and the other operators that hold an angle bracket or an equals sign

  keyword,        ///< any that has no number of its own
  specifier,      ///< says nothing that the slicer needs: `inline`, `volatile`
  builtin_type,   ///< `int`
  type_operator,  ///< `decltype`
  attribute,      ///< and others whose parentheses can be passed over: `alignas`, `noexcept`
  cast,           ///< `static_cast`
  class_key,      ///< `struct`
  coroutine,      ///< `co_await`
  connective,     ///< `and`, `or`
  allocation,     ///< `new`, `delete`
  auto_,
  catch_,
  concept_,
  constexpr_,
  enum_,
  explicit_,
  extern_,
  for_,
  friend_,
  inline_,
  namespace_,
  operator_,
  access,  ///< `public`
  requires_,
  static_,
  static_assert_,
  template_,
  this_,
  try_,
  typedef_,
  typeid_,
  using_,

  // Identifiers from here on.
  final_,
  override_,
  global,
  tile_global,
  device,
  constant,
  managed,
  shared,
  used,
  std_,
  first_free,
};
}  // namespace word

constexpr bool is_identifier(Word spelling) { return spelling >= word::final_; }

/// Numbers identifiers. It keeps views, so the text must outlive it.
class Dictionary {
 public:
  Dictionary();

  Word add(std::string_view spelling);
  /// `word::none` for one that was never added.
  Word find(std::string_view spelling) const { return slots_[slot_of(spelling)].word; }
  std::string_view spelling(Word identifier) const { return spellings_[identifier]; }
  /// One more than the greatest word.
  std::size_t size() const { return spellings_.size(); }

 private:
  struct Slot {
    const char* text = nullptr;
    std::uint32_t size = 0;
    Word word = word::none;
  };

  std::size_t slot_of(std::string_view spelling) const;
  void insert(std::string_view spelling, Word number);

  std::vector<Slot> slots_;
  std::vector<std::string_view> spellings_;
};

}  // namespace kbuild::tool::slice
