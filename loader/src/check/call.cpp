#include "check/call.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "artifacts/text.hpp"
#include "check/host_struct.hpp"
#include "cuda/allocation.hpp"
#include "cuda/pointer.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::integer_text;
using artifacts::ParamKind;
using Kind = ArgumentData::Kind;

constexpr const char* null_is_refused = "it is null, which the contract allows only after a '?'";

bool is_integer(const ArgumentData& argument) { return argument.kind <= Kind::unsigned_integer; }
bool is_by_value(const ArgumentData& argument) { return argument.kind <= Kind::value; }

bool is_memory(const ArgumentData& argument) {
  return argument.kind == Kind::buffer || argument.kind == Kind::pointer;
}

Integer integer_of(const ArgumentData& argument) {
  return argument.kind == Kind::signed_integer
             ? Integer{static_cast<std::int64_t>(argument.words[0])}
             : Integer{argument.words[0]};
}

std::string describe(const ArgumentData& argument) {
  if (argument.kind == Kind::null) return "nullptr";
  if (argument.kind == Kind::tensor_map) return "a tensor map";
  if (argument.kind == Kind::pointer) return cat("a pointer to ", argument.type->name());
  return cat(is_by_value(argument) ? "" : "a buffer of ", argument.type->name());
}

bool is_often_untyped(std::string_view element) {
  return element == "i8" || element == "u8" || element.ends_with("int2") ||
         element.ends_with("int4");
}

std::string layout(const Type& type) {
  return cat(type.size(), " bytes aligned to ", type.align());
}

}  // namespace

[[gnu::always_inline]] inline bool Call::has_kernels_type(int index, const Slot& slot,
                                                          const Type* given) {
  // The addresses are nearly always equal, which saves reading the types.
  if (given == slot.type || given == std::atomic_ref(slot.agreed).load(std::memory_order_relaxed))
      [[likely]]
    return true;
  if (*given != *slot.type) return false;
  check_host_struct(index, *given);
  return true;
}

[[gnu::always_inline]] inline void Call::check_integer(int index, const Slot& slot,
                                                       const ArgumentData& argument) {
  if (!is_integer(argument)) [[unlikely]]
    return refuse_kind(index, argument);
  const Integer value = cells_[index] = integer_of(argument);
  if (value >= slot.lowest && value <= slot.highest) [[likely]]
    return;
  refuse(ErrorCode::scalar_range, index, [&slot, &argument] {
    return cat(integer_text(integer_of(argument)), " does not fit ", slot.type->name(),
               slot.width < 8 * slot.type->size() ? cat(" : ", slot.width) : "", ", which holds ",
               slot.lowest, " to ", slot.highest);
  });
}

[[gnu::always_inline]] inline void Call::check_owner(int index, const ArgumentData& argument) {
  if (stream_ == nullptr) return;
  if (argument.context == nullptr && argument.words[0] != 0) [[unlikely]] {
    return refuse(ErrorCode::host_pointer, index,
                  [] { return "it only describes a buffer; a launch needs a real one"; });
  }
  if (!may_use(*stream_, argument.context, argument.allocation)) [[unlikely]] {
    const Fault fault = why_not_use(*stream_, argument.context, argument.allocation);
    add_fault(fault.code, index, fault.message);
  }
}

[[gnu::always_inline]] inline void Call::check_pointer(int index, const Slot& slot,
                                                       const ArgumentData& argument) {
  const bool is_buffer = argument.kind == Kind::buffer;
  if (!is_buffer && argument.kind != Kind::pointer) [[unlikely]] {
    if (argument.kind != Kind::null) return refuse_kind(index, argument);
    if (!slot.nullable) refuse(ErrorCode::null_pointer, index, [] { return null_is_refused; });
    return;
  }
  // With an extent, an empty buffer is judged by that.
  if (argument.words[0] == 0 && argument.context == nullptr && !slot.nullable && !slot.extent)
      [[unlikely]] {
    refuse(ErrorCode::null_pointer, index, [is_buffer] {
      return cat(is_buffer ? "the buffer was never given memory, so " : "", null_is_refused);
    });
  }
  if (!has_kernels_type(index, slot, argument.type)) [[unlikely]]
    check_other_element(index, argument);
  if (argument.is_const && slot.writable) [[unlikely]] {
    refuse(ErrorCode::const_buffer, index, [is_buffer] {
      return cat("the kernel may write to it, but ",
                 is_buffer ? "the buffer is const" : "the pointer is to const");
    });
  }
  if ((argument.words[0] & (slot.align - 1)) != 0) [[unlikely]] {
    check_alignment(index, argument.words[0], slot.align);
  }
  if (is_buffer) check_owner(index, argument);
}

