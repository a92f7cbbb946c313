#pragma once

// Child processes. LLVM's own calls cannot set a working folder or a process group, and their
// timeout is not safe in threads.

#include <sys/types.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace kbuild::tool {

struct Command {
  std::vector<std::string> arguments;    ///< the first is the program's path
  std::string folder;                    ///< empty for ours
  std::vector<std::string> environment;  ///< NAME=value sets, and NAME alone unsets
  bool fixed_addresses = false;          ///< where the system allows it
  bool speaks_protocol = false;          ///< its standard error stays out of the channel
  bool ends_itself = false;              ///< when the channel closes, so the janitor leaves it be
};

/// What a run of a program took.
struct Demand {
  double seconds = 0;
  std::uint64_t bytes = 0;  ///< of memory, at most
};

struct Exit {
  int status = 0;
  std::string output;  ///< standard output and error together
  Demand demand;
};

class Supervisor;

/// A running process and its descendants, which are killed when this is destroyed.
class Child {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  /// Writes to its standard input.
  void send(std::string_view bytes);
  /// Reads `size` bytes of its output, or fewer if that ends. Passing the deadline is an error.
  Expected<std::string> receive(std::size_t size, Deadline deadline);
  /// Kills it, without waiting for its memory to be released.
  void stop() const;
  /// Its exit status. Death by a signal is an error.
  Expected<int> wait();

 private:
  friend Supervisor;
  Child(Supervisor& supervisor, std::string name, pid_t pid, Descriptor channel)
      : supervisor_(supervisor), name_(std::move(name)), pid_(pid), channel_(std::move(channel)) {}
  int reap();

  Supervisor& supervisor_;
  std::string name_;
  pid_t pid_;
  Descriptor channel_;
  Demand demand_;  // once it has ended
};

/// Starts children, and sees that none outlives the tool however it ends: each leads a process
/// group, and reports to a janitor process, which kills those groups when our pipe to it closes.
class Supervisor {
 public:
  /// The janitor also sweeps the work folders in `work_parents`. A timeout of zero is none.
  explicit Supervisor(std::chrono::seconds timeout = {}, std::vector<std::string> work_parents = {})
      : timeout_(timeout), work_parents_(std::move(work_parents)) {}
  ~Supervisor();

  /// `name` is for messages.
  Expected<Child> start(const Command& command, std::string name);
  Expected<Exit> run(const Command& command);

  Child::Deadline deadline() const;
  /// The most memory that any ended child used.
  std::uint64_t peak_child_memory() const;

 private:
  friend Child;
  llvm::Error start_janitor();

  std::chrono::seconds timeout_;
  std::vector<std::string> work_parents_;
  mutable std::mutex mutex_;
  Descriptor to_janitor_;
  pid_t janitor_ = 0;
  std::uint64_t peak_child_memory_ = 0;
};

/// The running executable, even if its file has since been replaced.
inline constexpr const char* own_executable = "/proc/self/exe";
/// Any process's name for its working folder. As `PWD`, compilers record it in place of the real
/// one.
inline constexpr std::string_view own_folder = "/proc/self/cwd";
inline constexpr std::string_view janitor_command = "--internal-janitor";

/// The janitor's `main`.
int run_janitor(const std::vector<std::string>& work_parents);

/// Becomes another program. It returns only if that fails.
llvm::Error replace_process(const std::vector<std::string>& arguments);

/// Splits at spaces outside quotes, and expands nothing.
std::vector<std::string> shell_words(const std::string& text);
/// As a POSIX shell would need it.
std::string shell_quoted(std::string_view argument);

}  // namespace kbuild::tool
