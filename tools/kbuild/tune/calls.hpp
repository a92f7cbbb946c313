#pragma once

// The calls that a family is tuned for.

#include <optional>

#include "for_tool.hpp"
#include "tune/tuning_file.hpp"

namespace kbuild::tool {

struct RecordedCall {
  std::string family;  ///< `mod::fn`
  CallWords words;     ///< the selection's too
};

/// Reads a file that KBUILD_RECORD has written.
Expected<std::vector<RecordedCall>> read_recorded_calls(const std::string& path);

/// The words that are not about a `select` axis; nothing if those rule this variant out. An axis
/// may list several values.
std::optional<CallWords> without_selection(const artifacts::Variant& variant,
                                           const CallWords& words);

/// Each of `bases` with `words` in place of its own, once for each combination of the sizes that
/// they list, as in `m=1,8`.
Expected<std::vector<CallWords>> combine_calls(const Signature& signature,
                                               const std::vector<CallWords>& bases,
                                               const CallWords& words);

/// The words that give a call's integers. Calls with the same ones are the same to the loader.
CallWords shape_of(const Signature& signature, const CallWords& words);

/// Leaves out each call whose sizes are all within a quarter of an earlier one's.
std::vector<CallWords> thinned(const Signature& signature, const std::vector<CallWords>& calls);

/// Adds `random` for each buffer that has no word.
CallWords with_buffers(const Signature& signature, CallWords words);

}  // namespace kbuild::tool
