#pragma once

// What the functions of kbuild.h share.

#pragma GCC visibility push(default)
#include "kbuild/kbuild.h"
#pragma GCC visibility pop
#include "kbuild/kbuild.hpp"

// NOLINTBEGIN(readability-identifier-naming): these are the C header's names
struct kbuild_error {
  kbuild::Error error;
};
struct kbuild_loader {
  kbuild::Loader loader;
};
struct kbuild_signature {
  kbuild::Signature signature;
};
struct kbuild_kernel {
  kbuild::Kernel kernel;
  kbuild_signature signature{kernel.signature()};
};
struct kbuild_family {
  kbuild::Family family;
};
// NOLINTEND(readability-identifier-naming)

namespace kbuild::detail {

/// The exception that is being handled.
kbuild_error* caught_error() noexcept;

template <class Work>
kbuild_error* guarded(Work work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const std::exception&) {
    return caught_error();
  }
}

[[noreturn]] void fail_null(const char* what);

template <class T>
T* non_null(T* pointer, const char* what) {
  if (pointer == nullptr) fail_null(what);
  return pointer;
}

}  // namespace kbuild::detail
