#pragma once

// What a launch must ask and tell PyTorch beyond DLPack. kbuild/_torch.py does all of it in Python,
// which would add a tenth to a call. So where PyTorch's own C++ functions are found by name, the
// common case calls those.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>

namespace kbuild::python {

namespace nb = nanobind;

/// The kbuild._torch module; null until the program has imported PyTorch.
nb::handle torch_ways();

/// Throws where PyTorch is tracing, since the trace would leave the launch out.
void refuse_while_tracing(const std::string& kernel);

/// Whether an operator would go straight to its kernel: no mode, transform, trace or autocast is
/// on. This and the next need `torch_ways`.
bool is_torch_plainly_eager();
/// A `Tensor` or a `Parameter`, and of no subclass.
bool is_plain_tensor(nb::handle value);

/// A borrowed `at::Tensor`, which is one pointer.
class TorchTensor {
 public:
  /// Whether the rest may be used.
  static bool has_functions();

  explicit TorchTensor(nb::handle tensor);

  bool is_negated() const;
  bool is_conjugated() const;
  /// From its first element to the end of its storage; negative where that has shrunk past it.
  std::int64_t bytes_left(std::int64_t element_size) const;
  /// It requires a gradient, and gradients are on.
  bool needs_gradient() const;
  void bump_version() const;

 private:
  void* implementation_;
};

}  // namespace kbuild::python
