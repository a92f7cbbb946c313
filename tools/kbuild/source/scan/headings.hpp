#pragma once

// Reads the names in a kernel's declaration, which its symbol does not hold.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kbuild::tool {

/// A declaration of a kernel, up to the end of its parameters.
struct Heading {
  struct Param {
    std::string name;  ///< empty where it has none
    /// The last name in its type, or the keywords of a built-in one: `Job`, `unsigned char`.
    std::string type;
    int stars = 0;
    bool is_restrict = false;
    bool is_pack = false;
  };

  /// `before` has the tokens ahead of the parameters, and `params` those inside their parentheses.
  static Heading of(std::span<const std::string_view> before,
                    std::span<const std::string_view> params);

  std::vector<Param> params;
  std::vector<Param> template_params;
  bool is_template = false;
  bool is_definition = false;
  std::optional<std::string> qualified_name;
};

/// By the kernel's unqualified name.
using Headings = std::multimap<std::string, Heading, std::less<>>;

/// Finds them in code whose macros are not expanded, so it misses those that a macro writes.
Headings find_headings(std::span<const std::string_view> code);

}  // namespace kbuild::tool
