#pragma once

// The calls that a family is tuned for.

#include <optional>

#include "artifacts/container.hpp"
#include "call/place.hpp"
#include "call/plan.hpp"
#include "call/shape.hpp"
#include "commands/run/saved_call.hpp"

namespace kbuild::tool {

/// The variants that share a selection, in the order of the source.
using Rivals = std::vector<const artifacts::Container*>;

using detail::signature_of;

/// What the call's buffers take together; it fails where the variant refuses the call. Like the
/// next two, it needs no GPU.
Expected<std::size_t> bytes_of_call(const artifacts::Container& variant, const CallWords& call);
bool takes(const artifacts::Container& variant, const CallWords& call);
/// Fails as the first variant would, where none takes the call.
llvm::Error check_call(const Rivals& rivals, const CallWords& call);

struct RecordedCall {
  std::string family;              ///< `mod::fn`
  CallWords words;                 ///< the selection's too
  std::optional<SavedCall> saved;  ///< which then has the other words
};

/// Adds the integers that the buffers' shapes tell. From then on those shapes are ignored, so that
/// the same data serves for smaller sizes too.
Expected<CallWords> with_inferred_sizes(const Rivals& rivals, CallWords call);

/// Reads a file that KBUILD_RECORD has written, or a folder of KBUILD_CAPTURE's.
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

/// The inputs that are buffers and have no word, so that kbuild would have to make up their data.
std::vector<std::size_t> buffers_left_out(const Signature& signature, const CallWords& words);

/// Adds `random` for each of those, or `out` for an output and for integers that may be written.
CallWords with_buffers(const Signature& signature, CallWords words);

/// Fails where `with_buffers` would make up integers for the kernel to read.
llvm::Error require_integers(const Signature& signature, const CallWords& words);
/// `names` are the buffers that were left out.
llvm::Error ask_for_integers(const std::vector<std::string>& names);

/// The value of the word with this name; empty where there is none.
std::string value_of(const CallWords& words, const std::string& name);
/// Puts `NAME=VALUE` in the place of the word with that name, or else at the end.
void set_word(CallWords& words, const std::string& word);

}  // namespace kbuild::tool
