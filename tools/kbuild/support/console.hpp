#pragma once

#include <chrono>
#include <mutex>
#include <set>
#include <string>

namespace kbuild::tool {

/// A build's output. Messages go to standard error, and progress to standard output: one line that
/// is redrawn on a terminal, and otherwise a plain line for each source.
class Console {
 public:
  Console();

  /// Text that has been shown already, as for another architecture or source, is not repeated.
  void diagnostic(const std::string& text);
  void line(const std::string& text);

  /// Work is in any unit; the time left is estimated from it.
  void begin(std::size_t sources, double work);
  void advance(const std::string& text, double work);
  void end();

 private:
  void erase_status();
  void draw_status();

  std::mutex mutex_;
  bool is_terminal_;
  std::set<std::string> shown_;
  std::string status_;
  std::size_t sources_ = 0, sources_done_ = 0;
  double work_ = 0, work_done_ = 0;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace kbuild::tool
