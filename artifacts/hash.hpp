#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace kbuild::artifacts {

/// XXH3-128. It finds accidents; it is no defence against a forger.
struct Hash {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  static Hash of(std::string_view bytes);
  std::string hex() const;
  friend auto operator<=>(const Hash&, const Hash&) = default;
};

}  // namespace kbuild::artifacts
