#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/result.hpp"

/// The system's zstd library is opened on first use, so only a program that meets a compressed pack
/// needs it, or grows by it.
namespace kbuild::artifacts::zstd {

/// Empty where the samples are too few to learn from.
Result<std::string> train_dictionary(std::span<const std::string_view> samples);
/// A frame for each item. The dictionary may be empty.
Result<std::vector<std::string>> compress(std::span<const std::string_view> items,
                                          std::string_view dictionary);
Result<std::string> decompress(std::string_view frame, std::string_view dictionary,
                               std::size_t most_bytes);

}  // namespace kbuild::artifacts::zstd
