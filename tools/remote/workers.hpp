#pragma once

#include <condition_variable>
#include <thread>

#include "blob_store.hpp"

namespace kbuild::tool::remote {

/// Runs steps on the server's workers.
class Workers {
 public:
  using Outputs = std::vector<api::OutputFile>;

  Workers(Connection& connection, BlobStore& blobs) : connection_(connection), blobs_(blobs) {}
  ~Workers();

  /// Gives the step's outputs up to the first that it did not leave.
  Outputs run(const Work& work);
  /// Cancels what is running, on the server too. Every later step fails.
  void stop() { executions_.cancel(); }
  bool is_stopped() const { return executions_.is_cancelled(); }
  std::uint64_t actions() const { return actions_; }

 private:
  struct Job {
    const Work& work;
    Outputs outputs;
  };
  /// One call of Execute, and the streams that follow it.
  struct Execution {
    std::string name;  ///< empty until the server has given one
    bool is_queued = true;
  };

  void run_together(const std::vector<Job*>& jobs);
  api::ActionResult run_action(const std::vector<const Work*>& steps);
  api::ActionResult upload_and_execute(const std::vector<const Work*>& steps, std::uint64_t seconds,
                                       bool only_missing);
  google::longrunning::Operation execute(const api::Digest& action);
  google::longrunning::Operation follow(const api::Digest& action, Execution& execution);
  void cancel_on_server(const std::string& operation);
  void note(Execution& execution, const google::longrunning::Operation& operation);
  void watch();
  void check_patience(Clock::duration silence, const std::vector<Execution>& executions);
  bool is_still_queued(const Execution& execution);

  Connection& connection_;
  BlobStore& blobs_;
  Batcher<Job> short_jobs_;
  CallGroup executions_;
  std::atomic<std::uint64_t> actions_ = 0;
  /// The shortest time limit that the server has refused.
  std::atomic<std::uint64_t> too_many_seconds_ = UINT64_MAX;

  std::mutex mutex_;
  std::condition_variable ending_;
  bool is_ending_ = false;
  std::set<const Execution*> open_;
  Clock::time_point last_progress_;
  std::optional<Fault> why_stopped_;
  std::thread watcher_{[this] { watch(); }};
};

}  // namespace kbuild::tool::remote
