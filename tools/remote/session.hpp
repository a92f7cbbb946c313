#pragma once

#include "action.hpp"
#include "workers.hpp"

namespace kbuild::tool::remote {

/// One build's use of a server. Every fault ends here, and leaves its step to the tool.
class Session {
 public:
  explicit Session(Server server);

  /// Any thread may call it.
  Reply answer(const Request& request);
  /// Cancels all calls, and makes no more.
  void stop();

 private:
  /// A step that the tool may yet ask to keep.
  struct OpenStep {
    Action key;
    Workers::Outputs workers_outputs;
    std::optional<std::string> workers_complaint;  // where it failed there
  };

  void connect();
  void obtain(const Request& request, Reply& reply);
  std::vector<std::string> look_up(const Action& key);
  std::vector<std::string> run(const Work& work, OpenStep& step);
  void keep(const Request& request);
  bool store(Action key, const std::vector<std::string>& own_outputs,
             const Workers::Outputs& workers_outputs);
  std::string describe();

  void note(const Fault& fault, std::string_view consequence);
  void note_workers_fault(const Fault& fault);
  void give_up(const Fault& fault);

  Connection connection_;
  std::unique_ptr<api::ActionCache::Stub> cache_;
  std::once_flag connected_;
  bool has_workers_ = false;
  std::optional<BlobStore> blobs_;
  std::optional<Workers> workers_;
  std::atomic<bool> may_write_;
  std::atomic<int> workers_faults_in_a_row_ = 0, failed_writes_in_a_row_ = 0,
                   failed_look_ups_in_a_row_ = 0;

  std::mutex mutex_;
  std::map<std::uint64_t, OpenStep> open_steps_;
  Totals totals_;
  std::string warning_;
};

}  // namespace kbuild::tool::remote
