#pragma once

// For kbuild's optional libraries, which wrap other CUDA libraries.

#include <optional>

#include "kbuild/argument.hpp"
#include "kbuild/error.hpp"

namespace kbuild::detail {

/// Surrounds another library's work on a stream, which it makes as safe as a launch. The stream's
/// context is current while it lives.
class KBUILD_API LibraryCall {
 public:
  explicit LibraryCall(StreamView stream);

  /// Why the stream may not use this buffer, if there is a reason.
  static std::optional<Fault> fault_of(const Argument& buffer, StreamView stream);
  /// Where the stream is being captured, its graph keeps these buffers.
  void use_operand(const Argument& buffer) const;
  /// Unlike an operand, this does not limit the streams that may replay the graph.
  void use_workspace(const Argument& buffer) const;

 private:
  struct KBUILD_LOCAL State;
  Shared<const State> state_;
};

}  // namespace kbuild::detail