[[gnu::always_inline]] inline void Call::check_size_rules(int index, const Slot& slot,
                                                          const ArgumentData& argument) {
  const std::uint64_t address = argument.words[0];
  if (address == 0 && slot.nullable) [[unlikely]]
    return;
  Integer value = 0;
  if (slot.alignment && evaluate(slot.alignment, value, index)) {
    check_alignment(index, address, value);
  }
  if (argument.kind == Kind::pointer) return check_allocation(index, slot, argument);
  if (!slot.extent || !evaluate(slot.extent, value, index)) return;

  const Integer held = slot.takes_any_element
                           ? argument.words[1] * argument.type->size() / slot.element_size
                           : argument.words[1];
  if (slot.extent_is_exact ? held == value : value >= 0 && held >= value) [[likely]]
    return;
  refuse_extent(index, value, held, slot.extent_is_exact, "the buffer holds ");
}

[[gnu::always_inline]] inline void Call::check_argument(int index, const Slot& slot,
                                                        const ArgumentData& argument) {
  pointers_[index] = bytes_of(argument);
  if (argument.unchecked || slot.kind == ParamKind::opaque) [[unlikely]] {
    check_size_only(index, argument);
  } else if (slot.kind == ParamKind::pointer) {
    check_pointer(index, slot, argument);
  } else if (slot.kind <= ParamKind::unsigned_integer) {
    check_integer(index, slot, argument);
  } else if (!is_by_value(argument) || !has_kernels_type(index, slot, argument.type)) {
    slot.kind == ParamKind::floating ? convert_floating(index, argument)
                                     : check_other_value(index, argument);
  }
}

/// A wrong block is refused with the geometry, and what depends on it gets no fault of its own.
[[gnu::always_inline]] inline void Call::set_launch_facts(const LaunchOptions* options,
                                                          const LaunchLimits& limits) {
  Integer* block = &cells_[signature_.program.cell_of(artifacts::LaunchFact::block_x)];
  cells_[signature_.program.cell_of(artifacts::LaunchFact::sm_count)] =
      limits.device.multiprocessors;
  for (int axis = 0; axis < signature_.block_axes_read; ++axis) {
    std::int64_t size = signature_.default_block[axis];
    if (!limits.bounds.block.empty()) [[unlikely]] {
      size = limits.bounds.block[axis];
    } else if (options != nullptr && options->block.x.is_set()) {
      const Size& given = along(options->block, axis);
      size = !given.is_set() ? 1 : (given.value() > 0 ? given.value() : -1);
    }
    block[axis] = size >= 0 ? size : artifacts::no_value::bad_input;
  }
}

[[gnu::noinline]] void Call::read_named_grid(const LaunchOptions* options) {
  Integer* grid = &cells_[signature_.program.cell_of(artifacts::LaunchFact::grid_x)];
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::string& name = signature_.contract.grid_names.at(axis);
    const Size given = options != nullptr ? along(options->grid, axis) : Size();
    grid[axis] = given.is_set() ? given.value() : artifacts::no_value::bad_input;
    if (name.empty() || given.is_set()) continue;
    refuse(ErrorCode::missing_geometry, -1, [&name, axis] {
      return cat(name, " is no parameter, and no array's shape tells it; pass the grid, whose ",
                 "xyz"[axis], " it is");
    });
  }
}

/// The common case, in few instructions. What it does not pass gets the whole check.
[[gnu::always_inline]] inline bool Call::is_plainly_right(const Slot& slot, std::uint64_t address) {
  if (address == 0) return slot.nullable;
  if (stream_ == nullptr || slot.alignment || (address & (slot.align - 1)) != 0) return false;
  const Integer needed = slot.extent ? cells_[slot.extent.cell] : 1;
  std::uint64_t bytes = 0;
  return needed >> 64 == 0 &&
         !__builtin_mul_overflow(static_cast<std::uint64_t>(needed), slot.element_size, &bytes) &&
         bytes <= Pointee::recent_room_at(*Access::context(*stream_), address);
}

