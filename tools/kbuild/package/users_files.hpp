#pragma once

#include <string>
#include <vector>

#include "backend/context.hpp"

namespace kbuild::tool {

struct UsersFile {
  std::string path;  ///< a view path
  const Snapshot::File* contents;
};

/// The source, and then the user's headers that it may include, under whatever condition.
std::vector<UsersFile> users_files(const Source& source, const Context& context);

}  // namespace kbuild::tool
