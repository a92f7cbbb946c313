#pragma once

#include <list>
#include <mutex>

#include "backend/context.hpp"
#include "backend/nvrtc/worker.hpp"

namespace kbuild::tool {

/// The NVRTC processes of one build, each lent to one job at a time.
class NvrtcWorkers {
 public:
  /// A list of one, since a worker cannot be assigned.
  using Loan = std::list<NvrtcWorker>;

  explicit NvrtcWorkers(const Context& context) : context_(context) {}

  Expected<NvrtcWorker> start();
  Expected<Loan> borrow();
  void give_back(Loan loan);

  void expect_jobs(std::size_t count) { jobs_left_ = count; }
  /// After the last, the workers end while the last units are assembled.
  void end_job();

 private:
  const Context& context_;
  std::mutex mutex_;
  Loan idle_;
  Loan stopped_;
  std::size_t jobs_left_ = 0;
};

}  // namespace kbuild::tool
