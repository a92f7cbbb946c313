// kbuild._native. The package's Python files make its public face.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "artifacts/canonical.hpp"
#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "call/place.hpp"
#include "describe.hpp"
#include "family.hpp"
#include "shortcuts.hpp"
#include "xla.hpp"

namespace kbuild::python {
namespace {

/// Paths in messages need not be UTF-8.
nb::object text_of(const std::string& bytes) {
  return nb::steal(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

std::string bytes_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void set_error(const Error& error) {
  nb::list faults;
  for (const Fault& fault : error.faults())
    faults.append(nb::make_tuple(to_string(fault.code), fault.argument, text_of(fault.message)));
  const nb::object type = nb::module_::import_("kbuild._errors").attr("Error");
  PyErr_SetObject(type.ptr(), type(text_of(error.what()), to_string(error.code()), faults).ptr());
}

void launch(const Callable& kernel, PyObject* args, PyObject* kwargs) {
  refuse_while_tracing(kernel.signature.info.name);
  PythonCall(kernel, args, kwargs, true).launch(kernel);
}
void launch(const FamilyCallable& family, PyObject* args, PyObject* kwargs) {
  refuse_while_tracing(family.family().name());
  family.call(args, kwargs, true);
}

/// The type's own slot, as nanobind's dispatch for *args and **kwargs copies both.
template <class Self>
PyObject* call_slot(PyObject* self, PyObject* args, PyObject* kwargs) noexcept try {
  try {
    if (!nb::inst_ready(self)) throw nb::type_error("a kernel comes from kbuild.load_kernel");
    launch(*nb::inst_ptr<Self>(self), args, kwargs);
    return nb::none().release().ptr();
  } catch (const Error& error) {
    set_error(error);
  }
  return nullptr;
} catch (nb::python_error& error) {
  error.restore();
  return nullptr;
} catch (const std::bad_alloc&) {
  return PyErr_NoMemory();
} catch (const std::exception& error) {
  PyErr_SetString(PyExc_TypeError, error.what());
  return nullptr;
}

nb::object sizes_of(const Dim3& sizes) {
  if (!sizes.x.is_set()) return nb::none();
  return nb::make_tuple(sizes.x.value(), sizes.y.value(), sizes.z.value());
}

nb::list parameters_of(const Loaded& loaded) {
  constexpr std::array kinds{"bool", "int", "int", "float", "pointer", "enum", "struct", "struct"};
  const detail::SignatureState& state = detail::state_of(loaded.signature);
  nb::list parameters;
  for (std::size_t i = 0; i < state.parameter_count; ++i) {
    const artifacts::Field field = state.field_of(i);
    parameters.append(nb::make_tuple(
        field.path(), field.item.type, kinds.at(static_cast<std::size_t>(field.item.kind)),
        state.slots[i].writable, field.is_pointer() && state.slots[i].nullable));
  }
  return parameters;
}

/// The template's own name and its arguments; `None` for a kernel that is no instance.
nb::object instance_of(const artifacts::KernelInfo& kernel) {
  using artifacts::Term;
  const artifacts::TermPtr entity = artifacts::parse_mangled_symbol(kernel.entries[0].symbol);
  if (!entity || entity->parts[0]->kind != Term::Kind::instance) return nb::none();
  const std::span<const artifacts::TermPtr> parts = entity->parts[0]->parts;
  nb::list arguments;
  for (const artifacts::TermPtr& part : parts.subspan(1)) {
    for (const artifacts::TermPtr& one :
         part->kind == Term::Kind::pack ? part->parts : std::vector{part})
      arguments.append(text_of(artifacts::canonical_spelling(canonical(*one))));
  }
  return nb::make_tuple(text_of(parts[0]->text), nb::tuple(arguments));
}

StreamView stream_of(int device, std::uintptr_t handle) {
  return handle == 0 ? StreamView::null_stream(Device(device))
                     : reinterpret_cast<CUstream_st*>(handle);
}

/// A variant's values along the `select` axes, each by its label and as the family spells it.
nb::tuple selection_of(const Loaded& loaded) {
  nb::list labels;
  const auto& variant = detail::Access::state(loaded.signature)->info.variant;
  for (const artifacts::AxisValue& value :
       variant ? variant->values : std::vector<artifacts::AxisValue>()) {
    if (!value.is_tuned) labels.append(nb::make_tuple(value.label.name, value.spelling));
  }
  return nb::tuple(labels);
}

void bind_loading(nb::module_& module) {
  nb::class_<Loaded>(module, "Loaded")
      .def_prop_ro("name", [](const Loaded& loaded) { return loaded.signature.name(); })
      .def_prop_ro("contract", [](const Loaded& loaded) { return loaded.signature.contract(); })
      .def_prop_ro("declaration", [](const Loaded& loaded) { return loaded.signature.to_string(); })
      .def_prop_ro("parameters", parameters_of)
      .def_prop_ro("selection", selection_of)
      .def_prop_ro(
          "instance",
          [](const Loaded& loaded) { return instance_of(detail::state_of(loaded.signature).info); })
      .def_prop_ro("unit",
                   [](const Loaded& loaded) { return detail::unit_of(loaded.kernel).hash().hex(); })
      .def_prop_ro("artifact",
                   [](const Loaded& loaded) {
                     const std::string bytes = detail::artifact_of(loaded.kernel);
                     return nb::bytes(bytes.data(), bytes.size());
                   })
      .def("read",
           [](const Loaded& loaded, const std::string& name, std::size_t size, int device,
              std::uintptr_t stream) {
             std::vector<std::byte> bytes(size);
             loaded.kernel.read_variable(name, std::span(bytes), stream_of(device, stream));
             return nb::bytes(bytes.data(), size);
           })
      .def("write", [](const Loaded& loaded, const std::string& name, const nb::bytes& bytes,
                       int device, std::uintptr_t stream) {
        loaded.kernel.write_variable(name, std::span(bytes.c_str(), bytes.size()),
                                     stream_of(device, stream));
      });
  nb::class_<Loader>(module, "Loader")
      .def(nb::init<>())
      .def("load",
           [](Loader& loader, const nb::bytes& path) {
             const std::string name = bytes_of(path);
             const nb::gil_scoped_release unlocked;
             return Loaded::from(loader, name);
           })
      .def("load_family", [](Loader& loader, const nb::bytes& path) {
        return loader.load_family(bytes_of(path));
      });
  module.def("list_place", [](const nb::bytes& path, const std::string& package) {
    return detail::Place::open(bytes_of(path))->list(package);
  });
  module.def("read_place", [](const nb::bytes& path, const std::vector<std::string>& members) {
    const auto place = detail::Place::open(bytes_of(path));
    nb::dict contents;
    for (const std::string& member : members) {
      const std::string bytes = place->read(member).value_or("");
      contents[member.c_str()] = nb::bytes(bytes.data(), bytes.size());
    }
    return contents;
  });
  module.def("canonical_spelling",
             [](const std::string& name) { return artifacts::canonical_spelling(name); });
}

/// For each artifact: its file, the file that a kernel of its family's name would have, and its
/// `instance_of`.
nb::list survey(const nb::bytes& path, const std::string& package) {
  const auto place = detail::Place::open(bytes_of(path));
  nb::list found;
  for (const std::string& file : place->list(package)) {
    if (!file.ends_with(artifacts::artifact_extension)) continue;
    const std::string member = artifacts::cat(package, '/', file);
    try {
      const std::string bytes = place->read(member).value_or("");
      const artifacts::KernelInfo kernel =
          detail::open_artifact(*place, member, bytes).kernel.value();
      const auto family =
          kernel.variant ? artifacts::artifact_path(kernel.variant->family) : std::nullopt;
      found.append(nb::make_tuple(file, family.value_or(""), instance_of(kernel)));
    } catch (const Error&) {
      // Loading it says what is wrong; the other names are still of use.
      continue;
    }
  }
  return found;
}

void bind_families(nb::module_& module) {
  module.def("survey", survey);
  nb::class_<Family>(module, "LoadedFamily")
      .def_prop_ro("name", &Family::name)
      .def_prop_ro("variants",
                   [](const Family& family) {
                     std::vector<Loaded> variants;
                     for (const Kernel& kernel : family.variants())
                       variants.push_back({kernel.signature(), kernel});
                     return variants;
                   })
      .def_prop_ro("axes", [](const Family& family) {
        nb::dict axes;
        for (const std::vector<artifacts::AxisValue>& values : detail::axes_of(family)) {
          nb::list labels;
          for (const artifacts::AxisValue& value : values) labels.append(value.label.name);
          axes[values.front().axis.c_str()] = labels;
        }
        return axes;
      });
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot<FamilyCallable>)},
                                {0, nullptr}};
  nb::class_<FamilyCallable>(module, "FamilyCallable", nb::type_slots(slots))
      .def(nb::init<const Family&, nb::list, nb::dict, nb::dict>())
      .def("_choose", [](const FamilyCallable& family, const nb::tuple& args,
                         const nb::dict& kwargs) { return family.call(args, kwargs, false); });
}

void bind_calling(nb::module_& module) {
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot<Callable>)},
                                {0, nullptr}};
  nb::class_<Callable>(module, "Callable", nb::type_slots(slots))
      .def(nb::init<const Loaded&, nb::dict>())
      .def("_inputs", inputs_of)
      .def("_launch_rules", launch_rules_of)
      .def("_check", [](const Callable& callable, const nb::tuple& args, const nb::dict& kwargs) {
        const LaunchOptions launch = PythonCall(callable, args, kwargs, false).check();
        return nb::make_tuple(sizes_of(launch.grid), sizes_of(launch.block),
                              sizes_of(launch.cluster), launch.shared_bytes.value());
      });
  module.def("multiprocessors", [](int device) { return Device(device).limits().multiprocessors; });
  const nb::dict dtypes;
  for (const Dtype& dtype : Dtype::all())
    dtypes[std::string(dtype.name).c_str()] =
        nb::make_tuple(dtype.size(), std::string(dtype.type->name()));
  module.attr("dtypes") = dtypes;
  module.def("wrapped_by", [](const std::string& type) {
    const Dtype* dtype = wrapped_by(type);
    return std::string(dtype != nullptr ? dtype->name : "");
  });
  nb::class_<HeldTensorMap>(module, "TensorMap")
      .def("__init__", [](HeldTensorMap* self, nb::handle array,
                          const std::vector<std::vector<std::int64_t>>& lists,
                          const std::vector<int>& choices) {
        using Options = TensorMapOptions;
        const auto list = [&](std::size_t i) {
          return std::vector<Size>(lists.at(i).begin(), lists.at(i).end());
        };
        new (self) HeldTensorMap(
            array,
            {list(0), list(1), list(2), list(3), static_cast<Options::Format>(choices.at(0)),
             static_cast<Options::Interleave>(choices.at(1)),
             static_cast<Options::Swizzle>(choices.at(2)),
             static_cast<Options::L2Promotion>(choices.at(3)), choices.at(4) != 0,
             choices.at(5) != 0},
            choices.at(6) != 0);
      });
}

}  // namespace
}  // namespace kbuild::python

NB_MODULE(_native, module) {
  using namespace kbuild::python;
  // Frameworks hold kernels past the interpreter's end, which is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const kbuild::Error& error) {
      set_error(error);
    }
  });
  module.attr("version") = KBUILD_VERSION;
  bind_loading(module);
  bind_calling(module);
  bind_families(module);
  bind_shortcuts(module);
  bind_xla(module);
}
