#pragma once

#include "commands/options.hpp"

namespace kbuild::tool {

/// `@FILE` stands for that file's lines, each one argument with no quoting. Other tools split such
/// a line at its spaces, so one that seems to hold two of `options` or of nvcc's flags is refused.
Expected<std::vector<std::string>> with_files_read(const std::vector<std::string>& given,
                                                   const Options& options);

}  // namespace kbuild::tool
