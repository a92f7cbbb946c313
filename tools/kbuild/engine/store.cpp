#include "engine/store.hpp"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include "support/machine.hpp"

namespace kbuild::tool {
namespace {

namespace fs = llvm::sys::fs;

struct Entry {
  std::string path;
  std::uint64_t bytes;
  llvm::sys::TimePoint<> used;
};

std::vector<Entry> list_entries(const std::string& folder) {
  std::vector<Entry> entries;
  for (const std::string& shard : list_folder(folder)) {
    for (const std::string& name : list_folder(cat(folder, '/', shard))) {
      std::string path = cat(folder, '/', shard, '/', name);
      fs::file_status status;
      if (is_signed_name(name) && !fs::status(path, status, false) && fs::is_regular_file(status)) {
        entries.push_back({std::move(path), status.getSize(), status.getLastModificationTime()});
      }
    }
  }
  return entries;
}

Store::Usage total(const std::vector<Entry>& entries) {
  Store::Usage usage{entries.size()};
  for (const Entry& entry : entries) usage.bytes += entry.bytes;
  return usage;
}

Hash seal(const Hash& key, std::string_view value) {
  return Hash::of(artifacts::encode(key, Hash::of(value)));
}

Expected<std::uint64_t> parse_size(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const std::string unit = llvm::StringRef(end).trim().upper();
  for (int power = 0; power < 5 && end != text.c_str() && number >= 0; ++power) {
    const std::string letter = power == 0 ? "" : std::string(1, "KMGT"[power - 1]);
    const double bytes = std::ldexp(number, 10 * power);
    if ((unit == letter || unit == letter + "B" || unit == letter + "IB") && bytes < 0x1p63) {
      return static_cast<std::uint64_t>(bytes);
    }
  }
  return usage_error("'", text, "' is not a cache size; write it as 500M or 5G");
}

}  // namespace

Expected<CacheSettings> CacheSettings::resolve(const std::string& folder, const std::string& size) {
  CacheSettings settings{folder.empty() ? environment_variable("KBUILD_CACHE_DIR") : folder};
  llvm::SmallString<128> home;
  if (settings.folder.empty() && llvm::sys::path::cache_directory(home))
    settings.folder = std::string(home) + "/kbuild";
  if (!settings.folder.empty()) settings.folder = absolute_path(settings.folder);
  const std::string limit = size.empty() ? environment_variable("KBUILD_CACHE_SIZE") : size;
  settings.limit = KBUILD_TRY(parse_size(limit.empty() ? "5G" : limit));
  return settings;
}

std::string Store::path_of(const Hash& key) const {
  const std::string name = key.hex();
  return cat(entries_folder(), '/', name.substr(0, 2), '/', signed_name(name));
}

std::string Store::total_path() const { return cat(entries_folder(), '/', signed_name("size")); }

std::string Store::locate(const Hash& key) const {
  std::string path = path_of(key);
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return path;
}

std::optional<std::string> Store::get_bytes(const Hash& key) const {
  if (settings_.folder.empty()) return std::nullopt;
  auto bytes = llvm::expectedToOptional(read_file(locate(key)));
  if (!bytes || bytes->size() < sizeof(Hash)) return std::nullopt;
  const auto stored = artifacts::read_at<Hash>(*bytes, bytes->size() - sizeof(Hash));
  bytes->resize(bytes->size() - sizeof(Hash));
  if (stored != seal(key, *bytes)) return std::nullopt;
  return std::move(*bytes);
}

bool Store::succeeded(llvm::Error error) {
  if (!error) return true;
  const std::string cause = toString(std::move(error));
  if (!warned_.exchange(true)) {
    warn_(cat("the cache cannot be written, so later builds will be slower: ", cause,
              "\n  choose another with --cache-dir or KBUILD_CACHE_DIR"));
  }
  return false;
}

std::optional<std::string> Store::staging_path() {
  if (settings_.folder.empty()) return std::nullopt;
  auto staging = staging_.get([&] { return WorkFolder::create(settings_.work_parent()); });
  if (!succeeded(staging.takeError())) return std::nullopt;
  return cat((*staging)->path(), '/', ++staged_files_);
}

void Store::put_bytes(const Hash& key, std::string bytes) {
  const auto staged = staging_path();
  const std::string path = path_of(key);
  const Hash sealed = seal(key, bytes);
  bytes += artifacts::bytes_of(sealed);
  if (staged && succeeded(make_folders(parent_of(path))) &&
      succeeded(replace_file(path, bytes, *staged))) {
    added_bytes_ += bytes.size();
  }
}

std::string Store::adopt(const std::string& staged, const Hash& contents) {
  std::string path = path_of(contents);
  std::uint64_t size = 0;
  if (fs::file_size(staged, size) || !succeeded(make_folders(parent_of(path))) ||
      fs::rename(staged, path)) {
    return staged;
  }
  added_bytes_ += size;
  return path;
}

void Store::trim() {
  // A build that was killed before it started any process had no janitor.
  if (!settings_.folder.empty()) WorkFolder::sweep(settings_.work_parent());
  const auto staged = added_bytes_ > 0 ? staging_path() : std::nullopt;
  if (!staged) return;
  auto lock = lock_folder(entries_folder());
  if (!succeeded(lock.takeError())) return;
  const auto recorded = llvm::expectedToOptional(read_file(total_path()));
  std::uint64_t bytes = 0;
  const bool known = recorded && !llvm::StringRef(*recorded).getAsInteger(10, bytes);
  bytes += added_bytes_.exchange(0);
  if (!known || bytes > settings_.limit) {
    std::vector<Entry> entries = list_entries(entries_folder());
    std::sort(entries.begin(), entries.end(),
              [](const Entry& a, const Entry& b) { return a.used < b.used; });
    bytes = total(entries).bytes;
    // Going well below the limit keeps the next builds from walking the cache again.
    const std::uint64_t goal = bytes > settings_.limit ? settings_.limit / 5 * 4 : bytes;
    for (const Entry& entry : entries) {
      if (bytes > goal && unlink(entry.path.c_str()) == 0) bytes -= entry.bytes;
    }
  }
  succeeded(replace_file(total_path(), cat(bytes), *staged));
}

Store::Usage Store::usage() const { return total(list_entries(entries_folder())); }

Expected<Store::Usage> Store::clear() {
  const std::vector<Entry> entries = list_entries(entries_folder());
  for (const Entry& entry : entries) {
    if (const std::error_code error = fs::remove(entry.path)) {
      return failure("cannot remove ", entry.path, ": ", error.message());
    }
  }
  unlink(total_path().c_str());
  WorkFolder::sweep(settings_.work_parent());
  return total(entries);
}

}  // namespace kbuild::tool
