#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "access.hpp"
#include "check/signature_state.hpp"

namespace kbuild::detail {

using artifacts::Integer;

/// Room for `size` items: on the stack, unless a kernel has unusually many parameters.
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
  std::array<T, 64> near_;
  std::unique_ptr<T[]> far_;
  T* data_;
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
  bool evaluate(const artifacts::Expression& expression, Integer& value, int argument = -1) {
    if (!faults_.empty() && !has_inputs(expression)) [[unlikely]]
      return false;
    artifacts::Arithmetic status = artifacts::Arithmetic::ok;
    value = expression.evaluate(values_.data(), status);
    if (status == artifacts::Arithmetic::ok) [[likely]]
      return true;
    refuse_arithmetic(expression, status, argument);
    return false;
  }

  template <class Message>
  [[gnu::cold, gnu::noinline]] void refuse(ErrorCode code, int argument, Message message) {
    add_fault(code, argument, message());
  }

  void throw_if_refused() {
    if (!faults_.empty()) [[unlikely]]
      throw_faults();
  }

 private:
  void check_integer(int index, const ArgumentData& argument);
  void check_floating(int index, const ArgumentData& argument);
  void check_value(int index, const ArgumentData& argument);
  void check_pointer(int index, const ArgumentData& argument);
  void check_size_only(int index, const ArgumentData& argument);
  void check_element(int index, const ArgumentData& argument);
  void check_owner(int index, const ArgumentData& argument);
  void check_rule(int index, const ArgumentData& argument);
  void check_alignment(int index, std::uint64_t address, Integer alignment);
  void refuse_kind(int index, const ArgumentData& argument);
  void refuse_arithmetic(const artifacts::Expression& expression, artifacts::Arithmetic status,
                         int argument);
  void add_fault(ErrorCode code, int argument, const std::string& message);
  bool has_fault(int index, ErrorCode code) const;
  bool has_inputs(const artifacts::Expression& expression) const;
  std::string inputs(const artifacts::Expression& expression);
  [[noreturn]] void throw_faults();

  const SignatureState& signature_;
  const StreamView* stream_;
  Scratch<void*> pointers_;
  Scratch<Integer> values_;  // integers' values, and room for converted floating point
  std::vector<Fault> faults_;
};

}  // namespace kbuild::detail
