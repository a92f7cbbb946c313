#include "cuda/provenance.hpp"

#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace kbuild::detail {
namespace {

/// A program may make a map for each launch, so only the latest are kept: the newer half and the
/// one before it.
struct Origins {
  static constexpr std::size_t half = 16384;

  static Origins& all() {
    static Origins& origins = *new Origins;
    return origins;
  }

  std::mutex mutex;
  std::map<std::string, MapOrigin> newer, older;
};

std::string key_of(const void* descriptor) { return {static_cast<const char*>(descriptor), 128}; }

}  // namespace

void note_map_origin(const void* descriptor, MapOrigin origin) {
  Origins& origins = Origins::all();
  const std::lock_guard lock(origins.mutex);
  if (origins.newer.size() == Origins::half) origins.older = std::exchange(origins.newer, {});
  origins.newer.insert_or_assign(key_of(descriptor), std::move(origin));
}

std::optional<MapOrigin> origin_of_map(const void* descriptor) {
  Origins& origins = Origins::all();
  const std::lock_guard lock(origins.mutex);
  for (const auto* known : {&origins.newer, &origins.older}) {
    const auto found = known->find(key_of(descriptor));
    if (found != known->end()) return found->second;
  }
  return std::nullopt;
}

std::vector<ArgumentData>& buffers_in_structs() {
  thread_local std::vector<ArgumentData> buffers;
  return buffers;
}

}  // namespace kbuild::detail
