#pragma once

#include <string>
#include <utility>
#include <variant>

namespace kbuild::artifacts {

/// Why some input was refused. The tool turns this into llvm::Error, the loader into kbuild::Error.
struct Problem {
  enum class Kind { invalid, no_footer, bad_checksum, newer_format, no_library };

  std::string message;
  Kind kind = Kind::invalid;
};

template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}
  Result(Problem problem) : state_(std::move(problem)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<T>(state_); }
  const T& operator*() const { return std::get<T>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Problem& problem() const { return std::get<Problem>(state_); }

 private:
  std::variant<T, Problem> state_;
};

}  // namespace kbuild::artifacts
