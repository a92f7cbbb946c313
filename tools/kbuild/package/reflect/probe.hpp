#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/compiler.hpp"
#include "package/reflect/records.hpp"

namespace kbuild::tool {

/// Asks the compiler for the parameter types of function pointers, in text that follows the
/// source's. A question that does not compile is dropped, and the rest asked again.
class Probe {
 public:
  /// The first of `expressions` that compiles gives the answer. Returns the question's number.
  std::size_t ask(std::vector<std::string> expressions);
  /// Asks whether `scope` (empty for the global one) declares an `extern "C"` kernel.
  std::size_t ask_in_scope(const std::string& scope, const std::string& kernel);

  /// Asks for the value of a contract's term, in the namespaces of `scope` and after `bindings`.
  /// The answer has one parameter, whose size is the value and whose alignment is 1 for a negative
  /// one.
  std::size_t ask_value(const std::vector<std::string>& scope, const std::string& bindings,
                        const std::string& term);
  /// Asks what a template's argument is. The answer has one parameter: of its type, and as for
  /// `ask_value`; or the argument itself, with an alignment of 2, if that is a type.
  std::size_t ask_argument(const std::vector<std::string>& scope, const std::string& argument);
  /// Keeps a macro from the questions about values.
  void hide_macro(const std::string& name) { hidden_macros_.insert(name); }

  /// A line of declarations, and the address of a function that they lead to.
  struct Item {
    std::string text;
    std::string address;
  };
  /// The PTX of the items that compile.
  static Expected<std::string> debug_info_of(Translation& translation, std::string_view preamble,
                                             const std::vector<Item>& items);

  llvm::Error run(Translation& translation);
  const std::optional<Record>& answer(std::size_t question) const {
    return questions_[question].answer;
  }

 private:
  struct Query {
    std::vector<std::string> facts;  ///< arguments for a `Probe<>`, best first
    std::optional<Record> answer;
    std::string declarations;  ///< that the facts need, which may use macros
  };

  /// `declarations` define `kbuild_value`.
  std::size_t ask_declared(const std::vector<std::string>& scope, const std::string& declarations);

  std::vector<Query> questions_;
  std::set<std::string> scopes_;
  std::set<std::string> scoped_kernels_;
  std::set<std::string> hidden_macros_;
};

}  // namespace kbuild::tool
