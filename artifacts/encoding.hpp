#pragma once

// The binary encoding of records. A type lists its members once, in
//
//   static void fields(auto& self, auto& visit) { visit(self.a, self.b); }
//
// and they are stored in that order, untagged. Integers and enums are LEB128; strings and lists
// are a count and then their items; an optional is 0, or 1 and its value; a hash is 16 bytes.
// A file format lists the members itself, as a `Layout`, so that the types can grow.
// JSON was the alternative, but the loader would have had to carry a parser for it.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "artifacts/hash.hpp"

namespace kbuild::artifacts {

static_assert(std::endian::native == std::endian::little, "as on every platform that CUDA has");

inline constexpr std::size_t max_list_items = std::size_t{1} << 20;

template <class T>
std::string_view bytes_of(const T& value) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The caller has checked that `bytes` is long enough.
template <class T>
T read_at(std::string_view bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// Every member that a type has today. Only for what is read by the program that wrote it.
struct OwnLayout {
  template <class T>
  static void fields(T& value, auto& visit) {
    T::fields(value, visit);
  }
};

template <class Layout>
class Encoder {
 public:
  template <class... Ts>
  void operator()(const Ts&... values) {
    (put(values), ...);
  }
  std::string take() { return std::move(out_); }

 private:
  void put(const Hash& hash) { out_ += bytes_of(hash); }
  void put(const std::string& text) {
    put(text.size());
    out_ += text;
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const std::optional<T>& item) {
    put(item.has_value());
    if (item) put(*item);
  }
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_class_v<T>) {
      Layout::fields(value, *this);
    } else {
      auto number = static_cast<std::uint64_t>(value);
      for (; number >= 0x80; number >>= 7) out_ += static_cast<char>(number | 0x80);
      out_ += static_cast<char>(number);
    }
  }

  std::string out_;
};

/// After the first fault every read gives an empty value, so callers check once, at the end.
/// An enum names its greatest value `last`.
template <class Layout>
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  template <class... Ts>
  void operator()(Ts&... values) {
    (get(values), ...);
  }
  bool finished() const { return ok_ && rest_.empty(); }
  bool has_more() const { return ok_ && !rest_.empty(); }

 private:
  std::string_view take(std::size_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return {};
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }
  std::uint64_t number(std::uint64_t limit) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; ok_ && !rest_.empty() && shift < 64; shift += 7) {
      const char byte = rest_.front();
      rest_.remove_prefix(1);
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if ((byte & 0x80) != 0) continue;
      if (value <= limit) return value;
      break;
    }
    ok_ = false;
    return 0;
  }

  void get(Hash& hash) {
    const std::string_view bytes = take(sizeof hash);
    if (ok_) hash = read_at<Hash>(bytes, 0);
  }
  void get(std::string& text) { text = take(number(rest_.size())); }
  void get(std::string_view& text) { text = take(number(rest_.size())); }
  template <class T>
  void get(std::vector<T>& items) {
    auto count = number(max_list_items);
    items.reserve(std::min<std::uint64_t>(count, 16));  // so a false count cannot claim memory
    for (; ok_ && count > 0; --count) get(items.emplace_back());
  }
  template <class T>
  void get(std::optional<T>& item) {
    if (number(1) == 1) get(item.emplace(T{}));
  }
  template <class T>
  void get(T& value) {
    if constexpr (std::is_class_v<T>) {
      Layout::fields(value, *this);
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(number(static_cast<std::uint64_t>(T::last)));
    } else {
      value = static_cast<T>(number(std::numeric_limits<T>::max()));
    }
  }

  std::string_view rest_;
  bool ok_ = true;
};

template <class Layout = OwnLayout, class... Ts>
std::string encode(const Ts&... values) {
  Encoder<Layout> encoder;
  encoder(values...);
  return encoder.take();
}

template <class T, class Layout = OwnLayout>
std::optional<T> decode(std::string_view bytes) {
  Decoder<Layout> decoder(bytes);
  T value{};
  decoder(value);
  if (!decoder.finished()) return std::nullopt;
  return value;
}

}  // namespace kbuild::artifacts
