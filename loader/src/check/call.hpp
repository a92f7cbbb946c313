#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "access.hpp"
#include "check/limits.hpp"
#include "check/signature_state.hpp"

namespace kbuild::detail {

using artifacts::Integer;

/// Room for `size` items: on the stack, unless a kernel or its contract is unusually large.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t size) {
    data_ = near_.data();
    if (size > near_.size()) [[unlikely]] {
      far_ = std::make_unique<T[]>(size);
      data_ = far_.get();
    }
  }
  T* data() { return data_; }
  T& operator[](std::size_t index) { return data_[index]; }

 private:
  T* data_;
  std::unique_ptr<T[]> far_;
  std::array<T, 128> near_;
};

/// What the driver copies for an argument.
inline void* bytes_of(const ArgumentData& argument) {
  if (argument.kind == ArgumentData::Kind::tensor_map ||
      (argument.kind == ArgumentData::Kind::value &&
       argument.type->size() > ArgumentData::inline_bytes)) {
    return reinterpret_cast<void*>(argument.words[0]);
  }
  return const_cast<std::uint64_t*>(argument.words);  // the driver only reads it
}

/// The kinds of fault that a call has with one variant of a family, and may not have with another.
struct Misfit {
  void note(ErrorCode code);

  bool in_types = false;
  bool in_requirements = false;
  bool in_placement = false;  ///< an alignment, or a limit of the device
};

struct Inputs {
  std::span<const Argument> args;
  /// Empty, or one for each of the contract's members. One that is not here is read from its
  /// struct.
  std::span<const std::optional<Argument>> members{};
  /// With this, faults are only noted there, and nothing is allocated.
  Misfit* misfit = nullptr;
};

/// Checks one call's arguments against a signature and gathers every fault. A right call allocates
/// nothing and takes no lock: messages are built only inside `refuse`.
class Call {
 public:
  /// Without a stream, the buffers' owners are not checked.
  Call(const SignatureState& signature, const Inputs& inputs, const StreamView* stream,
       const LaunchOptions* options, const LaunchLimits& limits);

  const SignatureState& signature() const { return signature_; }
  /// One pointer to each argument, as the driver takes them, and then to each member given apart.
  void** pointers() { return pointers_.data(); }

  /// False, with a fault recorded here or earlier, where the expression has no value.
  bool evaluate(Formula formula, Integer& value, int argument = -1) {
    value = cells_[formula.cell];
    if (artifacts::has_value(value)) [[likely]]
      return true;
    refuse_arithmetic(formula, argument);
    return false;
  }

  template <class Message>
  [[gnu::cold, gnu::noinline]] void refuse(ErrorCode code, int argument, Message message) {
    if (!is_only_noted(code, argument)) add_fault(code, argument, message());
  }

  /// Buffers that overlap although one is `__restrict__`, and the kernel may write one.
  std::vector<Fault> restricted_overlaps();

  bool is_refused() const { return !faults_.empty(); }
  [[noreturn]] void throw_faults();
  void throw_if_refused() {
    if (is_refused()) [[unlikely]]
      throw_faults();
  }

 private:
  /// The bytes that the kernel may touch through a pointer.
  struct Range {
    Integer begin = 0;
    Integer end = 0;
  };

  // An `index` is that of an input.
  void check_argument(int index, const Slot& slot, const ArgumentData& argument);
  void set_launch_facts(const LaunchOptions* options, const LaunchLimits& limits);
  void read_named_grid(const LaunchOptions* options);
  void read_members();
  void read_unusual_member(int index);
  [[gnu::cold]] bool has_wrong_struct(const Slot& member) const;
  bool is_plainly_right(const Slot& slot, std::uint64_t address);
  void check_member_pointer(int index);
  /// For a member that is not given apart, only if it is a pointer.
  ArgumentData argument_of(int index);
  bool has_kernels_type(int index, const Slot& slot, const Type* given);
  [[gnu::cold]] void check_host_struct(int index, const Type& given);
  void check_disjoint_sets();
  Range range_of(int index);
  bool overlap(int first, int second);

  void check_integer(int index, const Slot& slot, const ArgumentData& argument);
  void check_pointer(int index, const Slot& slot, const ArgumentData& argument);
  void check_owner(int index, const ArgumentData& argument);
  void check_size_rules(int index, const Slot& slot, const ArgumentData& argument);
  void check_allocation(int index, const Slot& slot, const ArgumentData& argument);
  void check_alignment(int index, std::uint64_t address, Integer alignment);
  // For arguments that do not have exactly the parameter's type.
  void convert_floating(int index, const ArgumentData& argument);
  void check_other_value(int index, const ArgumentData& argument);
  void check_other_element(int index, const ArgumentData& argument);
  void check_size_only(int index, const ArgumentData& argument);

  [[gnu::cold]] void refuse_extent(int index, Integer needed, Integer held, bool is_exact,
                                   const char* holder);
  [[gnu::cold]] void refuse_kind(int index, const ArgumentData& argument);
  [[gnu::cold]] void refuse_arithmetic(Formula formula, int argument);
  [[gnu::cold]] bool is_only_noted(ErrorCode code, int argument);
  [[gnu::cold]] void add_fault(ErrorCode code, int argument, const std::string& message);
  /// Without a `code`, any counts.
  bool has_fault(int index, std::optional<ErrorCode> code = std::nullopt) const;
  /// "argument 1 (job.q): ".
  std::string label(int index) const;
  std::string values_in(const artifacts::Expression& expression);

  const SignatureState& signature_;
  Inputs inputs_;
  const StreamView* stream_;
  std::vector<std::pair<int, Fault>> faults_;  // each with its input, or -1
  Scratch<void*> pointers_;
  Scratch<Integer> cells_;  // the program's; a converted floating-point argument lies in its own
};

}  // namespace kbuild::detail
