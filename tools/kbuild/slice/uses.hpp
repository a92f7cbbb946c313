#pragma once

#include <compare>
#include <vector>

#include "slice/outline.hpp"

namespace kbuild::tool::slice {

/// A name that code looks up, or that the language or the compiler looks up for it.
struct Use {
  enum class Way : std::uint8_t {
    unqualified,  ///< from `space` outwards, and by the types of any arguments
    within,       ///< `space::name`
    anywhere,
    opening,  ///< no name: `using namespace space`
  };

  Word name = word::none;
  Space space = global_space;
  Way way = Way::anywhere;
  /// An operator that is called by name can take any arguments, so nothing rules it out.
  bool ignores_types = false;

  friend auto operator<=>(const Use&, const Use&) = default;
};

/// Adds the uses in some tokens of an entry.
void add_uses(const Outline& outline, const Entry& entry, Index begin, Index end,
              std::vector<Use>& uses);

/// Every identifier of a text that will follow the slice.
std::vector<Use> uses_of_appendix(const Outline& outline, std::string_view text);

/// Whether the identifier at `at` is surely a member of an object: `object.name`.
bool is_member_access(const Tokens& tokens, Index at);

}  // namespace kbuild::tool::slice
