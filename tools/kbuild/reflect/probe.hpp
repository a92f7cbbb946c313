#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/compiler.hpp"
#include "reflect/records.hpp"

namespace kbuild::tool {

/// Asks the compiler for the parameter types of function pointers, in text that follows the
/// source's. A question that does not compile is dropped, and the rest asked again.
class Probe {
 public:
  /// The first of `expressions` that compiles gives the answer. Returns the question's number.
  std::size_t ask(std::vector<std::string> expressions);
  /// Asks whether `scope` (empty for the global one) declares an `extern "C"` kernel.
  std::size_t ask_in_scope(const std::string& scope, const std::string& kernel);

  llvm::Error run(Translation& translation);
  const std::optional<Record>& answer(std::size_t question) const {
    return questions_[question].answer;
  }

 private:
  struct Query {
    std::vector<std::string> facts;  ///< arguments for a `Probe<>`, best first
    std::optional<Record> answer;
  };

  std::vector<Query> questions_;
  std::set<std::string> scopes_;
  std::set<std::string> scoped_kernels_;
};

}  // namespace kbuild::tool
