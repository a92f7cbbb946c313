#include "engine/shared_slots.hpp"

#include <fcntl.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/MathExtras.h>

#include <thread>

namespace kbuild::tool {
namespace {

/// A token is one byte, and names its core.
constexpr unsigned most_cores = 256;
/// Only its holder gathers memory, so that small claims never starve a large one.
constexpr off_t turnstile = most_cores;
constexpr off_t first_piece = turnstile + 1;
constexpr std::uint64_t bytes_of_piece = std::uint64_t{128} << 20;
constexpr std::chrono::milliseconds time_between_tries{20};

Descriptor open_slots(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
}

bool set_lock(const Descriptor& file, off_t slot, short type, int how = F_OFD_SETLK) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = slot;
  lock.l_len = 1;
  return llvm::sys::RetryAfterSignal(-1, fcntl, file.get(), how, &lock) == 0;
}

}  // namespace

IdleCores::IdleCores(const std::string& path, unsigned count)
    : file_(open_slots(path)), held_(std::min(count, most_cores)) {
  take();
}

std::optional<char> IdleCores::take() {
  const std::lock_guard lock(mutex_);
  for (std::size_t core = 0; core < held_.size(); ++core) {
    if (held_[core] || !set_lock(file_, static_cast<off_t>(core), F_WRLCK)) continue;
    held_[core] = true;
    return static_cast<char>(core);
  }
  return std::nullopt;
}

std::optional<char> IdleCores::try_acquire() {
  const std::optional<char> token = take();
  if (!token) std::this_thread::sleep_for(time_between_tries);
  return token;
}

void IdleCores::release(char token) {
  const std::lock_guard lock(mutex_);
  const auto core = static_cast<unsigned char>(token);
  set_lock(file_, core, F_UNLCK);
  held_[core] = false;
}

Descriptor claim_shared_memory(const std::string& path, std::uint64_t bytes, std::uint64_t total) {
  Descriptor file = open_slots(path);
  if (!set_lock(file, turnstile, F_WRLCK, F_OFD_SETLKW)) return file;
  std::vector<bool> held(total / bytes_of_piece);
  std::size_t lacking = std::min<std::size_t>(llvm::divideCeil(bytes, bytes_of_piece), held.size());
  while (lacking > 0) {
    for (std::size_t piece = 0; piece < held.size() && lacking > 0; ++piece) {
      if (held[piece] || !set_lock(file, first_piece + static_cast<off_t>(piece), F_WRLCK))
        continue;
      held[piece] = true;
      --lacking;
    }
    if (lacking > 0) std::this_thread::sleep_for(time_between_tries);
  }
  set_lock(file, turnstile, F_UNLCK);
  return file;
}

}  // namespace kbuild::tool
