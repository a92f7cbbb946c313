#pragma once

#include <condition_variable>
#include <thread>

#include "blob_store.hpp"

namespace kbuild::tool::remote {

/// Runs steps on the server's workers.
class Workers {
 public:
  using Outputs = std::vector<api::ActionResult::File>;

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
  enum class Stage : std::uint8_t { queued, executing, ended };

  void run_together(const std::vector<Job*>& jobs);
  google::longrunning::Operation execute(const api::Digest& action);
  void cancel_on_server(const std::string& operation);
  void note(const void* execution, Stage stage);
  void watch();
  void check_patience(Clock::duration silence, bool is_any_executing);

  Connection& connection_;
  BlobStore& blobs_;
  Batcher<Job> short_jobs_;
  CallGroup executions_;
  std::atomic<std::uint64_t> actions_ = 0;

  std::mutex mutex_;
  std::condition_variable ending_;
  bool is_ending_ = false;
  std::map<const void*, Stage> stages_;
  Clock::time_point last_progress_;
  std::optional<Fault> why_stopped_;
  std::thread watcher_{[this] { watch(); }};
};

}  // namespace kbuild::tool::remote
