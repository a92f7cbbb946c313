#include "support/files.hpp"

#include <fcntl.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "artifacts/encoding.hpp"

namespace kbuild::tool {
namespace {

namespace fs = llvm::sys::fs;

constexpr std::size_t check_digits = 8;
constexpr std::string_view work_prefix = "kbuild-work-";

Descriptor open_folder(const std::string& folder, int flags = 0) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags));
}

bool is_anothers(const std::string& path, std::string_view mark) {
  std::uint64_t size = 0;
  if (!fs::is_regular_file(path) || fs::file_size(path, size) || size == 0) return false;
  const auto start =
      llvm::MemoryBuffer::getFileSlice(path, std::min<std::uint64_t>(size, mark.size()), 0);
  return !start || !mark.starts_with((*start)->getBuffer());
}

}  // namespace

void remove_tree(const std::string& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

std::string absolute_path(std::string_view path) {
  std::string result;
  if (!path.starts_with('/')) result = real_path(".");
  for (const std::string_view part : artifacts::split(path, "/")) {
    if (part == ".") continue;
    result = cat(result == "/" ? "" : result, '/', part);
    if (part == "..") result = real_path(result);
  }
  return result.empty() ? "/" : result;
}

std::string real_path(const std::string& path) {
  llvm::SmallString<256> real;
  return fs::real_path(path, real) ? path : std::string(real);
}

std::string parent_of(std::string_view path) { return llvm::sys::path::parent_path(path).str(); }
std::string file_name_of(std::string_view path) { return llvm::sys::path::filename(path).str(); }

std::string_view below(std::string_view folder, std::string_view path) {
  if (folder.ends_with('/')) folder.remove_suffix(1);
  const bool inside =
      path.size() > folder.size() && path.starts_with(folder) && path[folder.size()] == '/';
  return inside ? path.substr(folder.size() + 1) : std::string_view();
}

bool stays_below(std::string_view folder, std::string_view path) {
  int depth = 0;
  for (const std::string_view part : artifacts::split(below(folder, path), "/")) {
    if (part != ".") depth += part == ".." ? -1 : 1;
    if (depth < 0) break;
  }
  return depth > 0;
}

std::string display_path(const std::string& path) {
  static const std::string working_folder = real_path(".");
  const std::string_view relative = below(working_folder, path);
  return relative.empty() ? path : std::string(relative);
}

std::string temporary_folder() {
  llvm::SmallString<128> folder;
  llvm::sys::path::system_temp_directory(true, folder);
  return absolute_path(std::string(folder));
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    names.push_back(file_name_of(it->path()));
  }
  std::sort(names.begin(), names.end());
  return names;
}

llvm::Error make_folders(const std::string& folder) {
  if (const std::error_code error = fs::create_directories(folder, true, fs::all_all)) {
    return failure("cannot create the folder ", folder, ": ", error.message());
  }
  return llvm::Error::success();
}

Expected<std::unique_ptr<llvm::MemoryBuffer>> read_buffer(const std::string& path) {
  // Volatile, so that it is read and not mapped: someone may be saving it.
  auto buffer = llvm::MemoryBuffer::getFile(path, false, false, true);
  if (!buffer) return failure("cannot read ", path, ": ", buffer.getError().message());
  return std::move(*buffer);
}

Expected<std::string> read_file(const std::string& path) {
  return KBUILD_TRY(read_buffer(path))->getBuffer().str();
}

std::optional<artifacts::Hash> hash_file(const std::string& path) {
  auto file = llvm::expectedToOptional(fs::openNativeFileForRead(path));
  if (!file) return std::nullopt;
  const Descriptor descriptor(*file);
  std::vector<char> piece(std::size_t{256} << 10);
  artifacts::Hash hash;
  for (;;) {
    const auto size = llvm::expectedToOptional(fs::readNativeFile(*file, piece));
    if (!size) return std::nullopt;
    if (*size == 0) return hash;
    hash =
        artifacts::Hash::of(cat(artifacts::bytes_of(hash),
                                artifacts::bytes_of(artifacts::Hash::of({piece.data(), *size}))));
  }
}

llvm::Error write_file(const std::string& path, std::string_view bytes) {
  std::error_code error;
  llvm::raw_fd_ostream out(path, error);
  if (!error) {
    out.write(bytes.data(), bytes.size());
    out.close();
    error = out.error();
    out.clear_error();
  }
  if (error) return failure("cannot write ", path, ": ", error.message());
  return llvm::Error::success();
}

bool has_contents(const std::string& path, std::string_view bytes) {
  std::uint64_t size = 0;
  if (fs::file_size(path, size) || size != bytes.size()) return false;
  const auto existing = llvm::expectedToOptional(read_file(path));
  return existing && *existing == bytes;
}

