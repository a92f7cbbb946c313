#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <vector>

#include "kbuild/detail/memory.hpp"

namespace kbuild {

class Argument;
template <class T>
class Buffer;
template <class T>
class BufferView;

/// Zeroed, page-locked host memory, which copies need if they are to run in the background.
template <class T>
class Pinned {
 public:
  Pinned() = default;
  template <std::integral Count>
  Pinned(Count count, Device device)
      : storage_(static_cast<std::size_t>(count), Type::of<T>(), device) {}

  T* data() noexcept { return static_cast<T*>(storage_.data()); }
  const T* data() const noexcept { return static_cast<const T*>(storage_.data()); }
  std::size_t size() const noexcept { return storage_.count(); }
  T* begin() noexcept { return data(); }
  T* end() noexcept { return data() + size(); }
  const T* begin() const noexcept { return data(); }
  const T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t index) noexcept { return data()[index]; }
  const T& operator[](std::size_t index) const noexcept { return data()[index]; }

 private:
  template <class>
  friend class BufferView;
  detail::PinnedStorage storage_;
};

/// Device memory that something else owns. Its copies run on `stream()`, and every range is
/// checked.
template <class T>
class BufferView {
  static constexpr bool writable = !std::is_const_v<T>;
  using Value = std::remove_const_t<T>;

 public:
  BufferView() = default;
  /// Memory from elsewhere, such as `cudaMalloc`. The driver is asked to confirm the range, so make
  /// the view once, outside a hot loop. Any stream of its context may use it.
  BufferView(T* device_pointer, std::size_t count, StreamView stream)
      : memory_(detail::Memory::foreign(device_pointer, count, Type::of<T>(), stream)) {}
  template <std::same_as<Value> U>
  BufferView(const BufferView<U>& other) requires(!writable) : memory_(other.memory_) {}

  /// The device pointer.
  T* native_handle() const noexcept { return reinterpret_cast<T*>(memory_.address); }
  std::size_t size() const noexcept { return memory_.count; }
  std::size_t size_bytes() const noexcept { return size() * sizeof(T); }
  bool empty() const noexcept { return size() == 0; }
  StreamView stream() const { return memory_.stream(); }

  BufferView slice(std::size_t offset, std::size_t count) const {
    return BufferView(memory_.slice(offset, count, sizeof(T)));
  }
  /// The same bytes as another type, whose size and alignment they must fit.
  template <class U>
  auto as() const {
    using Target = std::conditional_t<writable, U, const U>;
    return BufferView<Target>(memory_.reinterpret(Type::of<T>(), Type::of<U>()));
  }

  void zero() const requires writable { memory_.zero(sizeof(T)); }
  /// The sizes must be equal.
  void copy_from(BufferView<const T> source) const requires writable {
    memory_.copy_from(source.memory_, sizeof(T));
  }

  /// These return once the copy is done.
  void upload(std::span<const Value> host, std::size_t offset = 0) const requires writable {
    memory_.slice(offset, host.size(), sizeof(T)).upload(host.data(), sizeof(T), nullptr);
  }
  void download(std::span<Value> host, std::size_t offset = 0) const {
    memory_.slice(offset, host.size(), sizeof(T)).download(host.data(), sizeof(T), nullptr);
  }
  std::vector<Value> to_host() const {
    // std::vector<bool> has no array to copy into.
    std::vector<std::conditional_t<std::is_same_v<Value, bool>, char, Value>> host(size());
    memory_.download(host.data(), sizeof(T), nullptr);
    if constexpr (std::is_same_v<Value, bool>) {
      return {host.begin(), host.end()};
    } else {
      return host;
    }
  }

  /// These return at once; synchronize the stream before touching `host` again.
  void upload_async(const Pinned<Value>& host, std::size_t offset = 0) const requires writable {
    memory_.slice(offset, host.size(), sizeof(T))
        .upload(host.data(), sizeof(T), host.storage_.owner());
  }
  void download_async(Pinned<Value>& host, std::size_t offset = 0) const {
    memory_.slice(offset, host.size(), sizeof(T))
        .download(host.data(), sizeof(T), host.storage_.owner());
  }

 private:
  template <class>
  friend class BufferView;
  template <class>
  friend class Buffer;
  friend Argument;
  explicit BufferView(const detail::Memory& memory) : memory_(memory) {}

  detail::Memory memory_;
};

/// Device memory that belongs to a stream, and is freed in that stream's order. A const buffer is
/// read-only to kernels too. `Buffer<std::byte>` is untyped memory; see `as`.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  /// Uninitialized.
  template <std::integral Count>
  Buffer(Count count, StreamView stream)
      : storage_(static_cast<std::size_t>(count), Type::of<T>(), stream) {}
  Buffer(std::span<const T> host, StreamView stream) : Buffer(host.size(), stream) { upload(host); }
  static Buffer zeroed(std::size_t count, StreamView stream) {
    Buffer buffer(count, stream);
    buffer.zero();
    return buffer;
  }
  Buffer clone() const {
    if (storage_.memory().context == nullptr && !storage_.memory().moved_from) return {};
    Buffer copy(size(), stream());
    copy.copy_from(*this);
    return copy;
  }

  /// Makes the buffer `stream`'s, whose later work waits for what the old owner has queued.
  void hand_over(StreamView stream) { storage_.hand_over(stream); }
  /// Lets `stream` use the buffer too, after what the owner has queued. Freeing waits for both.
  void share_with(StreamView stream) const { storage_.share_with(stream); }

  BufferView<T> view() noexcept { return BufferView<T>(storage_.memory()); }
  BufferView<const T> view() const noexcept { return BufferView<const T>(storage_.memory()); }
  operator BufferView<T>() noexcept { return view(); }
  operator BufferView<const T>() const noexcept { return view(); }

  // The rest are BufferView's.
  T* native_handle() noexcept { return view().native_handle(); }
  const T* native_handle() const noexcept { return view().native_handle(); }
  std::size_t size() const noexcept { return view().size(); }
  std::size_t size_bytes() const noexcept { return view().size_bytes(); }
  bool empty() const noexcept { return view().empty(); }
  StreamView stream() const { return view().stream(); }
  auto slice(std::size_t offset, std::size_t count) { return view().slice(offset, count); }
  auto slice(std::size_t offset, std::size_t count) const { return view().slice(offset, count); }
  template <class U>
  auto as() {
    return view().template as<U>();
  }
  template <class U>
  auto as() const {
    return view().template as<U>();
  }
  void zero() { view().zero(); }
  void copy_from(BufferView<const T> source) { view().copy_from(source); }
  void upload(std::span<const T> host, std::size_t offset = 0) { view().upload(host, offset); }
  void download(std::span<T> host, std::size_t offset = 0) const { view().download(host, offset); }
  std::vector<T> to_host() const { return view().to_host(); }
  void upload_async(const Pinned<T>& host, std::size_t offset = 0) {
    view().upload_async(host, offset);
  }
  void download_async(Pinned<T>& host, std::size_t offset = 0) const {
    view().download_async(host, offset);
  }

 private:
  friend Argument;
  detail::Storage storage_;
};

}  // namespace kbuild
