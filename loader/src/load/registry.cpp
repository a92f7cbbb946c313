#include "load/registry.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <mutex>

#include "kbuild/detail/registration.hpp"

namespace kbuild::detail {
namespace {

struct Entry {
  const Registration* registration;
  std::string package;
  std::string path;  // of a folder or a pack; empty for an embedded pack
  std::string_view pack;
  std::shared_ptr<const Place> place;  // kept once it has been seen to exist
};

struct Registry {
  std::mutex mutex;
  std::vector<Entry> entries;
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

Registration::Registration(const char* package, std::initializer_list<const char*> places) {
  const std::filesystem::path base = folder_holding(this);
  const std::lock_guard lock(registry().mutex);
  for (const char* place : places) {
    registry().entries.push_back({this, package, (base / place).lexically_normal()});
  }
}

Registration::Registration(const char* package, const char* pack, std::size_t size) {
  const std::lock_guard lock(registry().mutex);
  registry().entries.push_back({this, package, "", {pack, size}});
}

Registration::~Registration() {
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().entries, [&](const Entry& entry) { return entry.registration == this; });
}

std::vector<std::shared_ptr<const Place>> registered_places(
    const std::optional<std::string>& package) {
  std::vector<std::shared_ptr<const Place>> places;
  const std::lock_guard lock(registry().mutex);
  for (Entry& entry : registry().entries) {
    if (package && entry.package != *package) continue;
    std::error_code ignored;
    if (!entry.place && entry.path.empty()) {
      entry.place = Place::embedded(entry.pack, "the embedded pack of " + entry.package);
    } else if (!entry.place && std::filesystem::exists(entry.path, ignored)) {
      entry.place = Place::open(entry.path);
    }
    places.push_back(entry.place ? entry.place : Place::folder(entry.path));
  }
  return places;
}

}  // namespace kbuild::detail
