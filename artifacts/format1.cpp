#include "artifacts/format1.hpp"

#include "artifacts/encoding.hpp"

namespace kbuild::artifacts {

std::optional<Metadata> decode_format1(std::string_view bytes) {
  return decode<Metadata, Format1>(bytes);
}

void migrate_format1(KernelInfo& kernel, const Unit& unit) {
  for (Entry& entry : kernel.entries) {
    for (const Image& image : unit.images) {
      if (image.arch != entry.arch) continue;
      Bounds whole = bounds_in_image(image.code, entry.symbol);
      whole.max_threads = entry.bounds.max_threads;
      whole.min_blocks = entry.bounds.min_blocks;
      whole.cluster = entry.bounds.cluster;
      entry.bounds = std::move(whole);
    }
  }
}

}  // namespace kbuild::artifacts
