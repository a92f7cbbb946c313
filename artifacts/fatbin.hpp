#pragma once

// NVIDIA's container of several images. It is undocumented, so the tests hold this against the
// toolkit's fatbinary. It is the only way to give the driver's JIT all of ptxas's options.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/metadata.hpp"

namespace kbuild::artifacts {

bool is_fatbin(std::string_view bytes);

std::string write_fatbin(std::span<const Image> images);

struct StoredFatbin {
  struct Image {
    enum class Compression : std::uint8_t { none, lz4, zstd };

    Arch arch;
    std::string_view bytes;
    Compression compression;
    std::uint64_t plain_size;  ///< 0 unless it is compressed
  };

  /// The one that `bytes` begin with; nothing unless that is whole.
  static std::optional<StoredFatbin> read(std::string_view bytes);

  std::vector<Image> images;
  std::size_t size;
};

/// Nothing unless the fatbin is whole. An image that is compressed has no code.
std::optional<std::vector<Image>> read_fatbin(std::string_view bytes);

}  // namespace kbuild::artifacts
