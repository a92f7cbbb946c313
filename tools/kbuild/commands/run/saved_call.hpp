#pragma once

// Reads a call that KBUILD_CAPTURE has saved, as the words and options of `kbuild run`.
// docs/format.md has the format.

#include <map>

#include "call/arguments.hpp"
#include "package/tuning/tuning_file.hpp"

namespace kbuild::tool {

struct SavedCall {
  static constexpr std::string_view index_name = "call.json";
  /// Files by the names of buffers or variables.
  using Files = std::map<std::string, std::string>;

  static Expected<SavedCall> read(const std::string& folder);

  /// An `output()` is poisoned, since its saved bytes may be an earlier call's right result.
  Expected<CallWords> words_for(const Signature& signature) const;
  /// What the program gave the launch, and what else the contract leaves open.
  LaunchOptions options_for(const Signature& signature) const;

  std::string family;  ///< empty unless it called a variant
  std::string selection;
  CallWords words;
  Files before, after, variables_after;
  LaunchOptions options, geometry;
};

}  // namespace kbuild::tool
