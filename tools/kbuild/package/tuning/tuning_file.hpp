#pragma once

// What `kbuild tune` has measured, as text that is meant to be committed:
//
//   kbuild tuning 2
//
//   family matmul::gemm T=f32                    a table: one selection of a family, on one GPU
//   gpu 90 warm NVIDIA H100 80GB HBM3
//   shape m=8 n=4096                             a column, with the words of its call
//   shape m=512 n=4096
//   gemm_f32_32 5e1c09aa31f2  12.31~1%  80.2~0%  a variant, a hash of its code, and microseconds
//   gemm_f32_64 77b0c4d2e9a1  -         41.7~2%  with their spread. It does not fit the first.
//   gemm_f32_99 0a9d3b6c55e8  rejected c: 12 of 100 elements differ
//
//   end                                          so that a file that was cut short is refused
//
// Format 1 has no `end`. With a line for each variant, a retuning makes a small diff. JSON would
// take a line a number.

#include <cstdint>
#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// A call, as `NAME=VALUE` words.
using CallWords = std::vector<std::string>;

struct TuningCell {
  enum class State : std::uint8_t { unknown, does_not_fit, timed, last = timed };

  bool is_timed() const { return state == State::timed; }

  State state = State::unknown;
  std::uint64_t nanoseconds = 0;
  std::uint32_t spread = 0;  ///< from the 10th to the 90th percentile, in percent of the median

  static void fields(auto& self, auto& visit) { visit(self.state, self.nanoseconds, self.spread); }
};

struct TuningRow {
  std::string variant;
  std::string code;
  std::string rejection;          ///< empty unless it is wrong
  std::vector<TuningCell> cells;  ///< by shape
};

struct TuningTable {
  /// "matmul::gemm T=f32".
  std::string subject() const { return selection.empty() ? family : cat(family, ' ', selection); }
  const TuningRow* row_of(std::string_view variant) const;
  /// Those that are right and were timed at this shape, fastest first.
  std::vector<const TuningRow*> ranking(std::size_t shape) const;

  std::string family;  ///< `mod::fn`
  std::string selection;
  std::uint32_t capability = 0;
  bool is_cold = false;
  std::string gpu;
  std::vector<CallWords> shapes;
  std::vector<TuningRow> rows;
};

struct Tuning {
  /// A fault's message begins with its line's number.
  static Expected<Tuning> parse(std::string_view text);
  /// The tables of all the files.
  static Expected<Tuning> read(const std::vector<std::string>& paths);

  std::string text() const;

  std::vector<TuningTable> tables;
};

/// With four digits, or more for a long time.
std::string microseconds_text(std::uint64_t nanoseconds);

}  // namespace kbuild::tool