[[gnu::noinline]] void Call::read_unusual_member(int index) {
  const Slot& slot = signature_.slots[index];
  const std::size_t member = index - signature_.parameter_count;
  if (!inputs_.members.empty() && inputs_.members[member]) {
    check_argument(index, slot, Access::data(*inputs_.members[member]));
  } else if (has_wrong_struct(slot)) {
    cells_[index] = artifacts::no_value::bad_input;
  } else {
    cells_[index] =
        artifacts::read_integer(static_cast<const char*>(pointers_[slot.param]) + slot.offset,
                                slot.first_bit, slot.width, slot.kind == ParamKind::signed_integer);
  }
}

[[gnu::always_inline]] inline void Call::read_members() {
  const bool is_usual = inputs_.members.empty() && !is_refused() && inputs_.misfit == nullptr;
  const Slot* const slots = signature_.slots.data();
  const auto end = static_cast<int>(signature_.slots.size());
  for (int i = static_cast<int>(signature_.parameter_count); i < end; ++i) {
    const Slot& slot = slots[i];
    if (!is_usual || slot.first_bit != 0 || (slot.width != 32 && slot.width != 64)) [[unlikely]] {
      read_unusual_member(i);
      continue;
    }
    const char* bytes = static_cast<const char*>(pointers_[slot.param]) + slot.offset;
    const bool is_signed = slot.kind == ParamKind::signed_integer;
    cells_[i] = slot.width == 64 ? artifacts::read_integer(bytes, 0, 64, is_signed)
                                 : artifacts::read_integer(bytes, 0, 32, is_signed);
  }
}

ArgumentData Call::argument_of(int index) {
  const auto member = static_cast<std::ptrdiff_t>(index - signature_.parameter_count);
  if (member < 0) return Access::data(inputs_.args[index]);
  if (!inputs_.members.empty() && inputs_.members[member])
    return Access::data(*inputs_.members[member]);
  const Slot& slot = signature_.slots[index];
  return {.kind = Kind::pointer,
          .unchecked = !artifacts::has_value(cells_[index]) ||
                       Access::data(inputs_.args[slot.param]).unchecked,
          .type = slot.type,
          .words = {static_cast<std::uint64_t>(cells_[index])}};
}

[[gnu::noinline]] void Call::check_member_pointer(int index) {
  const Slot& slot = signature_.slots[index];
  const ArgumentData argument = argument_of(index);
  if (argument.unchecked || !is_memory(argument)) return;
  if (inputs_.members.empty() || !inputs_.members[index - signature_.parameter_count])
    check_pointer(index, slot, argument);
  check_size_rules(index, slot, argument);
}

Call::Call(const SignatureState& signature, const Inputs& inputs, const StreamView* stream,
           const LaunchOptions* options, const LaunchLimits& limits)
    : signature_(signature),
      inputs_(inputs),
      stream_(stream),
      pointers_(signature.slots.size()),
      cells_(signature.program.cell_count()) {
  const std::span<const Argument> args = inputs.args;
  if (args.size() != signature.parameter_count) [[unlikely]] {
    // Which argument is missing cannot be known, so further faults would be guesses.
    refuse(ErrorCode::argument_count, -1, [&signature, count = args.size()] {
      return cat("the kernel takes ", artifacts::counted(signature.parameter_count, "argument"),
                 ", but the call has ", count);
    });
    throw_faults();
  }
  const int count = static_cast<int>(args.size());
  const Slot* const slots = signature.slots.data();
  const bool has_members = signature.slots.size() > args.size();
  for (int i = 0; i < count; ++i) check_argument(i, slots[i], Access::data(args[i]));
  if (has_members) read_members();
  set_launch_facts(options, limits);
  if (signature.has_grid_names) [[unlikely]]
    read_named_grid(options);
  signature.program.run(cells_.data());

  for (int i = 0; i < count; ++i) {
    const ArgumentData& argument = Access::data(args[i]);
    if (is_memory(argument) && !argument.unchecked) check_size_rules(i, slots[i], argument);
  }
  for (int i = count, end = static_cast<int>(signature.slots.size()); i < end; ++i) {
    if (slots[i].kind != ParamKind::pointer) continue;
    if (!inputs.members.empty() ||
        !is_plainly_right(slots[i], static_cast<std::uint64_t>(cells_[i])))
      check_member_pointer(i);
  }
  if (signature.has_disjoint_sets) check_disjoint_sets();
  for (const Formula requirement : signature.requirements) {
    Integer holds = 0;
    if (evaluate(requirement, holds) && holds == 0) [[unlikely]] {
      refuse(ErrorCode::requirement, -1, [this, requirement] {
        const artifacts::Expression& source = *signature_.sources[requirement.source];
        return cat("requires(", source.text, ") does not hold", values_in(source));
      });
    }
  }
}

