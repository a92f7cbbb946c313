#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>

#include "engine/program_run.hpp"
#include "engine/remote/protocol.hpp"
#include "engine/scheduler.hpp"
#include "engine/trace.hpp"
#include "support/process.hpp"

namespace kbuild::tool::remote {

struct Answer {
  std::optional<std::uint64_t> id;      ///< none where the remote was not asked
  std::optional<ProgramOutput> output;  ///< none where the step must run here
  bool was_run = false;                 ///< by a worker
};

/// The tool's end of kbuild-remote, which starts at the first request. Nothing here fails: a fault
/// is a warning, and its step is left to this machine.
class Client {
 public:
  using Warn = std::function<void(const std::string&)>;

  Client(Server server, Supervisor& supervisor, Scheduler& scheduler, Trace& trace, Warn warn);
  ~Client();

  bool is_usable() const { return is_usable_; }

  /// It has no hash after a fault.
  Digest identify(const std::string& path);
  Answer obtain(Work work, std::string subject);
  /// Shares a step's result: `own_output` if it ran here, else the worker's.
  void keep(const Answer& answer, const ProgramOutput* own_output);
  /// For values of kbuild's own, under the SHA-256 of `key`.
  std::optional<std::string> get(std::string key);
  void put(std::string key, std::string value);
  bool may_write() const { return server_.may_write; }
  void count_found_source() { ++sources_found_; }

  /// Empty after a fault.
  std::string describe();
  /// Waits until all results are stored. Gives a line for the summary, if the remote was used.
  std::optional<std::string> finish();

 private:
  void start();
  /// Starts it if need be.
  bool is_started();
  Reply ask(Request request);
  void send(const Request& request);
  void receive_replies();
  void warn_once(const std::string& text);

  Server server_;
  Supervisor& supervisor_;
  Scheduler& scheduler_;
  Trace& trace_;
  Warn warn_;
  std::string program_;
  std::atomic<bool> is_usable_ = true, has_warned_ = false;
  std::atomic<unsigned> sources_found_ = 0;
  std::once_flag started_;
  std::optional<Child> child_;
  std::thread receiver_;
  std::mutex sending_;

  std::mutex mutex_;
  std::uint64_t requests_ = 0;
  std::map<std::uint64_t, std::promise<Reply>> unanswered_;
  bool has_ended_ = false;
};

}  // namespace kbuild::tool::remote
