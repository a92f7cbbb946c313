#pragma once

#include <llvm/ADT/STLExtras.h>

#include <functional>

#include "kbuild/kbuild.hpp"
#include "package/tuning/tuning_file.hpp"

namespace kbuild::tool {

struct Racer {
  /// Queues one launch.
  std::function<void()> launch;
  /// Called before any of its launches runs.
  std::function<void()> announce;
  /// Queues what puts the inputs back before each launch; empty where nothing need be. It is not
  /// timed.
  std::function<void()> restore;
};

/// Times each racer on the device. They take turns, so that a drifting clock favours none. With
/// `is_cold`, L2 is emptied before every launch.
std::vector<TuningCell> race(StreamView stream, const std::vector<Racer>& racers, bool is_cold);

}  // namespace kbuild::tool
