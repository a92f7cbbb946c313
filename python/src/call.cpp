#include "call.hpp"

#include "artifacts/text.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;
using artifacts::ParamKind;

Argument integer_of(nb::handle value) {
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) return small;
  const unsigned long long large = PyLong_AsUnsignedLongLong(value.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw Refusal{ErrorCode::scalar_range, cat(nb::str(value).c_str(), " does not fit 64 bits")};
}

std::int64_t size_of(nb::handle value) {
  const Py_ssize_t size = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (size == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return size;
}

Dim3 sizes_of(nb::handle value) {
  if (!nb::isinstance<nb::sequence>(value)) return size_of(value);
  const std::size_t count = nb::len(value);
  if (count < 1 || count > 3)
    throw nb::type_error("a grid, a block or a cluster has one to three sizes");
  const auto along = [&](std::size_t axis) {
    return axis < count ? size_of(nb::object(value[axis])) : 1;
  };
  return {along(0), along(1), along(2)};
}

/// By its name, or by its value.
Argument enumerator_of(const detail::SignatureState& signature, std::size_t input,
                       nb::handle value) {
  const artifacts::Param item = signature.field_of(input).item;
  const nb::object name =
      nb::isinstance<nb::str>(value) ? nb::borrow(value) : nb::getattr(value, "name", nb::none());
  const Type& type = *signature.slots[input].type;
  if (item.definition && nb::isinstance<nb::str>(name)) {
    const std::vector<artifacts::Constant>& known =
        signature.info.definitions[*item.definition].enumerators;
    for (const artifacts::Constant& constant : known) {
      if (constant.name == nb::str(name).c_str()) return Argument::value(&constant.bits, type);
    }
    if (PyLong_Check(value.ptr()) == 0) {
      throw Refusal{ErrorCode::unknown_name,
                    cat(item.type, " has no value '", nb::str(name).c_str(), "'; it has ",
                        artifacts::join(known, ", ", [](const auto& one) { return one.name; }))};
    }
  }
  const std::int64_t number = size_of(value);
  const artifacts::Integer limit = artifacts::Integer{1}
                                   << 8 * std::min<std::size_t>(type.size(), 8);
  if (number >= limit || number < -limit / 2 || type.size() > sizeof number)
    throw Refusal{ErrorCode::scalar_range, cat(number, " does not fit ", item.type)};
  return Argument::value(&number, type);
}

}  // namespace

Loaded Loaded::from(Loader& loader, const std::string& name_or_path) {
  const Kernel kernel = detail::load_lazily(loader, name_or_path);
  return {kernel.signature(), kernel};
}

Callable::Callable(const Loaded& its_loaded, nb::dict its_keywords)
    : loaded(its_loaded),
      signature(detail::state_of(loaded.signature)),
      keywords(std::move(its_keywords)),
      leaves(Leaves::of(signature)) {}

template <class Work>
[[gnu::always_inline]] inline void PythonCall::blaming(std::size_t input, Work work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    refuse(input, refusal);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse(input, {ErrorCode::argument_type, nb::str(error.value()).c_str()});
  }
}

PythonCall::PythonCall(const Callable& callable, nb::handle args, nb::handle kwargs, bool is_real)
    : callable_(callable),
      signature_(callable.leaves ? callable.leaves->signature() : callable.signature),
      is_real_(is_real) {
  const std::size_t count = signature_.parameter_count;
  const auto positional = static_cast<std::size_t>(PyTuple_Size(args.ptr()));
  if (positional > count) {
    throw Error("cannot launch " + signature_.text(),
                {{ErrorCode::argument_count, -1,
                  cat("the kernel takes ", artifacts::counted(count, "argument"),
                      ", but the call has ", positional)}});
  }
  std::pmr::vector<PyObject*> values(count, &memory_);
  for (std::size_t i = 0; i < positional; ++i)
    values[i] = PyTuple_GetItem(args.ptr(), static_cast<Py_ssize_t>(i));
  if (kwargs) {
    for (const auto [name, value] : nb::borrow<nb::dict>(kwargs)) take_keyword(name, value, values);
  }
  args_.assign(count, nullptr);
  torch_arrays_.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    values[i] != nullptr ? take(i, values[i])
                         : refuse(i, {ErrorCode::argument_count, "it is missing"});
  }
  if (!extras_) return;
  read_slow_arrays();
  stop_at_faults();
}

