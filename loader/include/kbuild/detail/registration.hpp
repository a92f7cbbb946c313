#pragma once

// For the code that the CMake rules generate.

#include <cstddef>
#include <initializer_list>

#include "kbuild/detail/visibility.hpp"

namespace kbuild::detail {

/// Makes a package findable by name for as long as this object lives.
class KBUILD_API Registration {
 public:
  /// Folders or packs, relative to the folder of the executable or library which holds this object.
  KBUILD_LOCAL Registration(const char* package, std::initializer_list<const char*> places) {
    add(this_binary, package, places);
  }
  /// A pack in the program's own memory.
  KBUILD_LOCAL Registration(const char* package, const char* pack, std::size_t size) {
    add(this_binary, package, pack, size);
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration();

 private:
  void add(const Binary& owner, const char* package,
           std::initializer_list<const char*> places) const;
  void add(const Binary& owner, const char* package, const char* pack, std::size_t size) const;
};

}  // namespace kbuild::detail

/// Runs before the program's own static objects, which may load kernels. The rule has the linker
/// ask for the symbol, so that the object survives a static library and --gc-sections.
#define KBUILD_DETAIL_REGISTER(package, ...)                                                      \
  extern "C" __attribute__((used, visibility("hidden"))) const char kbuild_package_##package = 0; \
  __attribute__((init_priority(101))) static const ::kbuild::detail::Registration                 \
      kbuild_registration_##package(#package, __VA_ARGS__)
