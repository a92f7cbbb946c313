#include "support/trace.hpp"

#include <llvm/Support/Threading.h>
#include <sys/resource.h>

#include "artifacts/text.hpp"
#include "support/json.hpp"

namespace kbuild::tool {

Trace::Span::~Span() {
  const std::lock_guard lock(trace_.mutex_);
  trace_.events_.push_back(
      {phase_, std::move(subject_), start_, Clock::now(), llvm::get_threadid()});
}

std::string Trace::json(std::uint64_t peak_worker_memory) const {
  using llvm::json::Object;
  constexpr std::chrono::microseconds tick(1);
  const std::lock_guard lock(mutex_);
  llvm::json::Array events;
  for (const Event& event : events_) {
    events.push_back(Object{{"name", json_text(artifacts::cat(event.phase, ' ', event.subject))},
                            {"cat", event.phase},
                            {"ph", "X"},
                            {"ts", (event.start - start_) / tick},
                            {"dur", (event.end - event.start) / tick},
                            {"pid", 1},
                            {"tid", static_cast<std::int64_t>(event.thread)}});
  }
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  return json_document(Object{
      {"traceEvents", std::move(events)},
      {"otherData", Object{{"peak_worker_bytes", static_cast<std::int64_t>(peak_worker_memory)},
                           {"peak_tool_bytes", own.ru_maxrss * 1024}}}});
}

}  // namespace kbuild::tool