void PythonCall::take_keyword(nb::handle name, nb::handle value, std::span<PyObject*> values) {
  PyObject* const known = PyDict_GetItem(callable_.keywords.ptr(), name.ptr());
  if (known == nullptr) {
    extras().faults.push_back(
        {ErrorCode::unknown_name, -1, cat("it has no parameter '", nb::str(name).c_str(), '\'')});
    return;
  }
  const long position = PyLong_AsLong(known);
  if (position < 0)
    return value.is_none() ? void() : set_option(static_cast<Option>(-1 - position), value);
  if (std::exchange(values[position], value.ptr()) != nullptr)
    refuse(position, {ErrorCode::argument_count, "it is given twice"});
}

void PythonCall::set_option(Option option, nb::handle value) {
  if (option == Option::axis) return;
  if (option == Option::stream) {
    named_stream_ = value;
    stream_ = reinterpret_cast<void*>(PyLong_Check(value.ptr()) != 0
                                          ? size_of(value)
                                          : size_of(frameworks().attr("handle_of")(value)));
    return;
  }
  LaunchOptions& options = options_ ? *options_ : options_.emplace();
  switch (option) {
    case Option::grid: options.grid = sizes_of(value); break;
    case Option::block: options.block = sizes_of(value); break;
    case Option::cluster: options.cluster = sizes_of(value); break;
    case Option::shared_bytes: options.shared_bytes = size_of(value); break;
    case Option::cooperative: options.cooperative = size_of(value) != 0; break;
    default: options.programmatic = size_of(value) != 0;
  }
}

void PythonCall::take(std::size_t input, nb::handle value) {
  blaming(input, [&] { set(input, convert(input, value)); });
}

[[gnu::always_inline]] inline Argument PythonCall::convert(std::size_t input, nb::handle value) {
  const detail::Slot& slot = signature_.slots[input];
  if (slot.kind <= ParamKind::floating) {
    if (PyLong_CheckExact(value.ptr())) return integer_of(value);
    if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  } else if (slot.kind == ParamKind::pointer) {
    if (const auto buffer = read_quickly(ArrayType::of(value), slot, value)) return *buffer;
  }
  return convert_rarely(input, value);
}

std::optional<Argument> PythonCall::read_quickly(const ArrayType& type, const detail::Slot& slot,
                                                 nb::handle array) {
  // The quick way has no flags. PyTorch has no read-only tensors, but others may.
  if (type.exchange == nullptr || (slot.writable && !type.is_torch)) return std::nullopt;
  DLTensor tensor;
  if (type.exchange->dltensor_from_py_object_no_sync(array.ptr(), &tensor) != 0)
    throw nb::python_error();
  if (tensor.device.device_type == kDLCUDAManaged) return std::nullopt;
  Argument buffer = buffer_of(tensor, slot, is_real_);
  if (type.is_torch) {
    const TorchTensor torch(array);
    require_real_values(torch, tensor);
    torch_arrays_.push_back({array, slot.writable, torch});
  }
  if (!device_) device_ = tensor.device.device_id;
  if (is_real_ && std::exchange(asked_, type.exchange) != type.exchange) {
    void* handle = nullptr;
    if (type.exchange->current_work_stream(tensor.device.device_type, tensor.device.device_id,
                                           &handle) != 0)
      throw nb::python_error();
    note_stream(handle, type);
  }
  return buffer;
}

void PythonCall::note_stream(void* handle, const ArrayType& type) {
  if (!stream_) stream_ = handle;
  if (handle != *stream_) extras().other_streams.add(handle, type.is_torch);
}

Argument PythonCall::take_map(std::size_t input, const HeldTensorMap& held) {
  extras().has_map = true;
  const detail::Slot slot = held.slot_in(signature_);
  if (const auto buffer = read_quickly(ArrayType::of(held.array()), slot, held.array())) {
    held.require_unmoved(*buffer);
  } else {
    extras_->slow_arrays.push_back({input, nb::borrow(held.array()), slot, &held});
  }
  return held.map();
}

