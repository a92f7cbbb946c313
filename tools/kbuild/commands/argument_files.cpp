#include "commands/argument_files.hpp"

#include "support/process.hpp"
#include "support/text_file.hpp"
#include "toolchain/nvcc_arguments.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

const cl::Option* option_in(StringRef argument, const Options& options) {
  return starts_with(argument, "-") ? options.find(argument.ltrim('-').split('=').first) : nullptr;
}

/// Whether all after the first word is another program's flags, or a command.
bool passes_words_on(StringRef argument) {
  argument.consume_front("--flag=");
  const StringRef name = argument.split('=').first;
  return starts_with(name, "-X") || starts_with(name, "SHELL:") || ends_with(name, "-options") ||
         name == "--rebuild-command";
}

/// Whether the line after this one is its value, which is then taken as it is.
bool awaits_value(StringRef argument, const Options& options) {
  if (option_in(argument, options) != nullptr) return options.awaits_value(argument);
  return starts_with(argument, "-") && argument.find_first_of("= ") == StringRef::npos &&
         passes_words_on(argument);
}

std::optional<std::string> second_flag(StringRef line, const Options& options) {
  if (!starts_with(line, "-") || passes_words_on(line)) return std::nullopt;
  const std::vector<std::string> words = shell_words(line.str());
  for (const std::string& word : llvm::drop_begin(words)) {
    if (word == "--" || option_in(word, options) != nullptr || is_nvcc_flag(word)) return word;
  }
  return std::nullopt;
}

}  // namespace

Expected<std::vector<std::string>> with_files_read(const std::vector<std::string>& given,
                                                   const Options& options) {
  std::vector<std::string> arguments;
  for (const std::string& argument : given) {
    if (!argument.starts_with('@') || llvm::is_contained(arguments, "--")) {
      arguments.push_back(argument);
      continue;
    }
    const std::string text = KBUILD_TRY(read_text(argument.substr(1)));
    for (const StringRef whole_line : artifacts::split(text, "\r\n")) {
      const StringRef line = whole_line.trim();
      if (line.empty()) continue;
      const bool is_value = !arguments.empty() && awaits_value(arguments.back(), options);
      if (const auto flag = is_value ? std::nullopt : second_flag(line, options)) {
        return usage_error(
            "in ", argument.substr(1), ", the line '", line.str(), "' is one argument; put ", *flag,
            " on a line of its own\n"
            "  if it is part of the value, put the option and its value on two lines");
      }
      arguments.emplace_back(line);
    }
  }
  return arguments;
}

}  // namespace kbuild::tool
