#pragma once

// A framework's array, as an argument for a pointer.

#include <nanobind/nanobind.h>

#include <string>

#include "call/arguments.hpp"
#include "call/streams.hpp"
#include "dtypes.hpp"
#include "torch.hpp"

namespace kbuild::python {

namespace nb = nanobind;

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

inline bool is_on_host(const DLTensor& tensor) {
  return tensor.device.device_type != kDLCUDA && tensor.device.device_type != kDLCUDAManaged;
}

/// Without a context it only describes a buffer. Throws a `Refusal`.
Argument buffer_of(const DLTensor& tensor, const detail::Slot& slot,
                   const detail::Context* context);

}  // namespace kbuild::python