[[gnu::noinline]] Argument PythonCall::convert_rarely(std::size_t input, nb::handle value) {
  const detail::Slot& slot = signature_.slots[input];
  if (value.is_none()) return nullptr;
  if (nb::isinstance<HeldTensorMap>(value))
    return take_map(input, nb::cast<const HeldTensorMap&>(value));
  const bool is_array = ArrayType::of(value).is_array;
  if (slot.kind == ParamKind::pointer && is_array) {
    extras().slow_arrays.push_back({input, nb::borrow(value), slot, nullptr});
    return nullptr;
  }
  if (slot.kind >= ParamKind::value && nb::isinstance<nb::bytes>(value)) {
    if (nb::len(value) == slot.type->size())
      return Argument::value(PyBytes_AsString(value.ptr()), *slot.type);
    throw Refusal{ErrorCode::struct_mismatch, cat(slot.type->name(), " has ", slot.type->size(),
                                                  " bytes, but the argument has ", nb::len(value))};
  }
  if (input < signature_.parameter_count && callable_.leaves &&
      callable_.leaves->has_members(input))
    return take_struct(input, value);
  const artifacts::Param item = signature_.field_of(input).item;
  if (item.kind == ParamKind::enumeration) return enumerator_of(signature_, input, value);
  const nb::object number = is_array ? nb::none() : frameworks().attr("as_number")(value);
  if (PyLong_Check(number.ptr()) != 0) return integer_of(number);
  if (PyFloat_Check(number.ptr()) != 0) return PyFloat_AsDouble(number.ptr());
  throw Refusal{ErrorCode::argument_type,
                cat("the kernel takes ", item.type, ", but the argument is a ",
                    nb::inst_name(value).c_str())};
}

Argument PythonCall::take_struct(std::size_t param, nb::handle value) {
  const Argument whole = extras().structs.begin(signature_, param);
  callable_.leaves->walk(param, value, [this](std::size_t input, nb::handle member) {
    extras_->kept.push_back(nb::borrow(member));
    take(input, member);
  });
  return whole;
}

void PythonCall::read_slow_arrays() {
  PyTypeObject* asked = nullptr;
  for (const SlowArray& slow : extras_->slow_arrays) {
    if (is_real_ && std::exchange(asked, Py_TYPE(slow.array.ptr())) != Py_TYPE(slow.array.ptr()))
      blaming(slow.input, [&] { note_stream_of(slow.array); });
  }
  for (SlowArray& slow : extras_->slow_arrays) {
    blaming(slow.input, [&] {
      const nb::int_ handle(reinterpret_cast<std::uintptr_t>(stream_.value_or(nullptr)));
      const DLTensor& tensor = slow.exported.emplace(slow.array, handle).tensor;
      if (!device_ && tensor.device.device_type == kDLCUDA) device_ = tensor.device.device_id;
    });
  }
  for (const SlowArray& slow : extras_->slow_arrays) {
    if (slow.exported) blaming(slow.input, [&] { take_exported(slow); });
  }
}

void PythonCall::note_stream_of(nb::handle array) {
  const ArrayType& type = ArrayType::of(array);
  const nb::object known = frameworks().attr("current_stream")(array);
  if (!known.is_none()) return note_stream(reinterpret_cast<void*>(size_of(known)), type);
  if (type.exchange == nullptr) return extras_->other_streams.add_unknown();
  DLTensor tensor;
  void* handle = nullptr;
  if (type.exchange->dltensor_from_py_object_no_sync(array.ptr(), &tensor) != 0 ||
      type.exchange->current_work_stream(tensor.device.device_type, tensor.device.device_id,
                                         &handle) != 0)
    throw nb::python_error();
  note_stream(handle, type);
}

void PythonCall::take_exported(const SlowArray& slow) {
  DLTensor tensor = slow.exported->tensor;
  // Every GPU reaches managed memory, for which DLPack names no device.
  if (is_real_ && tensor.device.device_type == kDLCUDAManaged)
    tensor.device.device_id = device_ ? *device_ : stream().device().ordinal();
  const Argument buffer = buffer_of(tensor, slow.slot, is_real_);
  if (slow.exported->is_read_only && slow.slot.writable) {
    throw Refusal{
        ErrorCode::const_buffer,
        cat("the kernel may write to it, but the array is read-only",
            slow.map != nullptr ? "; if it only loads from this map, say read_only=True" : "")};
  }
  slow.map != nullptr ? slow.map->require_unmoved(buffer) : set(slow.input, buffer);
  if (ArrayType::of(slow.array).is_torch) torch_arrays_.push_back({slow.array, slow.slot.writable});
}

