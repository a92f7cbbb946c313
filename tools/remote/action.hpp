#pragma once

// Steps as the API's actions. An action's files are
//
//   toolkit/     the programs, and libdevice
//   0/  1/ ...   each step's inputs, and then its outputs
//
// A step's key in the action cache is the action that would run it alone, on any worker. So the key
// is a SHA-256 of the programs, the flags and the text, and of nothing about this machine.

#include <optional>
#include <span>

#include "blob.hpp"

namespace kbuild::tool::remote {

struct Action {
  /// With a `server`, it is for that server's workers, which are asked to cache nothing: some
  /// would cache a failure. With no `seconds`, the server chooses the time limit.
  static Action of(std::span<const Work* const> steps, const Server* server,
                   std::uint64_t seconds = 0);
  /// The key of a step, or of a value that only the tool can make.
  static Action key_of(const Work& step);
  static Action key_of(const std::string& text);

  api::Digest digest;
  Blobs description;  ///< itself and its command
  Blobs inputs;       ///< but for the toolkit's files
  std::vector<std::string> outputs;
};

std::string output_path(std::size_t step, const std::string& name);

/// Nothing if the result lacks it.
std::optional<api::OutputFile> output_in(const api::ActionResult& result, const std::string& path);

}  // namespace kbuild::tool::remote
