#include "toolchain/dry_run.hpp"

#include <llvm/Support/Program.h>

#include "support/process.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

/// Whether a shell would do more with these arguments than `shell_words` does.
bool is_special_to_shell(StringRef text) {
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') {
      const bool escapes =
          quote == 0 || (quote == '"' && text.substr(at + 1).find_first_of("\\\"$`") == 0);
      if (!escapes) return true;
      ++at;
    } else if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else if (quote != '\'' && StringRef(quote == 0 ? "$`*?|;&<>~()#" : "$`").contains(c)) {
      return true;
    }
  }
  return quote != 0;
}

DryRun::Command command_of(StringRef line, const std::vector<std::string>& environment) {
  DryRun::Command command{shell_words(line.str())};
  std::string& program = command.arguments.at(0);
  if (StringRef rest = program; rest.consume_front("$"))
    program = cat(value_in(environment, rest.split('/').first), '/', rest.split('/').second.str());
  const std::string path = value_in(environment, "PATH");
  llvm::SmallVector<StringRef> folders;
  StringRef(path).split(folders, ':', -1, false);
  const auto found = llvm::sys::findProgramByName(program, folders);
  if (found) program = *found;
  line.consume_front("\"$CICC_PATH/cicc\"");
  command.needs_shell = !found || !program.starts_with('/') || is_special_to_shell(line);
  return command;
}

}  // namespace

std::string value_in(const std::vector<std::string>& environment, std::string_view name) {
  for (const StringRef setting : llvm::reverse(environment)) {
    if (setting.split('=').first == StringRef(name)) return setting.split('=').second.str();
  }
  return {};
}

std::optional<std::string> DryRun::Command::take(std::string_view flag, std::string_view value) {
  for (auto at = arguments.begin(); arguments.end() - at > 1; ++at) {
    if (*at != flag || (!value.empty() && at[1] != value)) continue;
    std::string found = std::move(at[1]);
    arguments.erase(at, at + 2);
    return found;
  }
  return std::nullopt;
}

DryRun DryRun::parse(std::string_view output) {
  DryRun run;
  for (StringRef line : artifacts::split(output, "\n")) {
    if (!line.consume_front("#$ ")) {
      run.warnings += line.str() + '\n';
    } else if (starts_with(line.drop_while(artifacts::is_word_char), "=")) {
      run.environment.push_back(line.str());
    } else if (!shell_words(line.str()).empty()) {
      run.commands.push_back(command_of(line, run.environment));
    }
  }
  return run;
}

std::string DryRun::nvcc() const {
  const std::string folder = value_in(environment, "_HERE_");
  return folder.empty() ? "" : folder + "/nvcc";
}

}  // namespace kbuild::tool
