#include "family.hpp"

#include <map>

namespace kbuild::python {

FamilyCallable::FamilyCallable(const Family& family, nb::list kernels, nb::dict axes,
                               nb::dict labels)
    : family_(family),
      kernels_(std::move(kernels)),
      axes_(std::move(axes)),
      labels_(std::move(labels)) {
  std::map<std::uint64_t, std::size_t> firsts;
  for (std::size_t i = 0; i < family_.variants().size(); ++i) {
    callables_.push_back(&nb::cast<const Callable&>(kernels_[i]));
    const auto [first, is_new] =
        firsts.emplace(signature_hash(callable(i).signature.info.params), i);
    if (is_new) forms_.push_back(i);
    form_of_.push_back(first->second);
    for (const detail::Slot& slot : callable(i).signature.slots)
      has_one_reading_ = has_one_reading_ &&
                         (slot.takes_any_element || detail::NumberType::of(*slot.type) != nullptr);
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
    const nb::object dtype =
        PyLong_Check(value.ptr()) != 0 ? nb::none() : frameworks().attr("name_of_dtype")(value);
    if (dtype.is_none()) {
      named.emplace_back(name, size_of(value));
      continue;
    }
    // One that the axis lacks is refused with the choice.
    PyObject* const label = PyDict_GetItem(nb::object(labels_[axis]).ptr(), dtype.ptr());
    named.emplace_back(name, label != nullptr ? nb::borrow<nb::str>(label).c_str() : "that dtype");
  }
}

std::optional<std::size_t> FamilyCallable::try_form(std::size_t form, nb::handle args,
                                                    nb::handle kwargs, bool launches,
                                                    std::span<const NamedValue> named,
                                                    std::optional<PythonCall>& reading) const {
  try {
    reading.emplace(callable(form), args, kwargs, launches);
  } catch (const Error&) {
    return std::nullopt;  // if no form can read the values, the first says why later
  }
  const auto request = reading->request(named);
  return request ? detail::try_choose(family_, *request) : std::nullopt;
}

std::size_t FamilyCallable::call(nb::handle args, nb::handle kwargs, bool launches) const {
  std::array<std::byte, 16 * sizeof(NamedValue)> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  std::pmr::vector<NamedValue> named(&memory);
  read_named(kwargs, named);
  std::optional<PythonCall> reading;
  std::optional<std::size_t> chosen;
  std::size_t last_form = 0;
  for (const std::size_t form : forms_) {
    const auto variant = try_form(last_form = form, args, kwargs, launches, named, reading);
    if (chosen && variant) detail::require_one_selection(family_, *chosen, *variant);
    if (!chosen) chosen = variant;
    if (chosen && has_one_reading_) break;
  }
  if (!chosen) {
    const auto request = reading.emplace(callable(0), args, kwargs, launches).request(named);
    if (!request) reading->check();
    detail::fail_choice(family_, request.value());
  }
  if (!launches) return *chosen;
  if (form_of_[*chosen] != last_form || !reading || reading->depends_on_variant())
    reading.emplace(callable(*chosen), args, kwargs, true);
  reading->launch(callable(*chosen));
  return *chosen;
}

}  // namespace kbuild::python
