#pragma once

// The stamp and the depfile, by which a build system knows when to call again.

#include "package/driver.hpp"
#include "package/source_builder.hpp"

namespace kbuild::tool {

/// Comes before any work, and refuses to overwrite a file that is not a depfile.
llvm::Error check_depfile_is_free(const std::string& path);

/// The stamp is newer than every input, unless one changed under the build: then it is older than
/// all of them, so that the build system calls again.
llvm::Error write_stamp(const Context& context, const BuildSettings& settings,
                        Dependencies dependencies);

/// By this a lazy build tells that it still compiles the sources that it listed.
llvm::Error write_inputs_hash(const Context& context, const BuildSettings& settings,
                              Dependencies dependencies);

}  // namespace kbuild::tool
