#include "backend/nvrtc/workers.hpp"

namespace kbuild::tool {

Expected<NvrtcWorker> NvrtcWorkers::start() {
  const Trace::Span span(context_.steps.trace(), "start-worker", "");
  const Toolkit& toolkit = context_.plan.toolkit;
  return NvrtcWorker::start(context_.workspace.supervisor(), toolkit.nvrtc, toolkit.nvrtc_builtins);
}

Expected<NvrtcWorkers::Loan> NvrtcWorkers::borrow() {
  Loan loan;
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) loan.splice(loan.end(), idle_, idle_.begin());
  }
  if (loan.empty()) loan.push_back(KBUILD_TRY(start()));
  return loan;
}

void NvrtcWorkers::give_back(Loan loan) {
  if (loan.front().is_worn_out()) return;
  const std::lock_guard lock(mutex_);
  idle_.splice(idle_.begin(), loan);
}

void NvrtcWorkers::end_job() {
  const std::lock_guard lock(mutex_);
  if (--jobs_left_ > 0) return;
  for (NvrtcWorker& worker : idle_) worker.stop();
  stopped_.splice(stopped_.end(), idle_);
}

}  // namespace kbuild::tool
