#pragma once

#include <llvm/Support/MemoryBuffer.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "artifacts/hash.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// Without `.` parts. `..` is resolved through the file system, as a link may come before it.
std::string absolute_path(std::string_view path);
/// With links resolved; the path itself where it leads nowhere.
std::string real_path(const std::string& path);
std::string parent_of(std::string_view path);
std::string file_name_of(std::string_view path);
/// The rest of `path` below `folder`, or nothing.
std::string_view below(std::string_view folder, std::string_view path);
/// Whether `path` is spelt below `folder`, and no `..` leads it out again.
bool stays_below(std::string_view folder, std::string_view path);
/// Relative to the working folder, where it is below that.
std::string display_path(const std::string& path);

std::string temporary_folder();

/// The names in a folder, sorted; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& folder);
llvm::Error make_folders(const std::string& folder);
void remove_tree(const std::string& folder);
llvm::Error make_link(const std::string& target, const std::string& link);

Expected<std::unique_ptr<llvm::MemoryBuffer>> read_buffer(const std::string& path);
Expected<std::string> read_file(const std::string& path);
/// In pieces, so that a large file never counts toward the tool's memory.
std::optional<artifacts::Hash> hash_file(const std::string& path);
llvm::Error write_file(const std::string& path, std::string_view bytes);
bool has_contents(const std::string& path, std::string_view bytes);
/// Writes `temporary`, then renames it, so that `path` is always whole.
llvm::Error replace_file(const std::string& path, std::string_view bytes,
                         const std::string& temporary);
/// Replaces a file that a command was asked to make, unless it is the same already.
llvm::Error update_file(const std::string& path, std::string_view bytes);
/// The same, but a file that is there must be empty or begin with `mark`, as kbuild's own do.
llvm::Error update_output(const std::string& path, std::string_view bytes, std::string_view mark);
/// Removes such a file, if it is there and is kbuild's own.
llvm::Error remove_output(const std::string& path, std::string_view mark);

/// Waits for a folder's lock, which ends with the descriptor or the process.
Expected<Descriptor> lock_folder(const std::string& folder);

/// Keeps other commands from a file that is replaced whole, by means of `PATH.lock` beside it.
class FileLock {
 public:
  /// `on_waiting` is called if another holds it.
  static Expected<FileLock> take(const std::string& path, llvm::function_ref<void()> on_waiting);

  FileLock(FileLock&&) = default;
  FileLock& operator=(FileLock&&) = delete;
  ~FileLock();

 private:
  FileLock(std::string path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Descriptor lock_;
};

/// A private folder that is removed on destruction or, after a kill, by the next one made beside
/// it.
class WorkFolder {
 public:
  static Expected<WorkFolder> create(const std::string& parent);
  /// Removes those in `parent` whose process has gone.
  static void sweep(const std::string& parent);

  WorkFolder(WorkFolder&&) = default;
  WorkFolder& operator=(WorkFolder&&) = delete;
  ~WorkFolder();

  const std::string& path() const { return path_; }

 private:
  WorkFolder(std::string path, Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Descriptor lock_;
};

/// A name followed by check digits, so that kbuild knows its own files even when they are damaged,
/// and no other file passes by looking alike.
std::string signed_name(std::string_view name);
bool is_signed_name(std::string_view name);

}  // namespace kbuild::tool
