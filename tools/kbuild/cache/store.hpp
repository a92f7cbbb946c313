#pragma once

// The cache's folder:
//
//   entries/ab/<key>-<check digits>    a value, then the hash of the key and the value
//   entries/size-<check digits>        a running total, so that most builds need not walk the rest
//   work/                              each running build's files, until they are whole
//
// Readers take no lock. An entry's modification time is its last use.

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "cache/key.hpp"
#include "support/files.hpp"
#include "support/memo.hpp"

namespace kbuild::tool {

struct CacheSettings {
  /// From the options, which may be empty, else KBUILD_CACHE_DIR and KBUILD_CACHE_SIZE, else
  /// defaults.
  static Expected<CacheSettings> resolve(const std::string& folder, const std::string& size);

  std::string folder;  ///< empty for no cache
  std::uint64_t limit = 0;

  std::string work_parent() const { return folder + "/work"; }
};

class Store {
 public:
  using Warn = std::function<void(const std::string&)>;
  struct Usage {
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
  };

  Store(CacheSettings settings, Warn warn)
      : settings_(std::move(settings)), warn_(std::move(warn)) {}

  /// A damaged entry is a miss.
  template <class T>
  std::optional<T> get(const Hash& key) const {
    const auto bytes = get_bytes(key);
    return bytes ? artifacts::decode<T>(*bytes) : std::nullopt;
  }
  /// A failure is a warning, given once.
  template <class T>
  void put(const Hash& key, const T& value) {
    put_bytes(key, artifacts::encode(value));
  }
  template <class T, class Compute>
  Expected<T> memoized(const Key& key, Compute compute) {
    if (auto known = get<T>(key.hash())) return std::move(*known);
    T value = KBUILD_TRY(compute());
    put(key.hash(), value);
    return value;
  }

  /// For files that another program writes and reads: a path to write to, if the cache can take it.
  std::optional<std::string> staging_path();
  /// Moves such a file in, under the hash of its contents, and gives where it now is.
  std::string adopt(const std::string& staged, const Hash& contents);
  /// Where an adopted file would be. This counts as a use.
  std::string locate(const Hash& key) const;

  /// Clears what killed builds left, and evicts the least recently used entries if this build took
  /// the cache past its limit.
  void trim();
  Usage usage() const;
  Expected<Usage> clear();

 private:
  std::optional<std::string> get_bytes(const Hash& key) const;
  void put_bytes(const Hash& key, std::string bytes);
  std::string path_of(const Hash& key) const;
  std::string entries_folder() const { return settings_.folder + "/entries"; }
  std::string total_path() const;
  bool succeeded(llvm::Error error);

  CacheSettings settings_;
  Warn warn_;
  Lazy<WorkFolder> staging_;
  std::atomic<std::uint64_t> staged_files_ = 0;
  std::atomic<std::uint64_t> added_bytes_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace kbuild::tool
