#pragma once

#include <map>
#include <mutex>

#include "engine/storage.hpp"
#include "support/files.hpp"

namespace kbuild::tool {

class MemoryStorage final : public Storage {
 public:
  bool keeps_anything() const override { return true; }
  std::optional<std::string> staging_path() override { return std::nullopt; }
  std::string adopt(const std::string& staged, const Hash& /*contents*/) override { return staged; }
  std::string locate(const Hash& /*key*/) const override { return {}; }

  std::map<Hash, std::string> entries;

 private:
  std::optional<std::string> get_bytes(const Hash& key) const override {
    const std::lock_guard lock(mutex_);
    const auto found = entries.find(key);
    return found != entries.end() ? std::optional(found->second) : std::nullopt;
  }
  void put_bytes(const Hash& key, std::string bytes) override {
    const std::lock_guard lock(mutex_);
    entries[key] = std::move(bytes);
  }

  mutable std::mutex mutex_;
};

/// A folder for one test's files.
struct TestFolder {
  std::string write(const std::string& name, std::string_view text) const {
    llvm::cantFail(make_folders(parent_of(path(name))));
    llvm::cantFail(write_file(path(name), text));
    return path(name);
  }
  std::string path(const std::string& name) const { return cat(folder.path(), '/', name); }

  WorkFolder folder = llvm::cantFail(WorkFolder::create(temporary_folder()));
};

}  // namespace kbuild::tool
