#pragma once

// A struct from Python: a dict, a dataclass or a sequence, at any depth.

#include <memory>

#include "arrays.hpp"
#include "call/structs.hpp"

namespace kbuild::python {

/// A parameter or a member. One that is no input of the signature is made of further parts.
struct Part {
  artifacts::Field field;
  std::optional<std::size_t> input;
  bool may_be_left_out = false;

  // `Leaves::open` finds the rest when it is first needed. The GIL guards it.
  bool is_open = false;
  std::vector<Part> parts;                     ///< in the order of their offsets
  nb::object positions;                        ///< of the members among those, by name
  bool is_accessor = false;                    ///< its parts are a pointer, sizes and strides
  const detail::NumberType* number = nullptr;  ///< its one part holds the bits of such a number
};

/// Takes what `Leaves::walk` finds.
class MemberSink {
 public:
  /// A null value is an integer that was left out, as it is a dimension.
  virtual void take_member(std::size_t input, nb::handle value) = 0;
  virtual void take_accessor(const Part& accessor, nb::handle array) = 0;

 protected:
  ~MemberSink() = default;
};

/// A kernel's signature with every part of its structs as an input.
class Leaves {
 public:
  /// Null where no parameter has members.
  static std::unique_ptr<Leaves> of(const detail::SignatureState& signature);
  Leaves(const detail::SignatureState& own, std::span<const artifacts::Field> leaves);

  const detail::SignatureState& signature() const { return inputs_.signature(); }
  bool has_members(std::size_t param) const { return !parameters_[param].input; }
  Part& parameter(std::size_t param) { return parameters_[param]; }
  Part& open(Part& part) const;

  /// Visits each leaf that the value gives. Throws a `Refusal` if it has others, or lacks any.
  void walk(Part& part, nb::handle value, MemberSink& sink) const;

 private:
  void walk_by_name(Part& part, const nb::dict& items, MemberSink& sink) const;
  /// Whether it need not be given.
  bool leave_out(const Part& part, MemberSink& sink) const;

  detail::MemberInputs inputs_;
  std::vector<Part> parameters_;
};

}  // namespace kbuild::python
