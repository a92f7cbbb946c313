#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kbuild/error.hpp"
#include "kbuild/family.hpp"
#include "kbuild/kernel.hpp"

namespace kbuild {

/// A kernel, or the reason there is none.
class [[nodiscard, gnu::visibility("default")]] LoadResult {
 public:
  explicit LoadResult(Kernel kernel);
  explicit LoadResult(Error error);

  explicit operator bool() const noexcept { return !error_; }
  /// These throw the error, if there is one.
  const Kernel& operator*() const;
  const Kernel* operator->() const { return &**this; }
  /// Only where there is no kernel.
  const Error& error() const { return error_.value(); }

 private:
  Kernel kernel_;
  std::optional<Error> error_;
};

/// Finds kernels, and holds what it has loaded: asking again gives the same kernel, with its
/// module's variables as they were, even if the file has changed. A new Loader reads files afresh.
/// Any thread may use it.
class KBUILD_API Loader {
 public:
  Loader();

  /// A folder or a pack. Names are looked up in `KBUILD_PATH`, then in these, then in what the
  /// program's CMake rules registered or embedded. Of several packages with one name, that of the
  /// calling executable or shared library comes first.
  void add_search_path(const std::string& place);

  /// Takes `pkg::mod::fn`, or the path of a `.bin`.
  KBUILD_LOCAL Kernel load(const std::string& name_or_path) {
    return load_for(detail::this_binary, name_or_path);
  }
  KBUILD_LOCAL LoadResult try_load(const std::string& name_or_path) {
    return try_load_for(detail::this_binary, name_or_path);
  }
  /// From the bytes of a `.bin`, which are copied.
  KBUILD_LOCAL Kernel load_bytes(std::span<const std::byte> bytes) {
    return load_bytes_for(detail::this_binary, bytes);
  }
  /// Loads every kernel of a package that has an image for `device`, ready to launch.
  KBUILD_LOCAL std::vector<Kernel> preload(const std::string& package, Device device) {
    return preload_for(detail::this_binary, package, device);
  }
  /// Takes a KBUILD_FAMILY's `pkg::mod::fn`, or `out_dir/pkg/mod__fn`. It needs no GPU.
  KBUILD_LOCAL Family load_family(const std::string& name_or_path) {
    return load_family_for(detail::this_binary, name_or_path);
  }
  /// Finds and verifies a kernel's file, with no GPU or driver.
  KBUILD_LOCAL Signature load_signature(const std::string& name_or_path) {
    return load_signature_for(detail::this_binary, name_or_path);
  }

 private:
  friend detail::Access;
  Kernel load_for(const detail::Binary& caller, const std::string& name_or_path);
  LoadResult try_load_for(const detail::Binary& caller, const std::string& name_or_path);
  Kernel load_bytes_for(const detail::Binary& caller, std::span<const std::byte> bytes);
  std::vector<Kernel> preload_for(const detail::Binary& caller, const std::string& package,
                                  Device device);
  Family load_family_for(const detail::Binary& caller, const std::string& name_or_path);
  Signature load_signature_for(const detail::Binary& caller, const std::string& name_or_path);
  KBUILD_LOCAL detail::LoaderState& state() const;

  detail::Shared<detail::LoaderState> state_;
};

/// The Loader behind the functions below. It lasts until exit.
KBUILD_API Loader& default_loader();

KBUILD_LOCAL inline Kernel load_kernel(const std::string& name_or_path) {
  return default_loader().load(name_or_path);
}
KBUILD_LOCAL inline LoadResult try_load_kernel(const std::string& name_or_path) {
  return default_loader().try_load(name_or_path);
}
KBUILD_LOCAL inline Family load_family(const std::string& name_or_path) {
  return default_loader().load_family(name_or_path);
}
KBUILD_LOCAL inline Signature load_signature(const std::string& name_or_path) {
  return default_loader().load_signature(name_or_path);
}

/// `out_dir/pkg/mod__fn.bin` for `pkg::mod::fn`. `out_dir` may be a pack.
KBUILD_API std::string kernel_path(const std::string& out_dir, const std::string& name);

/// Loads a cubin, PTX or fatbin that another tool made. It has no types, so launches are checked
/// only for the number and sizes of their arguments. Needs a driver for CUDA 12.4 or later.
KBUILD_API Kernel load_foreign_kernel(const std::string& path, const std::string& symbol);
KBUILD_API Kernel load_foreign_kernel(std::span<const std::byte> image, const std::string& symbol);

}  // namespace kbuild
