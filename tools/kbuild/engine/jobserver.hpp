#pragma once

#include <optional>

#include "support/files.hpp"

namespace kbuild::tool {

/// The client side of GNU Make's jobserver, which Ninja also speaks from 1.13.
class Jobserver {
 public:
  /// The one that MAKEFLAGS names, if it was passed down to us. From then on, a signal that ends
  /// the tool first gives back its tokens.
  static std::optional<Jobserver> from_environment();

  /// Waits only briefly, so that the caller can notice when the work has run out.
  std::optional<char> try_acquire() const;
  void release(char token) const;

 private:
  explicit Jobserver(Descriptor pipe) : pipe_(std::move(pipe)) {}

  Descriptor pipe_;
};

}  // namespace kbuild::tool
