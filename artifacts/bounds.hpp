#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace kbuild::artifacts {

/// What a kernel's code asks of its launches, from `__launch_bounds__`, `__cluster_dims__` and
/// `__block_size__`. Zero or empty where the source is silent.
struct Bounds {
  std::uint32_t max_threads = 0;
  std::uint32_t min_blocks = 0;
  std::vector<std::uint32_t> cluster;  ///< three sizes: the only cluster allowed
  std::vector<std::uint32_t> block;    ///< three sizes: the only block allowed
  std::uint32_t max_cluster_blocks = 0;
  bool needs_cluster = false;
  bool grid_counts_clusters = false;  ///< for the driver; kbuild's grids always count blocks
  // The tool reads these two from the instructions, so an image alone does not give them.
  bool needs_shared_size = false;     ///< it uses an `extern __shared__` array
  bool only_loads_from_maps = false;  ///< it has a tensor map, and never stores through one

  friend bool operator==(const Bounds&, const Bounds&) = default;
  static void fields(auto& self, auto& visit) {
    visit(self.max_threads, self.min_blocks, self.cluster, self.block, self.max_cluster_blocks,
          self.needs_cluster, self.grid_counts_clusters, self.needs_shared_size,
          self.only_loads_from_maps);
  }
};

/// From the directives between a PTX kernel's parameters and its body.
Bounds bounds_of_directives(std::string_view directives);

/// One item of a cubin's `.nv.info` sections.
struct CubinAttribute {
  char kind;
  std::string_view data;  ///< empty unless it is of the kind that has a size
};
std::vector<CubinAttribute> attributes_in(std::string_view section);
Bounds bounds_of_attributes(std::span<const CubinAttribute> attributes);

/// From a whole cubin or PTX module. A cubin does not record `min_blocks`.
Bounds bounds_in_image(std::string_view code, std::string_view symbol);

}  // namespace kbuild::artifacts
