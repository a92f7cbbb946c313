#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kbuild/error.hpp"
#include "kbuild/kernel.hpp"

namespace kbuild {

/// A kernel, or the reason there is none.
class [[nodiscard]] LoadResult {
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
class Loader {
 public:
  Loader();

  /// A folder or a pack. Names are looked up in `KBUILD_PATH`, then in these, then in what the
  /// program's CMake rules registered or embedded.
  void add_search_path(const std::string& place);

  /// Takes `pkg::mod::fn`, or the path of a `.bin`.
  Kernel load(const std::string& name_or_path);
  LoadResult try_load(const std::string& name_or_path);
  /// From the bytes of a `.bin`, which are copied.
  Kernel load_bytes(std::span<const std::byte> bytes);
  /// Loads every kernel of a package that has an image for `device`, ready to launch.
  std::vector<Kernel> preload(const std::string& package, Device device);
  /// Finds and verifies a kernel's file, with no GPU or driver.
  Signature load_signature(const std::string& name_or_path);

 private:
  detail::LoaderState& state() const;
  detail::Shared<detail::LoaderState> state_;
};

/// The Loader behind the functions below. It lasts until exit.
Loader& default_loader();

Kernel load_kernel(const std::string& name_or_path);
LoadResult try_load_kernel(const std::string& name_or_path);
Signature load_signature(const std::string& name_or_path);

/// `out_dir/pkg/mod__fn.bin` for `pkg::mod::fn`. `out_dir` may be a pack.
std::string kernel_path(const std::string& out_dir, const std::string& name);

/// Loads a bare cubin or PTX that another tool made. It has no types, so launches are checked only
/// for the number and sizes of their arguments. Needs a driver for CUDA 12.4 or later.
Kernel load_foreign_kernel(const std::string& path, const std::string& symbol);
Kernel load_foreign_kernel(std::span<const std::byte> image, const std::string& symbol);

}  // namespace kbuild
