#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/result.hpp"

namespace kbuild::artifacts {

/// What an image was built for: `sm_90a`, `compute_80`. Of two that fit a device, the greater is
/// the better.
struct Arch {
  enum class Code : std::uint8_t { ptx, cubin, last = cubin };
  enum class Features : std::uint8_t { plain, family, specific, last = specific };

  Code code = Code::cubin;
  std::uint16_t capability = 0;  ///< 10 * major + minor
  Features features = Features::plain;

  std::string name() const;
  /// "90a", as CMake spells it.
  std::string short_name() const;
  Arch as(Code other) const { return {other, capability, features}; }
  bool is_ptx() const { return code == Code::ptx; }
  bool runs_on(int device_capability) const;

  friend auto operator<=>(const Arch&, const Arch&) = default;
  static void fields(auto& self, auto& visit) { visit(self.code, self.capability, self.features); }
};

/// Reads `sm_90a` or `compute_90`.
std::optional<Arch> parse_arch(std::string_view name);

/// Reads a list in CMake's, nvcc's or PyTorch's spelling; the result is sorted, best first.
/// `supported` are the toolkit's cubin targets, and `native` those of the visible GPUs.
Result<std::vector<Arch>> parse_arch_list(std::string_view list, std::span<const Arch> supported,
                                          std::span<const Arch> native);

}  // namespace kbuild::artifacts