/// Its other members' faults do not count.
bool Call::has_wrong_struct(const Slot& member) const {
  if (inputs_.misfit != nullptr && inputs_.misfit->in_types) return true;
  return has_fault(member.param);
}

void Call::check_host_struct(int index, const Type& given) {
  const std::vector<std::string> differences = differences_from_kernels(
      given, signature_.field_of(index).item.definition, signature_.info.definitions);
  for (const std::string& difference : differences)
    add_fault(ErrorCode::struct_mismatch, index, difference);
  if (differences.empty())
    std::atomic_ref(signature_.slots[index].agreed).store(&given, std::memory_order_relaxed);
}

void Call::convert_floating(int index, const ArgumentData& argument) {
  const NumberType& wanted = *signature_.slots[index].number;
  const NumberType* given = argument.kind == Kind::value ? NumberType::of(*argument.type) : nullptr;
  if (given == nullptr && !is_integer(argument)) return refuse_kind(index, argument);

  const double value =
      given != nullptr ? given->decode(argument.words) : static_cast<double>(integer_of(argument));
  pointers_[index] = &cells_[index];
  wanted.encode(value, pointers_[index]);
  const bool in_range = !std::isfinite(value) || std::fabs(value) < wanted.overflow;
  if (in_range && (given != nullptr ||
                   static_cast<Integer>(wanted.decode(pointers_[index])) == integer_of(argument))) {
    return;
  }
  refuse(ErrorCode::scalar_range, index, [&] {
    return cat(
        given != nullptr ? number_text(*given, argument.words) : integer_text(integer_of(argument)),
        in_range ? " has no exact value in " : " is beyond the range of ", wanted.type.name());
  });
}

void Call::check_other_value(int index, const ArgumentData& argument) {
  const Type& wanted = *signature_.slots[index].type;
  // Its alignment differs between toolkits.
  if (argument.kind == Kind::tensor_map && wanted.name() == argument.type->name() &&
      wanted.size() == argument.type->size()) {
    return check_owner(index, argument);
  }
  const bool is_function = wanted.name().find("(*)(") != std::string_view::npos;
  if (argument.kind == Kind::null && is_function && wanted.name().ends_with(')')) return;
  if (!is_by_value(argument) || NumberType::of(*argument.type) != nullptr) {
    return refuse_kind(index, argument);
  }
  const Type& given = *argument.type;
  refuse(ErrorCode::struct_mismatch, index, [&] {
    if (given.name() != wanted.name()) {
      return cat("the kernel takes ", wanted.name(), ", but the argument is ", given.name());
    }
    return cat("the kernel's ", wanted.name(), " is ", layout(wanted), ", but this program's is ",
               layout(given), "; build both from the same definition");
  });
}

void Call::check_other_element(int index, const ArgumentData& argument) {
  const Slot& slot = signature_.slots[index];
  const Type& given = *argument.type;
  const Type& wanted = *slot.type;
  const bool same_name = given.name() == wanted.name();
  if (slot.takes_any_element || (slot.also != nullptr && given == *slot.also) ||
      (same_name && (wanted.size() == 0 || given.size() == 0))) {
    return;
  }
  refuse(same_name ? ErrorCode::struct_mismatch : ErrorCode::element_type, index, [&] {
    if (!same_name) {
      return cat(
          "the kernel takes ", wanted.name(), " elements, but ",
          argument.kind == Kind::pointer ? "the pointer is to " : "the buffer holds ", given.name(),
          is_often_untyped(wanted.name()) ? "; if it takes any bytes, say untyped() in the contract"
                                          : "");
    }
    return cat("the kernel's ", wanted.name(), " is ", layout(wanted), ", but the buffer's is ",
               layout(given), "; build both from the same definition");
  });
}

