#include "support/jobserver.hpp"

#include <fcntl.h>
#include <llvm/Support/Errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace kbuild::tool {

std::optional<Jobserver> Jobserver::from_environment() {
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
  if (stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return std::nullopt;
  Descriptor pipe(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!pipe) return std::nullopt;
  return Jobserver(std::move(pipe));
}

std::optional<char> Jobserver::try_acquire() const {
  pollfd readable{pipe_.get(), POLLIN, 0};
  char token = 0;
  if (poll(&readable, 1, 5) == 1 && read(pipe_.get(), &token, 1) == 1) return token;
  return std::nullopt;
}

void Jobserver::release(char token) const {
  llvm::sys::RetryAfterSignal(-1, write, pipe_.get(), &token, 1);
}

}  // namespace kbuild::tool
