#pragma once

// What an image says of each of its kernels. It is read from the code alone, so that kbuild's
// artifacts and nvcc's objects are measured alike.

#include <string>
#include <vector>

#include "artifacts/arch.hpp"
#include "artifacts/hash.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

/// In registers, and else in bytes. PTX has only the size of its text.
struct CodeFigures {
  std::uint64_t registers = 0;
  std::uint64_t spills = 0;  ///< stores and loads together, as ptxas counts them
  std::uint64_t stack = 0;
  std::uint64_t shared = 0;  ///< static
  std::uint64_t size = 0;

  friend bool operator==(const CodeFigures&, const CodeFigures&) = default;
};

struct KernelCode {
  std::string symbol;
  std::size_t symbol_index = 0;
  CodeFigures figures;
  artifacts::Hash hash;  ///< of its instructions and its literals
  std::vector<std::uint64_t> parameter_sizes;
  bool has_spill_marks = false;   ///< without them, its whole stack counts as spills
  std::uint32_t max_threads = 0;  ///< of its launch bounds, if it has any
  std::string ptx;                ///< with its names numbered, if the image is PTX
};

/// Takes a cubin or PTX. Nothing where a cubin is not whole.
std::optional<std::vector<KernelCode>> kernels_in_image(std::string_view image);

/// That of a cubin.
artifacts::Arch arch_of_cubin(std::string_view cubin);

/// The share of a multiprocessor's warps that blocks of this size can fill, in percent. `shared` is
/// all of a block's. Nothing for an architecture that kbuild does not know.
std::optional<std::uint64_t> occupancy_of(int capability, std::uint64_t registers,
                                          std::uint64_t shared, std::uint64_t threads);

}  // namespace kbuild::tool
