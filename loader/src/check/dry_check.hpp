#pragma once

#include "check/geometry.hpp"

namespace kbuild::detail {

/// An H100's, for `sm_count` where there is no device to ask.
inline constexpr int imagined_multiprocessors = 132;

/// The checks of a launch that need no device.
struct DryCheck {
  /// Throws as a launch would. Gives the options with the contract's geometry filled in.
  LaunchOptions run(const Inputs& inputs) const;
  /// What any GPU allows the image with the loosest launch bounds.
  LaunchLimits limits() const;

  const SignatureState& signature;
  const LaunchOptions& options;
  int multiprocessors = imagined_multiprocessors;
};

}  // namespace kbuild::detail
