#include "load/private_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace kbuild::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view hidden_prefix = ".kbuild-partial-";

void require_success(bool has_succeeded, const std::string& path) {
  if (!has_succeeded) throw std::system_error(errno, std::generic_category(), path);
}

/// -1 where another has it locked.
int open_locked(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0 || flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
    return descriptor;
  close(descriptor);
  return -1;
}

void sweep(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    // A new one has a moment without its lock.
    if (!entry.path().filename().native().starts_with(hidden_prefix) ||
        entry.last_write_time(ignored) + std::chrono::minutes(1) > fs::file_time_type::clock::now())
      continue;
    const int descriptor = open_locked(entry.path());
    if (descriptor < 0) continue;
    fs::remove_all(entry.path(), ignored);
    close(descriptor);
  }
}

}  // namespace

PrivateFolder::PrivateFolder(const fs::path& parent)
    : parent_(parent), hidden_(parent / (std::string(hidden_prefix) + "XXXXXX")) {
  fs::create_directories(parent);
  sweep(parent);
  require_success(mkdtemp(hidden_.data()) != nullptr, parent);
  descriptor_ = open_locked(hidden_);
  require_success(descriptor_ >= 0, hidden_);
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  if (!hidden_.empty()) fs::remove_all(hidden_, ignored);
  close(descriptor_);
}

void PrivateFolder::write(const std::string& name, std::string_view bytes) const {
  // Past this limit, a write would end the program with a signal.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur)
    throw std::system_error(EFBIG, std::generic_category(), parent_);
  const int created =
      openat(descriptor_, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  std::FILE* file = created >= 0 ? fdopen(created, "w") : nullptr;
  require_success(file != nullptr, parent_);
  const bool is_written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  require_success(std::fclose(file) == 0 && is_written, parent_);
}

std::string PrivateFolder::publish(const std::string& stem) {
  for (unsigned number = 1;; ++number) {
    std::string path = parent_ / (stem + '-' + std::to_string(number));
    if (std::rename(hidden_.c_str(), path.c_str()) == 0) {
      hidden_.clear();
      return path;
    }
    require_success(errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR, path);
  }
}

std::uint64_t bytes_below(const fs::path& folder) {
  std::uint64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator
           it(folder, fs::directory_options::skip_permission_denied, error),
       end;
       it != end; it.increment(error)) {
    const std::uint64_t size = it->file_size(error);
    if (!error) bytes += size;
  }
  return bytes;
}

}  // namespace kbuild::detail
