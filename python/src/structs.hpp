#pragma once

// A struct from Python: a dict, a dataclass or a sequence, at any depth.

#include <functional>
#include <memory>

#include "arrays.hpp"
#include "call/structs.hpp"

namespace kbuild::python {

/// A kernel's signature with every part of its structs as an input.
class Leaves {
 public:
  /// Null where no parameter has members.
  static std::unique_ptr<const Leaves> of(const detail::SignatureState& signature);
  Leaves(const detail::SignatureState& own, std::span<const artifacts::Field> leaves);

  const detail::SignatureState& signature() const { return inputs_.signature(); }
  bool has_members(std::size_t param) const { return has_members_[param]; }

  using Visit = std::function<void(std::size_t input, nb::handle value)>;
  /// Visits each leaf that the value gives. Throws a `Refusal` if it has others, or lacks any.
  void walk(std::size_t param, nb::handle value, const Visit& visit) const;

 private:
  void walk(const artifacts::Field& field, nb::handle value, const Visit& visit) const;
  void walk_by_name(const artifacts::Field& field, const nb::dict& items, const Visit& visit) const;

  detail::MemberInputs inputs_;
  std::vector<bool> has_members_;
};

}  // namespace kbuild::python
