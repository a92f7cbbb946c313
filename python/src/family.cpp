#include "family.hpp"

#include <map>

namespace kbuild::python {

FamilyCallable::FamilyCallable(const Family& family, nb::list kernels, nb::dict axes)
    : family_(family),
      state_(*detail::Access::state(family_)),
      kernels_(std::move(kernels)),
      axes_(std::move(axes)) {
  std::map<std::uint64_t, std::size_t> firsts;
  for (std::size_t i = 0; i < state_.variants.size(); ++i) {
    callables_.push_back(&nb::cast<const Callable&>(kernels_[i]));
    const auto [first, is_new] =
        firsts.emplace(signature_hash(callable(i).signature.info.params), i);
    if (is_new) forms_.push_back(i);
    form_of_.push_back(first->second);
  }
}

void FamilyCallable::read_named(nb::handle kwargs, std::pmr::vector<NamedValue>& named) const {
  if (!kwargs) return;
  for (const auto [keyword, value] : nb::borrow<nb::dict>(kwargs)) {
    PyObject* const axis = PyDict_GetItem(axes_.ptr(), keyword.ptr());
    if (axis == nullptr || value.is_none()) continue;
    const char* name = nb::borrow<nb::str>(axis).c_str();
    if (nb::isinstance<nb::str>(value)) {
      named.emplace_back(name, nb::borrow<nb::str>(value).c_str());
      continue;
    }
    const Py_ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
    if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    named.emplace_back(name, number);
  }
}

std::size_t FamilyCallable::call(nb::handle args, nb::handle kwargs, bool launches) const {
  std::array<std::byte, 16 * sizeof(NamedValue)> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  std::pmr::vector<NamedValue> named(&memory);
  read_named(kwargs, named);
  for (const std::size_t form : forms_) {
    std::optional<PythonCall> reading;
    try {
      reading.emplace(callable(form), args, kwargs, launches);
    } catch (const Error&) {
      continue;  // if no form can read the values, the first says why below
    }
    const auto request = reading->request(named);
    const auto variant = request ? state_.try_choose(*request) : std::nullopt;
    if (!variant) continue;
    if (!launches) return *variant;
    // Each variant's contract has its own view of a struct.
    if (form_of_[*variant] != form || callable(form).leaves)
      reading.emplace(callable(*variant), args, kwargs, true);
    reading->launch(state_.variants[*variant]);
    return *variant;
  }
  PythonCall reading(callable(0), args, kwargs, launches);
  const auto request = reading.request(named);
  if (!request) reading.check();
  detail::fail_choice(state_, request.value());
}

}  // namespace kbuild::python
