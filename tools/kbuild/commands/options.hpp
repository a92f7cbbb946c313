#pragma once

#include <llvm/Support/CommandLine.h>

#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

namespace cl = llvm::cl;

/// The base of a subcommand's options. They go in an LLVM subcommand, apart from LLVM's own.
class Options {
 public:
  explicit Options(const char* command) : command_(command) {}

  llvm::Error parse(const std::vector<std::string>& arguments);
  /// Null where there is no option of this name, given without its dashes.
  const cl::Option* find(llvm::StringRef name) const { return command_.OptionsMap.lookup(name); }
  /// Whether the argument after this one is its value.
  bool awaits_value(llvm::StringRef argument) const;

 private:
  /// LLVM would read `--prnue` as `-p rnue`.
  llvm::Error check_long_options(const std::vector<std::string>& arguments) const;

  cl::SubCommand command_;

 protected:
  // A later value replaces an earlier one, as scripts expect.
  template <class T, class... Modifiers>
  cl::opt<T> option(llvm::StringRef name, Modifiers... modifiers) {
    return cl::opt<T>(name, cl::sub(command_), cl::ZeroOrMore, modifiers...);
  }
  template <class... Modifiers>
  cl::list<std::string> list(llvm::StringRef name, Modifiers... modifiers) {
    return cl::list<std::string>(name, cl::sub(command_), modifiers...);
  }
  cl::list<std::string> positionals() {
    return cl::list<std::string>(cl::Positional, cl::sub(command_));
  }
};

}  // namespace kbuild::tool
