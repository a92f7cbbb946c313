#include "launcher/linking.hpp"

#include <llvm/ADT/STLExtras.h>

#include "launcher/request.hpp"
#include "toolchain/nvcc_arguments.hpp"

namespace kbuild::tool::launcher {

std::optional<CompileAndLink> CompileAndLink::of(const std::vector<std::string>& words) {
  const auto no_file = [](const std::string&) -> Expected<std::vector<std::string>> {
    return failure("the source may be named in an options file");
  };
  const auto arguments = llvm::expectedToOptional(parse_nvcc_arguments(words, no_file));
  if (!arguments) return std::nullopt;
  CompileAndLink command;
  command.words_ = words;
  std::string output = "a.out";
  for (const NvccArgument& argument : *arguments) {
    const llvm::StringRef word = argument.spelling;
    if (is_compiling_phase(argument) ||
        argument.is({"x", "output-directory", "generate-dependencies-with-compile",
                     "generate-nonsystem-dependencies-with-compile"}))
      return std::nullopt;
    if (argument.is({"output-file"})) {
      output = argument.value;
    } else if (starts_with(word, "-")) {
      command.compile_words_.push_back(argument.spelling);
      if (!argument.value.empty()) command.compile_words_.push_back(argument.value);
    } else if (ends_with(word, ".cu") && command.source_.empty()) {
      command.source_ = argument.spelling;
    } else if (!ends_with(word, ".o") && !ends_with(word, ".a") && !ends_with(word, ".so")) {
      return std::nullopt;
    }
  }
  if (command.source_.empty() || llvm::count(words, command.source_) != 1) return std::nullopt;
  command.compile_words_.insert(command.compile_words_.end(),
                                {"-c", command.source_, "-o", output + ".kbuild.o"});
  return command;
}

std::vector<std::string> CompileAndLink::link_words(const std::string& object) const {
  std::vector<std::string> words = words_;
  std::ranges::replace(words, source_, object);
  return words;
}

}  // namespace kbuild::tool::launcher
