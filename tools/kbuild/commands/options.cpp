#include "commands/options.hpp"

#include <llvm/Support/Regex.h>

namespace kbuild::tool {

bool Options::awaits_value(llvm::StringRef argument) const {
  const cl::Option* option = starts_with(argument, "-") ? find(argument.ltrim('-')) : nullptr;
  return option != nullptr && option->getValueExpectedFlag() == cl::ValueRequired;
}

llvm::Error Options::check_long_options(const std::vector<std::string>& arguments) const {
  std::vector<std::string> known;
  for (const auto& entry : command_.OptionsMap) {
    const llvm::StringRef name = entry.second->ArgStr;
    known.push_back(cat(name.size() == 1 ? "-" : "--", name.str()));
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string name = arguments[i].substr(0, arguments[i].find('='));
    if (name == "--") break;
    if (awaits_value(arguments[i])) ++i;
    if (!name.starts_with("--") || llvm::is_contained(known, name)) continue;
    return usage_error("there is no option ", name, "; did you mean ",
                       artifacts::nearest(name, known)[0], '?');
  }
  return llvm::Error::success();
}

llvm::Error Options::parse(const std::vector<std::string>& arguments) {
  KBUILD_CHECK(check_long_options(arguments));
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