bool PythonCall::tell_torch() {
  const auto is_simple = [](const TorchArray& one) {
    return one.tensor && !one.tensor->needs_gradient();
  };
  const bool may_differ = named_stream_ && extras_ && !torch_arrays_.empty();
  if (!may_differ && std::ranges::all_of(torch_arrays_, is_simple)) {
    for (const TorchArray& one : torch_arrays_) {
      if (one.is_written) one.tensor->bump_version();
    }
    return false;
  }
  nb::list all, written;
  for (const TorchArray& one : torch_arrays_) {
    all.append(one.array);
    if (one.is_written) written.append(one.array);
  }
  torch_ways().attr("note_writes")(signature_.info.name.c_str(), all, written);
  return may_differ && nb::cast<bool>(torch_ways().attr("keep_for_stream")(all, named_stream_));
}

StreamView PythonCall::stream() {
  // A default stream does not tell its device.
  if (!device_ && stream_.value_or(nullptr) == nullptr) [[unlikely]] {
    const nb::object place = frameworks().attr("current_place")();
    if (!place.is_none()) {
      device_ = nb::cast<int>(place[0]);
      // Arrays that were made ready on the null stream keep the kernel there.
      if (!stream_ && (!extras_ || extras_->slow_arrays.empty()))
        stream_ = reinterpret_cast<void*>(size_of(nb::object(place[1])));
    }
  }
  return known_contexts.stream(stream_.value_or(nullptr), device_);
}

std::optional<detail::Request> PythonCall::request(std::span<const NamedValue> named) {
  const LaunchOptions* options = options_ ? &*options_ : nullptr;
  if (extras_ && !extras_->structs.is_empty()) {
    detail::Misfit misfit;
    detail::Call call(signature_, extras_->structs.with(args_, &misfit), nullptr, options,
                      detail::DryCheck{signature_, {}}.limits());
    if (misfit.in_types) return std::nullopt;
    extras_->structs.write(call, args_);
  }
  return detail::Request{named, options, is_real_ ? &detail::context_of(stream()) : nullptr, args_,
                         true};
}

void PythonCall::launch(const Kernel& kernel) try {
  const StreamView view = stream();
  {
    // A launch waits when the driver's queue is full, and a callback ahead of it may need the GIL.
    const nb::gil_scoped_release unlocked;
    if (extras_ && !extras_->structs.is_empty()) {
      // The members are checked while their lengths are known, so the launch has nothing to look
      // up.
      detail::Call call(signature_, extras_->structs.with(args_), &view,
                        options_ ? &*options_ : nullptr, detail::limits_on(kernel, view));
      call.throw_if_refused();
      extras_->structs.write(call, args_, true);
    }
    if (extras_) extras_->other_streams.order_before(view);
    const std::span<const Argument> list = args_;
    options_ ? kernel.launch(*options_, view, list) : kernel.launch(view, list);
  }
  const bool torch_knows = tell_torch();
  if (!extras_) return;
  const nb::gil_scoped_release unlocked;
  extras_->other_streams.order_after(view, torch_knows);
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_reset) known_contexts.forget();
  throw;
}

LaunchOptions PythonCall::check() {
  return detail::DryCheck{signature_, options_.value_or(LaunchOptions())}.run(
      extras().structs.with(args_));
}

void PythonCall::refuse(std::size_t input, const Refusal& refusal) {
  extras().faults.push_back(detail::fault_in(refusal.code, signature_.slots[input].param,
                                             signature_.field_of(input).path(), refusal.reason));
}

void PythonCall::stop_at_faults() {
  std::vector<Fault>& faults = extras_->faults;
  std::ranges::stable_sort(faults, {}, &Fault::argument);
  if (!faults.empty()) throw Error("cannot launch " + signature_.text(), std::move(faults));
}

void PythonCall::set(std::size_t input, const Argument& argument) {
  if (input < args_.size()) {
    args_[input] = argument;
  } else {
    extras_->structs.set(signature_, input, argument);
  }
}

PythonCall::Extras& PythonCall::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

}  // namespace kbuild::python
