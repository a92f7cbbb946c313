#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "kbuild/signature.hpp"
#include "kbuild/stream.hpp"

namespace kbuild {

/// A kernel as one device runs it.
struct KernelAttributes {
  std::string image;  ///< the one chosen: "sm_90", "compute_80"
  int registers = 0;
  int static_shared_bytes = 0;
  int local_bytes = 0;
  int max_threads_per_block = 0;
};

/// A loaded kernel. Copies share it, any thread may use it, and it outlives its Loader.
class KBUILD_API Kernel {
 public:
  /// Empty until one is assigned.
  Kernel() = default;

  /// Checks the call, and launches it or throws with all of its faults. The arguments may also be
  /// one list of `Argument`.
  template <class... Args>
  KBUILD_LOCAL void launch(StreamView stream, Args&&... args) const {
    detail::with_arguments([&](auto list) { launch_list(nullptr, stream, list); }, args...);
  }
  template <class... Args>
  KBUILD_LOCAL void launch(const LaunchOptions& options, StreamView stream, Args&&... args) const {
    detail::with_arguments([&](auto list) { launch_list(&options, stream, list); }, args...);
  }

  const std::string& name() const;
  Signature signature() const;

  /// Does now what the first launch on this device would: JIT compilation and loading.
  void prepare(Device device) const;
  KernelAttributes attributes(Device device) const;
  /// How many blocks of this size one multiprocessor holds at once.
  int occupancy(Device device, int threads_per_block, std::size_t shared_bytes = 0) const;
  /// The block size with the best occupancy.
  int suggested_block_size(Device device, std::size_t shared_bytes = 0) const;
  /// A `CUfunction`, valid while this kernel lives.
  CUfunc_st* native_handle(Device device) const;

  /// A `__device__`, `__constant__` or `__managed__` variable of the kernel's module, by the name
  /// that the source gives it. The size must be the variable's. These return once the copy is done.
  template <class T>
  KBUILD_LOCAL T read_variable(std::string_view name, StreamView stream) const {
    T value{};
    read_variable(name, std::span(&value, 1), stream);
    return value;
  }
  template <class T, std::size_t N>
  KBUILD_LOCAL void read_variable(std::string_view name, std::span<T, N> values,
                                  StreamView stream) const {
    variable(name, values.size_bytes(), stream).download(values.data(), 1, nullptr);
  }
  template <class T>
  KBUILD_LOCAL void write_variable(std::string_view name, const T& value, StreamView stream) const {
    static_assert(std::is_trivially_destructible_v<T>, "kbuild: pass a container as a std::span");
    write_variable(name, std::span(&value, 1), stream);
  }
  template <class T, std::size_t N>
  KBUILD_LOCAL void write_variable(std::string_view name, std::span<T, N> values,
                                   StreamView stream) const {
    variable(name, values.size_bytes(), stream).upload(values.data(), 1, nullptr);
  }

 private:
  friend detail::Access;
  void launch_list(const LaunchOptions* options, const StreamView& stream,
                   std::span<const Argument> args) const;
  detail::Memory variable(std::string_view wanted, std::size_t bytes, StreamView stream) const;

  detail::Shared<detail::KernelState> state_;
};

}  // namespace kbuild
