#pragma once

// Every public header comes here first. Unlike #error, a missing file stops the compiler at once.
#if __cplusplus <= 201703L
#include "kbuild's headers need C++20; compile this file with -std=c++20"
#endif

/// What the library exports. The rest of it is hidden.
#define KBUILD_API __attribute__((visibility("default")))
/// What each executable and shared library has its own of, whatever its compiler flags. Member
/// templates of exported classes need it, or g++ exports them even for the program's hidden types.
#define KBUILD_LOCAL __attribute__((visibility("hidden")))

namespace kbuild::detail {

/// Stands for an executable or a shared library.
struct Binary {
  char unused = 0;
};

/// The one that this code is compiled into. Not const, so that no linker merges it with another.
KBUILD_LOCAL inline Binary this_binary;

}  // namespace kbuild::detail
