#pragma once

#include <optional>
#include <string>

#include "engine/key.hpp"

namespace kbuild::tool {

/// Values under hashes. Any of them may be forgotten at any time.
class Storage {
 public:
  virtual ~Storage() = default;

  /// A damaged entry is a miss.
  template <class T>
  std::optional<T> get(const Hash& key) const {
    const auto bytes = get_bytes(key);
    return bytes ? artifacts::decode<T>(*bytes) : std::nullopt;
  }
  /// A failure is no more than a warning.
  template <class T>
  void put(const Hash& key, const T& value) {
    put_bytes(key, artifacts::encode(value));
  }
  /// False where nothing is ever kept, so that work for later builds can be left undone.
  virtual bool keeps_anything() const = 0;

  /// For files that another program writes and reads: a path to write to, if the cache can take it.
  virtual std::optional<std::string> staging_path() = 0;
  /// Moves such a file in, under the hash of its contents, and gives where it now is.
  virtual std::string adopt(const std::string& staged, const Hash& contents) = 0;
  /// Where an adopted file would be. This counts as a use.
  virtual std::string locate(const Hash& key) const = 0;

 private:
  virtual std::optional<std::string> get_bytes(const Hash& key) const = 0;
  virtual void put_bytes(const Hash& key, std::string bytes) = 0;
};

}  // namespace kbuild::tool