void Call::check_size_only(int index, const ArgumentData& argument) {
  if (argument.kind == Kind::moved_from) return refuse_kind(index, argument);
  const std::size_t wanted = signature_.slots[index].kind == ParamKind::pointer
                                 ? sizeof(void*)
                                 : signature_.slots[index].type->size();
  const bool is_map = argument.kind == Kind::tensor_map;
  const std::size_t given = is_by_value(argument) || is_map ? argument.type->size() : sizeof(void*);
  if (given != wanted) {
    return refuse(ErrorCode::argument_type, index, [&] {
      return cat("the kernel takes ", wanted, " bytes, but ", describe(argument), " is passed as ",
                 given);
    });
  }
  const NumberType* number = signature_.slots[index].number;
  cells_[index] =
      number != nullptr && number->is_integer() ? number->read_integer(argument.words) : 0;
  if ((argument.kind == Kind::buffer || is_map) && !argument.unchecked)
    check_owner(index, argument);
}

/// A plain pointer has no length, so its extent need only fit the allocation that it is in.
void Call::check_allocation(int index, const Slot& slot, const ArgumentData& argument) {
  Integer needed = 0;
  if (slot.kind != ParamKind::pointer) return;
  // A pointer to no elements may lie anywhere, as one past the end does.
  if (slot.extent && (!evaluate(slot.extent, needed, index) || needed == 0)) return;
  if (argument.words[0] == 0 && !slot.extent) return;  // refused already
  if (argument.words[0] == 0 && needed > 0) {
    return refuse(ErrorCode::null_pointer, index, [] { return null_is_refused; });
  }
  if (needed < 0) return refuse_extent(index, needed, 0, false, "");
  if (stream_ == nullptr) return;
  const std::size_t size = slot.takes_any_element
                               ? slot.element_size
                               : std::max(slot.type->size(), argument.type->size());
  const Pointee pointee = Pointee::at(argument.words[0], static_cast<std::uint64_t>(needed),
                                      std::max<std::size_t>(size, 1), *stream_);
  if (const auto fault = why_unreachable(pointee, *stream_)) [[unlikely]] {
    return add_fault(fault->code, index, fault->message);
  }
  if (needed * size > pointee.room) [[unlikely]] {
    refuse_extent(index, needed, pointee.room / size, false, "its allocation ends after ");
  }
}

void Call::check_alignment(int index, std::uint64_t address, Integer alignment) {
  const auto bytes = static_cast<std::uint64_t>(alignment);
  if (alignment > 0 && ((bytes & (bytes - 1)) == 0 ? address & (bytes - 1) : address % bytes) == 0)
    return;
  if (has_fault(index, ErrorCode::misaligned)) return;
  refuse(ErrorCode::misaligned, index, [&] {
    if (alignment <= 0) return cat("its alignment is not positive: ", integer_text(alignment));
    return cat("needs an alignment of ", bytes, " bytes, but the buffer starts ", address % bytes,
               " bytes past one");
  });
}

void Call::refuse_kind(int index, const ArgumentData& argument) {
  if (is_only_noted(ErrorCode::argument_type, index)) return;
  if (argument.kind == Kind::moved_from) {
    return add_fault(ErrorCode::moved_from, index, "the buffer was moved from");
  }
  const artifacts::Param param = signature_.field_of(index).item;
  const bool drops_fraction = param.is_integer() && argument.kind == Kind::value &&
                              NumberType::of(*argument.type) != nullptr;
  add_fault(ErrorCode::argument_type, index,
            cat("the kernel takes ", param.type, ", but the argument is ", describe(argument),
                drops_fraction ? ", and floating point never converts to an integer" : ""));
}

}  // namespace kbuild::detail