llvm::Error replace_file(const std::string& path, std::string_view bytes,
                         const std::string& temporary) {
  std::string why;
  if (llvm::Error error = write_file(temporary, bytes)) {
    why = toString(std::move(error));
    why.erase(0, why.rfind(": ") + 2);
  } else if (const std::error_code refused = fs::rename(temporary, path)) {
    why = refused.message();
  } else {
    return llvm::Error::success();
  }
  unlink(temporary.c_str());
  return failure("cannot write ", path, ": ", why);
}

llvm::Error update_file(const std::string& path, std::string_view bytes) {
  if (has_contents(path, bytes)) return llvm::Error::success();
  const std::string target = real_path(absolute_path(path));
  if (fs::exists(target) && !fs::is_regular_file(target))
    return write_file(target, bytes);  // such as /dev/stdout
  KBUILD_CHECK(make_folders(parent_of(target)));
  return replace_file(target, bytes, cat(parent_of(target), "/.kbuild-", getpid(), ".tmp"));
}

llvm::Error make_link(const std::string& target, const std::string& link) {
  const std::error_code error = fs::create_link(target, link);
  if (error) return failure("cannot create a link in ", parent_of(link), ": ", error.message());
  return llvm::Error::success();
}

llvm::Error update_output(const std::string& path, std::string_view bytes, std::string_view mark) {
  if (!is_anothers(path, mark)) return update_file(path, bytes);
  return failure(path,
                 " is in the way, and kbuild did not write it; remove it, or choose another name");
}

llvm::Error remove_output(const std::string& path, std::string_view mark) {
  if (!fs::is_regular_file(path) || is_anothers(path, mark)) return llvm::Error::success();
  if (const std::error_code error = fs::remove(real_path(path)))
    return failure("cannot remove the outdated ", path, ": ", error.message());
  return llvm::Error::success();
}

Expected<Descriptor> lock_folder(const std::string& folder) {
  Descriptor lock = open_folder(folder);
  if (!lock || llvm::sys::RetryAfterSignal(-1, flock, lock.get(), LOCK_EX) != 0) {
    return failure("cannot lock the folder ", folder, ": ", llvm::sys::StrError());
  }
  return lock;
}

Expected<FileLock> FileLock::take(const std::string& path, llvm::function_ref<void()> on_waiting) {
  std::string name = real_path(absolute_path(path)) + ".lock";
  KBUILD_CHECK(make_folders(parent_of(name)));
  for (;;) {
    Descriptor lock(open(name.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0) on_waiting();
    struct stat status {};
    if (!lock || llvm::sys::RetryAfterSignal(-1, flock, lock.get(), LOCK_EX) != 0 ||
        fstat(lock.get(), &status) != 0)
      return failure("cannot lock ", name, ": ", llvm::sys::StrError());
    // Its last holder may have removed it meanwhile.
    if (status.st_nlink != 0) return FileLock(std::move(name), std::move(lock));
  }
}

FileLock::~FileLock() {
  if (lock_) unlink(path_.c_str());
}

Expected<WorkFolder> WorkFolder::create(const std::string& parent) {
  KBUILD_CHECK(make_folders(parent));
  sweep(parent);
  for (;;) {
    std::string path =
        cat(parent, '/', signed_name(cat(work_prefix, getpid(), '-', std::random_device()())));
    if (const std::error_code error = fs::create_directory(path, false, fs::owner_all)) {
      return failure("cannot create a folder in ", parent, ": ", error.message());
    }
    // Until it is locked, another build's sweep may take it.
    auto lock = lock_folder(path);
    if (fs::exists(path)) return WorkFolder(std::move(path), KBUILD_TRY(std::move(lock)));
    llvm::consumeError(lock.takeError());
  }
}

void WorkFolder::sweep(const std::string& parent) {
  for (const std::string& name : list_folder(parent)) {
    if (!name.starts_with(work_prefix) || !is_signed_name(name)) continue;
    const std::string path = cat(parent, '/', name);
    const Descriptor lock = open_folder(path, O_NOFOLLOW);
    if (lock && flock(lock.get(), LOCK_EX | LOCK_NB) == 0) remove_tree(path);
  }
}

WorkFolder::~WorkFolder() {
  if (lock_) remove_tree(path_);
}

std::string signed_name(std::string_view name) {
  return cat(name, '-', artifacts::Hash::of(cat("kbuild ", name)).hex().substr(0, check_digits));
}

bool is_signed_name(std::string_view name) {
  return name.size() > check_digits &&
         name == signed_name(name.substr(0, name.size() - check_digits - 1));
}

}  // namespace kbuild::tool
