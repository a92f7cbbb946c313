#pragma once

#include <compare>
#include <vector>

#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

/// A name that code looks up, or that the language or the compiler looks up for it. It finds every
/// declaration of the user's that has the name. The rest says which of the libraries' it can find.
struct Use {
  enum class Way : std::uint8_t {
    unqualified,  ///< from `space` outwards, and by the types of any arguments
    within,       ///< `space::name`
    anywhere,
    nowhere,
    opening,  ///< no name: `using namespace space`
  };

  Word name = word::none;
  Space space = global_space;
  Way way = Way::anywhere;
  /// For an operator that is called by name, its `symbol_at`. Such a call can take any arguments,
  /// so nothing rules out an operator that begins so.
  std::uint32_t symbol = 0;

  friend auto operator<=>(const Use&, const Use&) = default;
};

/// The first token after the keyword `operator` at this index, as a number that is not 0.
std::uint32_t symbol_at(const Tokens& tokens, Index at);

/// Adds the uses in some tokens of an entry, and in the pragmas before and among them.
void add_uses(const Outline& outline, const Entry& entry, Index begin, Index end,
              std::vector<Use>& uses);

/// Adds every name that a text spells, plainly or inside a mangled symbol.
void add_uses_in_text(const Outline& outline, std::string_view text, std::vector<Use>& uses);

/// The names of the functions that any code may call without spelling them.
Words unspelt_names(const Dictionary& dictionary);

/// Whether the identifier at `at` is surely a member of an object: `object.name`.
bool is_member_access(const Tokens& tokens, Index at);

}  // namespace kbuild::tool::slice
