#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace kbuild::tool {

/// A timeline in the Trace Event format, which Perfetto opens.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;
  using Figures = std::vector<std::pair<const char*, std::uint64_t>>;

  /// Records its own lifetime.
  class Span {
   public:
    Span(Trace& trace, const char* phase, std::string subject)
        : trace_(trace), phase_(phase), subject_(std::move(subject)) {}
    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;
    ~Span();

    /// For what is known only at its end.
    void set_phase(const char* phase) { phase_ = phase; }
    void add_figure(const char* name, std::uint64_t value) { figures_.emplace_back(name, value); }

   private:
    Trace& trace_;
    const char* phase_;
    std::string subject_;
    Clock::time_point start_ = Clock::now();
    Figures figures_;
  };

  static constexpr std::string_view json_start = "{\n  \"otherData\"";

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  std::string json(std::uint64_t peak_worker_memory) const;

 private:
  struct Event {
    const char* phase;
    std::string subject;
    Clock::time_point start, end;
    std::uint64_t thread;
    Figures figures;
  };

  Clock::time_point start_ = Clock::now();
  mutable std::mutex mutex_;
  std::vector<Event> events_;
};

}  // namespace kbuild::tool
