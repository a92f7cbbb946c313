#include "support/process.hpp"

#include <fcntl.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/StringSaver.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <set>
#include <thread>

namespace kbuild::tool {
namespace {

using llvm::sys::RetryAfterSignal;
using Clock = std::chrono::steady_clock;

constexpr int exec_failed = 127;

std::vector<char*> pointers(const std::vector<std::string>& strings) {
  std::vector<char*> list;
  list.reserve(strings.size() + 1);
  for (const std::string& text : strings) list.push_back(const_cast<char*>(text.c_str()));
  list.push_back(nullptr);
  return list;
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  const auto name = [](std::string_view entry) { return entry.substr(0, entry.find('=')); };
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& change : changes) {
    std::erase_if(entries, [&](const std::string& entry) { return name(entry) == name(change); });
    if (name(change) != change) entries.push_back(change);
  }
  return entries;
}

/// A process group to kill or, negated, one to forget.
void tell_janitor(int janitor, pid_t group) { send(janitor, &group, sizeof group, MSG_NOSIGNAL); }

/// What a child needs between its start and its program's.
struct Launch {
  const Command& command;
  std::vector<char*> argv, envp;
  int channel;
  int janitor;
};

/// It shares the tool's memory, so it does nothing but system calls.
[[noreturn]] void become(const Launch& launch) {
  const Command& command = launch.command;
  // The child reports itself, so there is no moment at which a kill of the tool would orphan it.
  const pid_t group = getpid();
  setpgid(0, 0);
  if (launch.janitor >= 0 && !command.ends_itself) tell_janitor(launch.janitor, group);
  if (command.fixed_addresses) personality(ADDR_NO_RANDOMIZE);
  dup2(launch.channel, STDIN_FILENO);
  dup2(launch.channel, STDOUT_FILENO);
  // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): on -1 it only fails
  dup2(command.speaks_protocol ? open("/dev/null", O_WRONLY | O_CLOEXEC) : launch.channel,
       STDERR_FILENO);
  if (command.folder.empty() || chdir(command.folder.c_str()) == 0) {
    execve(launch.argv[0], launch.argv.data(), launch.envp.data());
  }
  _exit(exec_failed);
}

/// Runs a command with `channel` as its standard input and output.
Expected<pid_t> spawn(const Command& command, int channel, int janitor) {
  const std::vector<std::string> environment = environment_with(command.environment);
  const Launch launch{command, pointers(command.arguments), pointers(environment), channel,
                      janitor};
  // `fork` copies the page tables, a twentieth of a small source's build; and `posix_spawn` has no
  // way to tell the janitor.
  const pid_t pid = vfork();     // NOLINT(*.vfork,bugprone-unsafe-functions)
  if (pid == 0) become(launch);  // NOLINT(clang-analyzer-unix.Vfork)
  if (pid < 0) return failure("cannot start ", command.arguments[0], ": ", llvm::sys::StrError());
  return pid;
}

Expected<std::pair<Descriptor, Descriptor>> connected_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return failure("cannot start a process: ", llvm::sys::StrError());
  }
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

}  // namespace

Child::Child(Child&& other) noexcept
    : supervisor_(other.supervisor_),
      name_(std::move(other.name_)),
      pid_(std::exchange(other.pid_, 0)),
      channel_(std::move(other.channel_)) {}

Child::~Child() {
  stop();
  if (pid_ != 0) reap();
}

void Child::stop() const {
  if (pid_ != 0) kill(-pid_, SIGKILL);
}

