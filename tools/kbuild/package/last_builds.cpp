#include "package/last_builds.hpp"

#include <set>

#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using Commands = std::vector<BuildCommand>;

Hash key_of(const std::string& package_folder) {
  return Key().add("the builds of", real_path(package_folder)).hash();
}

}  // namespace

void note_build(Storage& cache, const std::string& package_folder, const BuildCommand& command) {
  Commands commands = cache.get<Commands>(key_of(package_folder)).value_or(Commands());
  if (llvm::is_contained(commands, command)) return;
  const std::set<std::string> own(command.modules.begin(), command.modules.end());
  for (BuildCommand& earlier : commands)
    std::erase_if(earlier.modules, [&](const std::string& module) { return own.contains(module); });
  std::erase_if(commands, [](const BuildCommand& earlier) { return earlier.modules.empty(); });
  commands.push_back(command);
  cache.put(key_of(package_folder), commands);
}

std::optional<BuildCommand> last_build_of(const Storage& cache, const std::string& package_folder,
                                          const std::string& kernel) {
  std::optional<BuildCommand> found;
  std::size_t longest = 0;
  for (const BuildCommand& command :
       cache.get<Commands>(key_of(package_folder)).value_or(Commands())) {
    for (const std::string& module : command.modules) {
      if (!kernel.starts_with(module) || module.size() < longest) continue;
      longest = module.size();
      found = command;
    }
  }
  return found;
}

}  // namespace kbuild::tool
