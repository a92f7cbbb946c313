#include "torch.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>

namespace kbuild::python {
namespace {

constexpr const char* thread_keys = "_ZN3c104impl26raw_local_dispatch_key_setE";

/// A mangled name also fixes the parameters' types.
struct Functions {
  using Test = bool (*)(const void* tensor);
  using Number = std::int32_t (*)(const void* tensor, std::int64_t* out);

  bool find_all() {
    library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    const auto find = [&]<class Function>(Function& function, const char* symbol) {
      return (function = reinterpret_cast<Function>(dlsym(library, symbol))) != nullptr;
    };
    return library != nullptr && find(is_neg, "_ZN2at6native6is_negERKNS_6TensorE") &&
           find(is_conj, "_ZN2at6native7is_conjERKNS_6TensorE") &&
           find(is_inference, "_ZN2at6native12is_inferenceERKNS_6TensorE") &&
           find(requires_grad, "_ZNK3c1010TensorImpl13requires_gradEv") &&
           find(is_grad_enabled, "_ZN3c108GradMode10is_enabledEv") &&
           find(bump_version, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE") &&
           find(tracing_state, "_ZN5torch3jit6tracer15getTracingStateEv") &&
           find(has_function_mode, "_ZN2at4impl27torch_function_mode_enabledEv") &&
           dlsym(library, thread_keys) != nullptr &&
           find(storage_size, "aoti_torch_get_storage_size") &&
           find(storage_offset, "aoti_torch_get_storage_offset");
  }

  void* library;
  bool (*has_function_mode)();
  Test is_neg, is_conj, is_inference;
  bool (*requires_grad)(const void* implementation);
  bool (*is_grad_enabled)();
  void (*bump_version)(const void* tensor);
  const std::shared_ptr<void>& (*tracing_state)();
  Number storage_size, storage_offset;
} functions;

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

}  // namespace

nb::handle torch_ways() {
  // The GIL guards these. An import may release it, so none is made by a static's initializer.
  static nb::handle module;
  if (module) return module;
  static const nb::handle name = interned("torch");
  PyObject* const torch = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  if (torch != nullptr && torch != Py_None)
    module = nb::module_::import_("kbuild._torch").release();
  return module;
}

void refuse_while_tracing(const std::string& kernel) {
  const nb::handle ways = torch_ways();
  if (!ways) return;
  static const nb::handle is_jit_tracing = nb::getattr(ways, "is_jit_tracing").release();
  static const nb::handle fx_state = nb::getattr(ways, "fx_state").release();
  static const nb::handle fx_flag = interned("_is_fx_tracing_flag");
  if (PyDict_GetItem(fx_state.ptr(), fx_flag.ptr()) != Py_False ||
      (TorchTensor::has_functions() ? functions.tracing_state() != nullptr
                                    : is_jit_tracing().ptr() != Py_False))
    ways.attr("refuse_if_tracing")(kernel.c_str());
}

bool is_torch_plainly_eager() {
  static const nb::handle detours = nb::getattr(torch_ways(), "detours").release();
  static const nb::handle forward_state = nb::getattr(torch_ways(), "forward_state").release();
  static const nb::handle level = interned("_current_level");
  if (!TorchTensor::has_functions() || functions.has_function_mode() ||
      nb::cast<long>(forward_state[level]) >= 0)
    return false;
  // Each detour changes the thread's dispatch keys, so they are asked only when those have changed.
  using Keys = std::array<std::uint64_t, 2>;
  thread_local const auto* const keys =
      static_cast<const Keys*>(dlsym(functions.library, thread_keys));
  thread_local std::optional<Keys> plain_keys;
  if (plain_keys == *keys) return true;
  for (const nb::handle is_on : nb::borrow<nb::tuple>(detours)) {
    if (PyObject_IsTrue(is_on().ptr()) != 0) return false;
  }
  plain_keys = *keys;
  return true;
}

bool is_plain_tensor(nb::handle value) {
  static const nb::handle tensor = nb::getattr(torch_ways(), "Tensor").release();
  static const nb::handle parameter = nb::getattr(torch_ways(), "Parameter").release();
  return value.type().is(tensor) || value.type().is(parameter);
}

bool TorchTensor::has_functions() {
  static const bool are_found = functions.find_all();
  return are_found;
}

TorchTensor::TorchTensor(nb::handle tensor) {
  // Asking makes a Python integer each time, so the first tensor shows where all keep the pointer.
  static std::ptrdiff_t place = 0;
  void* const* const words = reinterpret_cast<void* const*>(tensor.ptr());
  if (place != 0) {
    implementation_ = words[place];
    return;
  }
  static const nb::handle name = interned("_cdata");
  implementation_ = PyLong_AsVoidPtr(nb::getattr(tensor, name).ptr());
  if (implementation_ == nullptr) throw nb::python_error();
  const auto bytes =
      nb::cast<std::size_t>(torch_ways().attr("Tensor").attr("__base__").attr("__basicsize__"));
  const std::span own(words, bytes / sizeof(void*));
  if (std::ranges::count(own, implementation_) == 1)
    place = std::ranges::find(own, implementation_) - own.begin();
}

bool TorchTensor::is_negated() const { return functions.is_neg(this); }
bool TorchTensor::is_conjugated() const { return functions.is_conj(this); }

std::int64_t TorchTensor::bytes_left(std::int64_t element_size) const {
  std::int64_t size = 0;
  std::int64_t offset = 0;
  functions.storage_size(this, &size);
  functions.storage_offset(this, &offset);
  return size - offset * element_size;
}

bool TorchTensor::needs_gradient() const {
  return functions.requires_grad(implementation_) && functions.is_grad_enabled();
}

void TorchTensor::bump_version() const {
  if (!functions.is_inference(this)) functions.bump_version(this);
}

}  // namespace kbuild::python
