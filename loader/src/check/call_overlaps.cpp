// Which of a call's buffers share memory.

#include <algorithm>

#include "artifacts/text.hpp"
#include "check/call.hpp"

namespace kbuild::detail {

using artifacts::cat;

/// Its extent, if the contract gives one; else all of a buffer, or one element behind a pointer.
Call::Range Call::range_of(int index) {
  const Slot& slot = signature_.slots[index];
  if (slot.kind != artifacts::ParamKind::pointer) return {};
  const ArgumentData argument = argument_of(index);
  const std::uint64_t address = argument.words[0];
  if ((argument.kind != ArgumentData::Kind::buffer &&
       argument.kind != ArgumentData::Kind::pointer) ||
      argument.unchecked || address == 0 || address == ArgumentData::unknown_address) {
    return {};
  }
  const Integer size = std::max<std::size_t>(argument.type->size(), 1);
  if (!slot.extent)
    return {address,
            address + size * (argument.kind == ArgumentData::Kind::buffer ? argument.words[1] : 1)};
  const Integer count = cells_[slot.extent.cell];
  if (!artifacts::has_value(count)) return {};
  return {address, address + count * (slot.takes_any_element ? slot.element_size : size)};
}

bool Call::overlap(int first, int second) {
  const Range a = range_of(first);
  const Range b = range_of(second);
  return std::max(a.begin, b.begin) < std::min(a.end, b.end);
}

void Call::check_disjoint_sets() {
  for (const std::vector<std::uint32_t>& set : signature_.contract.disjoint) {
    for (auto later = set.begin(); later != set.end(); ++later) {
      for (auto earlier = set.begin(); earlier != later; ++earlier) {
        if (!overlap(static_cast<int>(*earlier), static_cast<int>(*later))) continue;
        refuse(ErrorCode::overlap, static_cast<int>(*later), [&] {
          return cat("it overlaps ", signature_.field_of(*earlier).path(),
                     ", but the contract says that they are disjoint");
        });
      }
    }
  }
}

std::vector<Fault> Call::restricted_overlaps() {
  const std::vector<Slot>& slots = signature_.slots;
  std::vector<Fault> found;
  for (int later = 0; later < static_cast<int>(slots.size()); ++later) {
    for (int earlier = 0; earlier < later; ++earlier) {
      if ((!slots[earlier].writable && !slots[later].writable) || !overlap(earlier, later))
        continue;
      const artifacts::Field a = signature_.field_of(earlier);
      const artifacts::Field b = signature_.field_of(later);
      if (!a.item.is_restrict && !b.item.is_restrict) continue;
      found.push_back({ErrorCode::overlap, slots[later].param,
                       cat(b.path(), " overlaps ", a.path(), ", but the kernel declares ",
                           (a.item.is_restrict ? a : b).path(), " __restrict__ and may write ",
                           (slots[later].writable ? b : a).path(),
                           "; pass separate buffers, or remove __restrict__")});
    }
  }
  return found;
}

}  // namespace kbuild::detail
