#pragma once

// A framework's array, as an argument for a pointer.

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <string>

#include "call/arguments.hpp"
#include "call/streams.hpp"
#include "torch.hpp"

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

  PyTypeObject* type = nullptr;
  bool is_array = false;
  bool is_torch = false;
  const DLPackExchangeAPI* exchange = nullptr;  ///< the quick way, where the type has it
};

/// The kbuild._arrays module, which knows each framework's ways.
nb::handle frameworks();

/// An array as its `__dlpack__` gives it, ready on a stream. Throws a `Refusal`.
struct Exported {
  Exported(nb::handle array, nb::handle stream);

  nb::object capsule;
  DLTensor tensor;
  bool is_read_only;
};

/// Refuses a PyTorch tensor whose memory does not hold its values, which DLPack does not show.
void require_real_values(const TorchTensor& torch, const DLTensor& tensor);

/// The GIL guards it.
inline constinit detail::KnownContexts known_contexts;

/// With `is_real`, it must be on a GPU. Throws a `Refusal`.
Argument buffer_of(const DLTensor& tensor, const detail::Slot& slot, bool is_real);

}  // namespace kbuild::python
