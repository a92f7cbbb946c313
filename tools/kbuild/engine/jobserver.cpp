#include "engine/jobserver.hpp"

#include <fcntl.h>
#include <llvm/Support/Errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

namespace kbuild::tool {
namespace {

constexpr std::array ending_signals{SIGTERM, SIGINT, SIGHUP};

// What the signal handler needs.
int token_pipe = -1;
std::array<std::atomic<int>, 256> held_by_value;
std::atomic<int> exchanges_under_way;
std::atomic<bool> is_ending;

void give_back_and_end(int signal) {
  is_ending = true;
  while (exchanges_under_way != 0) sched_yield();
  for (std::size_t value = 0; value < held_by_value.size(); ++value) {
    const auto token = static_cast<char>(value);
    for (int left = held_by_value[value].exchange(0); left > 0; --left) {
      if (write(token_pipe, &token, 1) != 1) break;
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// Moves a token and counts it, as one step for the signal handler.
template <class Move>
void exchange(Move move) {
  sigset_t ending, earlier;
  sigemptyset(&ending);
  for (const int signal : ending_signals) sigaddset(&ending, signal);
  pthread_sigmask(SIG_BLOCK, &ending, &earlier);
  ++exchanges_under_way;
  if (!is_ending) move();
  --exchanges_under_way;
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

}  // namespace

std::unique_ptr<TokenSource> Jobserver::from_environment() {
  constexpr std::string_view option = "--jobserver-auth=";
  const char* flags = std::getenv("MAKEFLAGS");
  std::string path;
  for (std::string_view flag : artifacts::split(flags != nullptr ? flags : "", " ")) {
    if (!flag.starts_with(option)) continue;
    flag.remove_prefix(option.size());
    // An inherited pipe is opened anew, so that only our end is non-blocking.
    path = flag.starts_with("fifo:") ? cat(flag.substr(5))
                                     : cat("/proc/self/fd/", flag.substr(0, flag.find(',')));
  }
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return nullptr;
  Descriptor pipe(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!pipe) return nullptr;
  token_pipe = pipe.get();
  for (const int signal : ending_signals) {
    if (std::signal(signal, give_back_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  return std::make_unique<Jobserver>(std::move(pipe));
}

std::optional<char> Jobserver::try_acquire() {
  pollfd readable{pipe_.get(), POLLIN, 0};
  std::optional<char> taken;
  if (poll(&readable, 1, 5) != 1) return taken;
  exchange([&] {
    char token = 0;
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): the pipe does not block
    if (read(pipe_.get(), &token, 1) != 1) return;
    ++held_by_value[static_cast<unsigned char>(token)];
    taken = token;
  });
  return taken;
}

void Jobserver::release(char token) {
  exchange([&] {
    llvm::sys::RetryAfterSignal(-1, write, pipe_.get(), &token, 1);
    --held_by_value[static_cast<unsigned char>(token)];
  });
}

}  // namespace kbuild::tool
