#include "commands/options.hpp"

#include <llvm/Support/Regex.h>

namespace kbuild::tool {

llvm::Error Options::parse(const std::vector<std::string>& arguments) {
  const std::string name = command_.getName().str();
  std::vector<const char*> argv{"kbuild", name.c_str()};
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::string complaint;
  llvm::raw_string_ostream complaints(complaint);
  if (cl::ParseCommandLineOptions(static_cast<int>(argv.size()), argv.data(), "", &complaints)) {
    return llvm::Error::success();
  }
  const llvm::Regex boilerplate("^kbuild: | +Try: .*$");
  const auto plain = [&](std::string_view line) {
    return boilerplate.sub("", boilerplate.sub("", line));
  };
  const std::string text = join(artifacts::split(complaint, "\n"), " ", plain);
  return usage_error(text.empty() ? "an option is not valid" : text);
}

}  // namespace kbuild::tool
