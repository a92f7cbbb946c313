#pragma once

// How each module of a package's folder was last built, for `kbuild run --watch`. The cache keeps
// this and the folder does not, since a command line is not for shipping.

#include <vector>

#include "engine/storage.hpp"

namespace kbuild::tool {

struct BuildCommand {
  std::string folder;  ///< to run it in
  std::vector<std::string> arguments;
  std::vector<std::string> modules;  ///< each as `pkg::mod::`

  friend bool operator==(const BuildCommand&, const BuildCommand&) = default;
  static void fields(auto& self, auto& visit) { visit(self.folder, self.arguments, self.modules); }
};

void note_build(Storage& cache, const std::string& package_folder, const BuildCommand& command);
std::optional<BuildCommand> last_build_of(const Storage& cache, const std::string& package_folder,
                                          const std::string& kernel);

}  // namespace kbuild::tool
