#pragma once

#include "commands/diff/built.hpp"

namespace kbuild::tool {

/// A figure that changes are judged by, under its name in `--fail-on` and in JSON.
struct Measure {
  std::string_view name;
  std::optional<std::uint64_t> (*of)(const BuiltKernel& kernel);
  bool is_more_better = false;
};
/// The one that matters most comes first.
extern const std::array<Measure, 6> measures;

/// What has become of one kernel for one architecture.
struct Change {
  std::string_view kind() const {
    return before == nullptr ? "added" : (after == nullptr ? "removed" : "changed");
  }
  /// Negative for a gain. A new kernel can be worse only by spilling.
  std::int64_t loss_in(const Measure& measure) const;

  std::string name;
  artifacts::Arch arch;
  const BuiltKernel* before;  ///< null where it is new
  const BuiltKernel* after;   ///< null where it is gone
  std::vector<std::string> breaks;
  bool has_other_contract = false;
};

struct Changes {
  /// It keeps pointers into the two lists.
  static Changes between(const std::vector<BuiltKernel>& before,
                         const std::vector<BuiltKernel>& after);

  std::vector<Change> worst_first;
  std::size_t unchanged = 0;
};

}  // namespace kbuild::tool
