#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "access.hpp"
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

/// Checks one call's arguments against a signature and gathers every fault. A right call allocates
/// nothing and takes no lock: messages are built only inside `refuse`.
class Call {
 public:
  /// Without a stream, the buffers' owners are not checked.
  Call(const SignatureState& signature, std::span<const Argument> args, const StreamView* stream);

  const SignatureState& signature() const { return signature_; }
  /// One pointer to each argument, as the driver takes them.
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
    add_fault(code, argument, message());
  }

  bool is_refused() const { return !faults_.empty(); }
  [[noreturn]] void throw_faults();
  void throw_if_refused() {
    if (is_refused()) [[unlikely]]
      throw_faults();
  }

 private:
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
  [[gnu::cold]] void add_fault(ErrorCode code, int argument, const std::string& message);
  bool has_fault(int index, ErrorCode code) const;
  std::string inputs(const artifacts::Expression& expression);

  const SignatureState& signature_;
  const StreamView* stream_;
  std::vector<Fault> faults_;
  Scratch<void*> pointers_;
  Scratch<Integer> cells_;  // the program's; a converted floating-point argument lies in its own
};

}  // namespace kbuild::detail
