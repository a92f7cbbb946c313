#pragma once

// The values and buffers that a word of the command line can stand for.

#include "kbuild/invoke.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

/// `pattern` is zeros, ones, iota or random.
Tensor generate(const std::string& pattern, const Output& layout, std::uint64_t seed);

/// One to three sizes of a grid or a block, as in `16,16`.
std::optional<Dim3> parse_sizes(std::string_view text);
/// `4x8`.
Expected<Shape> parse_shape(std::string_view text);
/// `1,2,3` or `bytes:00ff`.
Expected<Tensor> parse_list(llvm::StringRef text, const Type& element);

bool is_array_file(std::string_view text);
/// A .npy file or a list, as elements of `wanted` where it can be that.
Expected<Tensor> read_tensor(std::string_view text, const Type& wanted);

/// Sets one option of a tensor map from `box=8x32` or the like. `type` is that of its elements.
llvm::Error set_map_option(std::string_view name, std::string_view text, TensorMapOptions& options,
                           const Type*& type);

}  // namespace kbuild::tool
