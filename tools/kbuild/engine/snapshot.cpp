#include "engine/snapshot.hpp"

#include <fcntl.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "support/built_in_headers.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using Kind = FileState::Kind;

// File times come from a clock that ticks this coarsely.
constexpr std::int64_t clock_tick = 10'000'000;

std::int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

Snapshot::File look_at(const std::string& path) {
  Snapshot::File file{.seen_at = Snapshot::now()};
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return file;
  file.state.kind = S_ISREG(status.st_mode) ? Kind::file : Kind::folder;
  if (!file.exists()) return file;
  file.size = static_cast<std::size_t>(status.st_size);
  file.changed_at = nanoseconds(status.st_ctim);
  file.modified_at = nanoseconds(status.st_mtim);
  file.stamp = cat(status.st_ino, ' ', status.st_size, ' ', file.changed_at);
  return file;
}

/// All files go through one buffer, since fresh memory costs more than reading does.
Hash hash_of_contents(const std::string& path, std::size_t size) {
  thread_local std::string buffer;
  buffer.resize(std::max(buffer.size(), size + 1));
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const bool is_whole = read(file.get(), buffer.data(), size + 1) == static_cast<ssize_t>(size);
  return is_whole ? Hash::of({buffer.data(), size}) : Hash{};
}

Snapshot::File read_state(const std::string& path, bool keeps_text) {
  Snapshot::File file;
  if (const std::string_view name = below(built_in_folder, path); !name.empty()) {
    for (const BuiltInHeader& header : built_in_headers()) {
      if (header.path == name) file = {{Kind::file}, header.text};
    }
    return file;
  }
  file = look_at(path);
  if (!file.exists()) return file;
  if (!keeps_text) {
    file.state.contents = hash_of_contents(path, file.size);
  } else if (auto buffer = llvm::expectedToOptional(read_buffer(path))) {
    file.text = (*buffer)->getBuffer();
    file.storage = std::move(*buffer);
    file.state.contents = Hash::of(file.text);
  }
  return file;
}

}  // namespace

const Snapshot::File& Snapshot::get(const std::string& path) {
  return files_.get(path, [&] { return read_state(path, keeps_texts_); });
}

const std::string& Snapshot::strong_digest(const std::string& path) {
  return strong_digests_.get(path, [&] {
    const File& file = get(path);
    return artifacts::encode(
        file.state, llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(file.text))));
  });
}

bool Snapshot::held_still(const std::string& path, std::int64_t since) {
  const File& seen = get(path);
  const File current = look_at(path);
  if (current.state.kind != seen.state.kind || current.stamp != seen.stamp) return false;
  if (!seen.exists() || seen.changed_at + clock_tick < std::min(seen.seen_at, since)) return true;
  // It changed at about the time we looked, or we looked only after the compiler had begun.
  if (seen.seen_at > since && seen.changed_at <= now()) return false;
  return read_state(path, false).state == seen.state;
}

std::optional<std::int64_t> Snapshot::last_change(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return std::nullopt;
  return nanoseconds(status.st_ctim);
}

std::int64_t Snapshot::next_file_time() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return nanoseconds(time);
}

std::int64_t Snapshot::now() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  return nanoseconds(time);
}

}  // namespace kbuild::tool
