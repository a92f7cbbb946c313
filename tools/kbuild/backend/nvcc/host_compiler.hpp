#pragma once

#include <string>
#include <vector>

#include "backend/context.hpp"

namespace kbuild::tool::nvcc {

/// What `-v` makes a preprocessor say of its folders.
struct SearchList {
  /// Removes those lines from a log.
  static SearchList take_from(std::string& log);

  std::vector<std::string> dirs;  ///< in order
  /// Those, and the ones that it passes over for now as missing, or as another's duplicate.
  std::vector<std::string> candidates;
};

/// What really runs when a host compiler is started, be that ccache's link or a script.
struct HostCompiler {
  static Expected<HostCompiler> at(const Context& context, const std::string& path);

  /// It is gcc itself, whose answer changes only with its file. Any other is asked in every build.
  bool succeeded = false;
  std::string front_end;  ///< the program that preprocesses: cc1plus, or clang
  std::string command;    ///< the front end's, with all that a wrapper adds; empty for gcc itself
  bool is_clang = false;
  std::vector<std::string> standard_folders;  ///< of the C++ library

  static void fields(auto& self, auto& visit) {
    visit(self.succeeded, self.front_end, self.command, self.is_clang, self.standard_folders);
  }
};

}  // namespace kbuild::tool::nvcc
