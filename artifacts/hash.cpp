#include "artifacts/hash.hpp"

#include <array>
#include <cinttypes>
#include <cstdio>

// Inlined, so that a program which links the loader gains no library to ship.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace kbuild::artifacts {

Hash Hash::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string Hash::hex() const {
  std::array<char, 33> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64 "%016" PRIx64, high, low);
  return text.data();
}

}  // namespace kbuild::artifacts
