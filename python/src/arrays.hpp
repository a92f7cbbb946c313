#pragma once

// A framework's array, as an argument for a pointer.

#include <nanobind/nanobind.h>

#include <string>

#include "check/signature_state.hpp"
#include "dlpack.hpp"
#include "kbuild/error.hpp"

namespace kbuild::python {

namespace nb = nanobind;

/// Why a Python value cannot be an argument. The call adds which argument that is.
struct Refusal {
  ErrorCode code;
  std::string reason;
};

/// How to read the instances of one Python type.
struct ArrayType {
  /// The GIL guards the table of these.
  static const ArrayType& of(nb::handle object);

  /// Refuses a PyTorch view that is negated or conjugated only on paper, which DLPack does not
  /// show.
  void require_real_values(nb::handle array, const dlpack::Tensor& tensor) const;

  PyTypeObject* type = nullptr;
  bool is_array = false;
  const dlpack::Exchange* exchange = nullptr;  ///< the quick way, where the type has it
  nb::handle is_neg, is_conj;
};

/// The kbuild._arrays module, which knows each framework's ways.
nb::handle frameworks();

/// What a `__dlpack__` capsule holds. It lasts as long as the capsule.
const dlpack::Tensor& tensor_in(nb::handle capsule, bool& is_read_only);

const detail::Context& context_of_device(int ordinal);
/// After a reset, so that the next call finds the new ones.
void forget_contexts();

/// With `is_real`, it must be on a GPU. Throws a `Refusal`.
Argument buffer_of(const dlpack::Tensor& tensor, const detail::Slot& slot, bool is_real);

}  // namespace kbuild::python
