#include "support/console.hpp"

#include <llvm/Support/Process.h>
#include <llvm/Support/raw_ostream.h>

#include <cmath>
#include <cstdlib>

#include "artifacts/text.hpp"

namespace kbuild::tool {

using artifacts::cat;

Console::Console() {
  const char* terminal = std::getenv("TERM");
  is_terminal_ = llvm::sys::Process::StandardOutIsDisplayed() &&
                 (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void Console::erase_status() {
  if (!status_.empty()) (llvm::outs() << "\r\033[K").flush();
}

void Console::draw_status() {
  // Wrapping is off, so that a long line is erased whole.
  if (!status_.empty()) llvm::outs() << "\033[?7l" << status_ << "\033[?7h";
  llvm::outs().flush();
}

void Console::diagnostic(const std::string& text) {
  const std::lock_guard lock(mutex_);
  if (!shown_.insert(text).second) return;
  erase_status();
  llvm::errs() << text + '\n';
  draw_status();
}

void Console::line(const std::string& text) {
  const std::lock_guard lock(mutex_);
  erase_status();
  llvm::outs() << text << '\n';
  draw_status();
}

void Console::begin(std::size_t sources, double work) {
  const std::lock_guard lock(mutex_);
  sources_ = sources;
  work_ = work;
  start_ = std::chrono::steady_clock::now();
  if (is_terminal_ && sources > 0) status_ = cat("[0/", sources, "] compiling");
  draw_status();
}

void Console::advance(const std::string& text, double work) {
  const std::lock_guard lock(mutex_);
  work_done_ += work;
  const std::string counts = cat('[', ++sources_done_, '/', sources_, "] ");
  erase_status();
  if (is_terminal_) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    status_ = cat(counts, std::lround(spent.count() * (work_ - work_done_) / work_done_),
                  " s left, ", text);
  } else {
    llvm::outs() << counts << text << '\n';
  }
  draw_status();
}

void Console::end() {
  const std::lock_guard lock(mutex_);
  erase_status();
  status_.clear();
}

}  // namespace kbuild::tool
