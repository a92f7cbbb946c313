#pragma once

// What KBUILD_CAPTURE needs to know, and a launch's bytes no longer tell. Nothing is noted without
// it.

#include <optional>
#include <vector>

#include "kbuild/tensor_map.hpp"

namespace kbuild::detail {

struct MapOrigin {
  ArgumentData buffer;
  TensorMapOptions options;
};

/// A map is known by its 128 bytes, so also where it was copied into a struct.
void note_map_origin(const void* descriptor, MapOrigin origin);
std::optional<MapOrigin> origin_of_map(const void* descriptor);

/// The buffers that were written into the structs of this thread's next launch.
std::vector<ArgumentData>& buffers_in_structs();

}  // namespace kbuild::detail
