#include "engine/trace.hpp"

#include <llvm/Support/Threading.h>
#include <sys/resource.h>

#include "artifacts/text.hpp"
#include "support/json.hpp"

namespace kbuild::tool {

Trace::Span::~Span() {
  const std::lock_guard lock(trace_.mutex_);
  trace_.events_.push_back({phase_, std::move(subject_), start_, Clock::now(), llvm::get_threadid(),
                            std::move(figures_)});
}

std::string Trace::json(std::uint64_t peak_worker_memory) const {
  using Object = Json::Object;
  constexpr std::chrono::microseconds tick(1);
  const std::lock_guard lock(mutex_);
  Json::Array events;
  for (const Event& event : events_) {
    events.push_back(Object{{"name", artifacts::cat(event.phase, ' ', event.subject)},
                            {"cat", event.phase},
                            {"ph", "X"},
                            {"ts", (event.start - start_) / tick},
                            {"dur", (event.end - event.start) / tick},
                            {"args", Object(event.figures.begin(), event.figures.end())},
                            {"pid", 1},
                            {"tid", static_cast<std::int64_t>(event.thread)}});
  }
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  return Json(Object{{"traceEvents", events},
                     {"otherData",
                      Object{{"peak_worker_bytes", static_cast<std::int64_t>(peak_worker_memory)},
                             {"peak_tool_bytes", own.ru_maxrss * 1024}}}})
      .text();
}

}  // namespace kbuild::tool
