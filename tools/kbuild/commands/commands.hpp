#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "package/tuning/tuning_file.hpp"
#include "support/names.hpp"

namespace kbuild::tool {

/// A subcommand gets the arguments after its name. It gives false where it has failed and already
/// said why.
struct Subcommand {
  std::string_view name;
  std::string_view summary;
  std::string_view help;
  Expected<bool> (*run)(const std::vector<std::string>& arguments);
};

extern const Subcommand build_command, inspect_command, run_command, tune_command, diff_command,
    pack_command, extract_command, header_command, cache_command, doctor_command;

/// Only its help, since `run_as_launcher` has nvcc's exit status to give.
extern const Subcommand nvcc_command;
/// Whether a command's first word names a compiler to stand in for.
bool is_compiler(const std::string& word);
Expected<int> run_as_launcher(const std::string& compiler, std::vector<std::string> arguments);

struct PackRequest {
  std::string output;
  std::string embedding;  ///< may be empty
  bool compresses = false;
  const Tuning* tuning = nullptr;
  bool only_winners = false;
  const NameSet* only = nullptr;  ///< the files to take, if not all
};

/// The work of `kbuild header` and `kbuild pack`.
llvm::Error write_typed_header(const std::string& place, const std::string& header,
                               const NameSet* only = nullptr);
llvm::Error write_pack(const std::string& folder, const PackRequest& request);
/// Removes what an earlier `write_pack` made, and nothing else that has those names.
llvm::Error remove_pack(const PackRequest& request);

}  // namespace kbuild::tool
