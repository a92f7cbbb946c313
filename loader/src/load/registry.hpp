#pragma once

// Where the program's CMake rules said that its packages are. Each executable and shared library
// can bring its own copy of a package.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "call/place.hpp"
#include "kbuild/detail/visibility.hpp"

namespace kbuild::detail {

/// `registration` is the address of the object that stands for it, in its owner's memory.
void register_places(const void* registration, const Binary& owner, const std::string& package,
                     std::initializer_list<const char*> places);
void register_pack(const void* registration, const Binary& owner, const std::string& package,
                   std::string_view pack);
void unregister(const void* registration);

/// The places of a package, or of any. The caller's own come first.
std::vector<std::shared_ptr<const Place>> registered_places(
    const std::optional<std::string>& package, const Binary* caller = nullptr);

/// Which copy of a package the caller means: its own, or else the oldest. They are numbered from 0
/// as they come, so a library that is closed and opened again has a new one.
std::uint32_t copy_for(const Binary& caller, std::string_view package);

}  // namespace kbuild::detail
