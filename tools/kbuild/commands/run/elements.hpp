#pragma once

// How a kernel's element types look as text and as NumPy arrays.

#include <llvm/Support/MemoryBuffer.h>

#include <memory>
#include <string>

#include "call/numpy.hpp"
#include "commands/run/npy.hpp"
#include "kbuild/invoke.hpp"

namespace kbuild::tool {

using detail::as_numbers;
using detail::Lanes;
using detail::to_npy;

/// Writes a number of a type, refusing a fraction or an out-of-range value for an integer.
llvm::Error parse_number(std::string_view text, const Type& type, std::byte* out);

/// An array that is mapped, and not yet read.
class ArrayFile {
 public:
  static Expected<ArrayFile> open(const std::string& path);

  /// As elements of `wanted` where its data can be that, and else as its own type.
  Output layout_as(const Type& wanted) const;
  Tensor read(const Output& layout) const;

 private:
  ArrayFile(std::shared_ptr<llvm::MemoryBuffer> file, NpyArray array)
      : file_(std::move(file)), array_(std::move(array)) {}

  std::shared_ptr<llvm::MemoryBuffer> file_;
  NpyArray array_;
};

}  // namespace kbuild::tool
