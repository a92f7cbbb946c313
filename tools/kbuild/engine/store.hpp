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

#include "engine/storage.hpp"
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

class Store final : public Storage {
 public:
  using Warn = std::function<void(const std::string&)>;
  struct Usage {
    std::uint64_t entries = 0;
    std::uint64_t bytes = 0;
  };

  Store(CacheSettings settings, Warn warn)
      : settings_(std::move(settings)), warn_(std::move(warn)) {}

  bool keeps_anything() const override { return !settings_.folder.empty(); }

  std::optional<std::string> staging_path() override;
  std::string adopt(const std::string& staged, const Hash& contents) override;
  std::string locate(const Hash& key) const override;

  /// Clears what killed builds left, and evicts the least recently used entries if this build took
  /// the cache past its limit.
  void trim();
  Usage usage() const;
  Expected<Usage> clear();

 private:
  std::optional<std::string> get_bytes(const Hash& key) const override;
  void put_bytes(const Hash& key, std::string bytes) override;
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