void Child::send(std::string_view bytes) {
  // A child that has died shows as the end of its output.
  while (!bytes.empty()) {
    const ssize_t sent =
        RetryAfterSignal(-1, ::send, channel_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

Expected<std::string> Child::receive(std::size_t size, Deadline deadline) {
  std::string bytes;
  std::array<char, 65536> block;
  while (bytes.size() < size) {
    pollfd readable{channel_.get(), POLLIN, 0};
    const auto left = deadline ? (*deadline - Clock::now()) / std::chrono::milliseconds(1) : 0;
    const int wait = deadline ? static_cast<int>(std::clamp<std::int64_t>(left, 0, INT32_MAX)) : -1;
    if (RetryAfterSignal(-1, poll, &readable, 1, wait) == 0) {
      return hindered(name_, " did not finish within ", supervisor_.timeout_.count(),
                      " s and was stopped; raise --timeout if it needs longer");
    }
    const ssize_t got = RetryAfterSignal(-1, read, channel_.get(), block.data(),
                                         std::min(block.size(), size - bytes.size()));
    if (got <= 0) break;
    bytes.append(block.data(), static_cast<std::size_t>(got));
  }
  return bytes;
}

int Child::reap() {
  // The janitor forgets the group while its id is still ours, before the id can be reused.
  siginfo_t ended{};
  RetryAfterSignal(-1, waitid, P_PID, pid_, &ended, WEXITED | WNOWAIT);
  kill(-pid_, SIGKILL);
  tell_janitor(supervisor_.to_janitor_.get(), -pid_);
  int status = 0;
  rusage usage{};
  RetryAfterSignal(-1, wait4, std::exchange(pid_, 0), &status, 0, &usage);
  demand_.bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
  for (const timeval& time : {usage.ru_utime, usage.ru_stime})
    demand_.seconds += static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  const std::lock_guard lock(supervisor_.mutex_);
  supervisor_.peak_child_memory_ = std::max(supervisor_.peak_child_memory_, demand_.bytes);
  return status;
}

Expected<int> Child::wait() {
  const int status = reap();
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  if (WTERMSIG(status) == SIGKILL) {
    return llvm::make_error<Killed>(
        name_ + " was killed, most likely for lack of memory; free some, or use a larger machine");
  }
  return failure(name_, " crashed: ", strsignal(WTERMSIG(status)));
}

Supervisor::~Supervisor() {
  if (janitor_ == 0) return;
  kill(janitor_, SIGKILL);  // every child has been reaped, so it has nothing to do
  RetryAfterSignal(-1, waitpid, janitor_, nullptr, 0);
}

llvm::Error Supervisor::start_janitor() {
  const std::lock_guard lock(mutex_);
  if (janitor_ != 0) return llvm::Error::success();
  auto ends = KBUILD_TRY(connected_pair());
  Command janitor{{own_executable, std::string(janitor_command)}};
  janitor.arguments.insert(janitor.arguments.end(), work_parents_.begin(), work_parents_.end());
  janitor_ = KBUILD_TRY(spawn(janitor, ends.second.get(), -1));
  to_janitor_ = std::move(ends.first);
  return llvm::Error::success();
}

Expected<Child> Supervisor::start(const Command& command, std::string name) {
  KBUILD_CHECK(start_janitor());
  auto ends = KBUILD_TRY(connected_pair());
  const pid_t pid = KBUILD_TRY(spawn(command, ends.second.get(), to_janitor_.get()));
  if (!command.speaks_protocol) shutdown(ends.first.get(), SHUT_WR);
  return Child(*this, std::move(name), pid, std::move(ends.first));
}

Expected<Exit> Supervisor::run(const Command& command) {
  Child child = KBUILD_TRY(start(command, file_name_of(command.arguments[0])));
  std::string output = KBUILD_TRY(child.receive(SIZE_MAX, deadline()));
  const int status = KBUILD_TRY(child.wait());
  if (status == exec_failed && output.empty()) return failure("cannot run ", command.arguments[0]);
  return Exit{status, std::move(output), child.demand_};
}

Child::Deadline Supervisor::deadline() const {
  return timeout_.count() == 0 ? Child::Deadline() : Clock::now() + timeout_;
}

std::uint64_t Supervisor::peak_child_memory() const {
  const std::lock_guard lock(mutex_);
  return peak_child_memory_;
}

int run_janitor(const std::vector<std::string>& work_parents) {
  std::set<pid_t> groups;
  for (pid_t group = 0; RetryAfterSignal(-1, recv, STDIN_FILENO, &group, sizeof group,
                                         MSG_WAITALL) == static_cast<ssize_t>(sizeof group);) {
    if (group > 1) {
      groups.insert(group);
    } else {
      groups.erase(-group);
    }
  }
  for (const pid_t group : groups) kill(-group, SIGKILL);
  // The dying may still write files, and the tool's locks end only as its last thread does.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  for (const std::string& parent : work_parents) WorkFolder::sweep(parent);
  return 0;
}

llvm::Error replace_process(const std::vector<std::string>& arguments) {
  execv(arguments[0].c_str(), pointers(arguments).data());
  return failure("cannot run ", arguments[0], ": ", llvm::sys::StrError());
}

std::vector<std::string> shell_words(const std::string& text) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char*> split;
  llvm::cl::TokenizeGNUCommandLine(text, saver, split);
  return {split.begin(), split.end()};
}

std::string shell_quoted(std::string_view argument) {
  const auto is_plain = [](char c) {
    return artifacts::is_word_char(c) || llvm::StringRef("-+=/.,:@%").contains(c);
  };
  if (!argument.empty() && llvm::all_of(argument, is_plain)) return std::string(argument);
  std::string quoted = "'";
  for (const char c : argument) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace kbuild::tool
