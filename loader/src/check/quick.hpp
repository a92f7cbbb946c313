#pragma once

#include <array>
#include <cstdint>
#include <kbuild/argument.hpp>
#include <span>
#include <vector>

#include "artifacts/contract.hpp"

namespace kbuild {
struct LaunchOptions;
}

namespace kbuild::detail {

struct Geometry;
struct LaunchLimits;
struct Slot;

/// Recognizes the usual right call from a few flat tables: between launches the driver pushes all
/// else out of the processor's caches. It never refuses. What it does not pass, whether wrong or
/// only unusual, goes to `Call`, which alone defines the rules.
class QuickCheck {
 public:
  static constexpr std::size_t max_arguments = 64;

  QuickCheck() = default;
  QuickCheck(const std::vector<Slot>& slots, const artifacts::Contract& contract);

  /// Where it passes, `pointers` and `geometry` are ready for the driver.
  bool passes(std::span<const Argument> args, const StreamView& stream,
              const LaunchOptions* options, const LaunchLimits& limits, void** pointers,
              Geometry& geometry) const;

 private:
  /// A place among a call's numbers: its integers and buffer sizes, the results of the steps, and
  /// from the end downward the constants.
  using Cell = std::uint8_t;
  using Cells = std::array<std::int64_t, 256>;

  struct Expected {
    enum class Form : std::uint8_t { integer, value, readable, writable };
    Form form;
    std::uint32_t misalignment;  ///< the bits that an address must not have
    const Type* type;
    std::int64_t lowest, highest;
  };
  struct Step {
    artifacts::Expression::Op op;
    Cell a, b, c;
  };
  struct Bound {
    Cell held, needed;
    bool exact;
  };

  Cell constant(artifacts::Integer value);
  Cell add_step(Step step);
  Cell compile(const artifacts::Expression& expression, std::size_t node);
  Cell compile(const artifacts::Expression& expression);

  bool read_arguments(std::span<const Argument> args, const StreamView& stream, void** pointers,
                      Cells& cells) const;
  bool run_steps(Cells& cells) const;
  bool read_geometry(const Cells& cells, const LaunchOptions* options, const LaunchLimits& limits,
                     Geometry& geometry) const;

  bool is_usable_ = false;
  std::array<Cell, 3> grid_{}, block_{};
  Cell shared_ = 0;
  std::vector<Expected> expected_;
  std::vector<std::int64_t> constants_;
  std::vector<Step> steps_;
  std::vector<Bound> bounds_;
};

}  // namespace kbuild::detail
