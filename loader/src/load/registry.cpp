#include "load/registry.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <map>
#include <mutex>

namespace kbuild::detail {
namespace {

struct Entry {
  const void* registration;
  const Binary* owner;
  std::string package;
  std::uint32_t copy;
  std::string path;  // of a folder or a pack; empty for an embedded pack
  std::string_view pack;
  std::shared_ptr<const Place> place;  // kept once it has been seen to exist
};

struct Registry {
  std::mutex mutex;
  std::vector<Entry> entries;
  std::map<std::string, std::uint32_t> copies_so_far;
};

Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

/// The folder of the executable or library that holds `address`, with links resolved.
std::filesystem::path folder_holding(const void* address) {
  Dl_info info;
  link_map* object = nullptr;
  dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_library = object != nullptr && object->l_name[0] != '\0';
  std::error_code ignored;
  return std::filesystem::canonical(is_library ? object->l_name : "/proc/self/exe", ignored)
      .parent_path();
}

}  // namespace

void register_places(const void* registration, const Binary& owner, const std::string& package,
                     std::initializer_list<const char*> places) {
  const std::filesystem::path base = folder_holding(registration);
  const std::lock_guard lock(registry().mutex);
  const std::uint32_t copy = registry().copies_so_far[package]++;
  for (const char* place : places) {
    registry().entries.push_back(
        {registration, &owner, package, copy, (base / place).lexically_normal()});
  }
}

void register_pack(const void* registration, const Binary& owner, const std::string& package,
                   std::string_view pack) {
  const std::lock_guard lock(registry().mutex);
  registry().entries.push_back(
      {registration, &owner, package, registry().copies_so_far[package]++, "", pack});
}

void unregister(const void* registration) {
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().entries,
                [&](const Entry& entry) { return entry.registration == registration; });
}

std::uint32_t copy_for(const Binary& caller, std::string_view package) {
  const std::lock_guard lock(registry().mutex);
  std::optional<std::uint32_t> oldest;
  for (const Entry& entry : registry().entries) {
    if (entry.package != package) continue;
    if (entry.owner == &caller) return entry.copy;
    if (!oldest) oldest = entry.copy;
  }
  return oldest.value_or(0);
}

std::vector<std::shared_ptr<const Place>> registered_places(
    const std::optional<std::string>& package, const Binary* caller) {
  std::vector<std::shared_ptr<const Place>> places;
  std::ptrdiff_t own = 0;
  const std::lock_guard lock(registry().mutex);
  for (Entry& entry : registry().entries) {
    if (package && entry.package != *package) continue;
    std::error_code ignored;
    if (!entry.place && entry.path.empty()) {
      entry.place = Place::embedded(entry.pack, "the embedded pack of " + entry.package);
    } else if (!entry.place && std::filesystem::exists(entry.path, ignored)) {
      entry.place = Place::open(entry.path);
    }
    places.insert(entry.owner == caller ? places.begin() + own++ : places.end(),
                  entry.place ? entry.place : Place::folder(entry.path));
  }
  return places;
}

}  // namespace kbuild::detail
