#pragma once

#include <memory>
#include <optional>

#include "support/files.hpp"

namespace kbuild::tool {

/// Lends a token for each turn of a `Scheduler` but its first.
class TokenSource {
 public:
  virtual ~TokenSource() = default;
  /// Waits only briefly, so that the caller can notice when the work has run out.
  virtual std::optional<char> try_acquire() = 0;
  virtual void release(char token) = 0;
};

/// The client side of GNU Make's jobserver, which Ninja also speaks from 1.13.
class Jobserver final : public TokenSource {
 public:
  /// The one that MAKEFLAGS names, if it was passed down to us. From then on, a signal that ends
  /// the tool first gives back its tokens.
  static std::unique_ptr<TokenSource> from_environment();

  explicit Jobserver(Descriptor pipe) : pipe_(std::move(pipe)) {}

  std::optional<char> try_acquire() override;
  void release(char token) override;

 private:
  Descriptor pipe_;
};

}  // namespace kbuild::tool
