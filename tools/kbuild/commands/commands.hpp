#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// A subcommand gets the arguments after its name. It gives false where it has failed and already
/// said why.
struct Subcommand {
  std::string_view name;
  std::string_view summary;
  std::string_view help;
  Expected<bool> (*run)(const std::vector<std::string>& arguments);
};

extern const Subcommand build_command, inspect_command, run_command, pack_command, extract_command,
    header_command, cache_command, doctor_command;

/// The work of `kbuild header` and `kbuild pack`. `embedding` may be empty.
llvm::Error write_typed_header(const std::string& place, const std::string& header);
llvm::Error write_pack(const std::string& folder, const std::string& output,
                       const std::string& embedding, bool compresses);

}  // namespace kbuild::tool
