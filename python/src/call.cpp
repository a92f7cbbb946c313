#include "call.hpp"

#include "artifacts/text.hpp"
#include "check/dry_check.hpp"
#include "load/kernel_state.hpp"
#include "runtime/capture.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;
using artifacts::ParamKind;
using detail::Access;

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
  using enum ErrorCode;
  const LoadResult kernel = loader.try_load(name_or_path);
  const auto code = kernel ? std::nullopt : std::optional(kernel.error().code());
  const bool lacks_gpu = code == no_driver || code == no_device || code == no_image;
  return {lacks_gpu ? loader.load_signature(name_or_path) : kernel->signature(), kernel};
}

Callable::Callable(const Loaded& its_loaded, nb::dict its_keywords)
    : loaded(its_loaded),
      signature(*Access::state(loaded.signature)),
      keywords(std::move(its_keywords)),
      leaves(Leaves::of(signature)) {}

HeldTensorMap::HeldTensorMap(nb::handle its_array, TensorMapOptions options) try
    : array(nb::borrow(its_array)), capsule(frameworks().attr("export")(array, nb::none())[0]) {
  bool is_read_only = false;
  const dlpack::Tensor& tensor = tensor_in(capsule, is_read_only);
  ArrayType::of(array).require_real_values(array, tensor);
  const bool has_own_shape = options.shape.empty();
  if (has_own_shape) options.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  if (has_own_shape && options.strides.empty() && tensor.strides != nullptr)
    options.strides.assign(tensor.strides, tensor.strides + tensor.rank);
  const detail::Slot any{
      .kind = ParamKind::pointer, .is_strided = has_own_shape, .type = &Type::of<std::uint8_t>()};
  map = std::make_unique<TensorMap>(buffer_of(tensor, any, true), options);
} catch (const Refusal& refusal) {
  throw Error(refusal.code, "cannot make the tensor map: " + refusal.reason);
}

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
    const ArrayType& type = ArrayType::of(value);
    if (type.exchange != nullptr) return read_quickly(type, slot, value);
  }
  return convert_rarely(input, value);
}

Argument PythonCall::read_quickly(const ArrayType& type, const detail::Slot& slot,
                                  nb::handle array) {
  dlpack::Tensor tensor;
  if (type.exchange->describe(array.ptr(), &tensor) != 0) throw nb::python_error();
  const Argument buffer = buffer_of(tensor, slot, is_real_);
  type.require_real_values(array, tensor);
  if (!device_) device_ = tensor.device;
  if (!stream_ && is_real_ &&
      type.exchange->current_stream(tensor.device_type, tensor.device, &stream_.emplace()) != 0)
    throw nb::python_error();
  return buffer;
}

[[gnu::noinline]] Argument PythonCall::convert_rarely(std::size_t input, nb::handle value) {
  const detail::Slot& slot = signature_.slots[input];
  if (value.is_none()) return nullptr;
  if (nb::isinstance<HeldTensorMap>(value)) {
    const auto& held = nb::cast<const HeldTensorMap&>(value);
    extras().slow_arrays.push_back({signature_.slots.size(), held.array});
    return *held.map;
  }
  const bool is_array = ArrayType::of(value).is_array;
  if (slot.kind == ParamKind::pointer && is_array) {
    extras().slow_arrays.push_back({input, nb::borrow(value)});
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
  const Type& type = *signature_.slots[param].type;
  extras().members.resize(signature_.slots.size() - signature_.parameter_count);
  callable_.leaves->walk(param, value, [this](std::size_t input, nb::handle member) {
    extras_->kept.push_back(nb::borrow(member));
    take(input, member);
  });
  return Argument::value(extras_->structs.emplace_back(type.size()).data(), type);
}

void PythonCall::read_slow_arrays() {
  for (const SlowArray& slow : extras_->slow_arrays) {
    if (stream_ || !is_real_) break;
    const nb::object handle = frameworks().attr("current_stream")(slow.array);
    if (!handle.is_none()) stream_ = reinterpret_cast<void*>(size_of(handle));
  }
  for (SlowArray& slow : extras_->slow_arrays) {
    // A tensor map's array only tells the stream and the device.
    if (slow.input == signature_.slots.size()) {
      if (!device_)
        device_ = static_cast<int>(size_of(nb::object(slow.array.attr("__dlpack_device__")()[1])));
      continue;
    }
    blaming(slow.input, [&] {
      const nb::object exported = frameworks().attr("export")(
          slow.array, reinterpret_cast<std::uintptr_t>(stream_.value_or(nullptr)));
      slow.capsule = exported[0];
      const bool is_immutable = nb::cast<bool>(exported[1]);
      extras_->must_wait = extras_->must_wait || is_immutable;
      bool is_read_only = is_immutable;
      const dlpack::Tensor& tensor = tensor_in(slow.capsule, is_read_only);
      const detail::Slot& slot = signature_.slots[slow.input];
      set(slow.input, buffer_of(tensor, slot, is_real_));
      ArrayType::of(slow.array).require_real_values(slow.array, tensor);
      if (is_read_only && slot.writable)
        throw Refusal{ErrorCode::const_buffer,
                      "the kernel may write to it, but the array is read-only"};
      if (!device_) device_ = tensor.device;
    });
  }
}

void PythonCall::write_structs(detail::Call& call, bool leaves_unchecked) {
  std::vector<std::byte*> bytes(args_.size());
  for (std::size_t input = args_.size(); input < signature_.slots.size(); ++input) {
    if (!extras_->members[input - args_.size()]) continue;
    const std::size_t param = signature_.slots[input].param;
    if (bytes[param] == nullptr)
      bytes[param] = extras_->structs.emplace_back(signature_.slots[param].type->size()).data();
    write_field(signature_.field_of(input), call.pointers()[input], bytes[param]);
  }
  for (std::size_t param = 0; param < args_.size(); ++param) {
    if (bytes[param] == nullptr) continue;
    const Argument value = Argument::value(bytes[param], *signature_.slots[param].type);
    args_[param] = leaves_unchecked ? unchecked(value) : value;
  }
}

StreamView PythonCall::stream() {
  if (!device_ && !stream_) [[unlikely]] {
    const nb::object place = frameworks().attr("current_place")();
    if (!place.is_none()) {
      device_ = nb::cast<int>(place[0]);
      stream_ = reinterpret_cast<void*>(size_of(nb::object(place[1])));
    }
  }
  auto* const handle = static_cast<CUstream_st*>(stream_.value_or(nullptr));
  if (!detail::is_default_stream(handle) || (!device_ && detail::current_context() != nullptr))
    return handle;
  return Access::stream(&context_of_device(device_.value_or(0)), handle, nullptr);
}

std::optional<detail::Request> PythonCall::request(std::span<const NamedValue> named) {
  const LaunchOptions* options = options_ ? &*options_ : nullptr;
  if (extras_ && !extras_->members.empty()) {
    detail::Misfit misfit;
    detail::Call call(signature_, {args_, extras_->members, &misfit}, nullptr, options,
                      detail::DryCheck{signature_, {}}.limits());
    if (misfit.in_types) return std::nullopt;
    write_structs(call, false);
  }
  return detail::Request{named, options, is_real_ ? &detail::context_of(stream()) : nullptr, args_};
}

void PythonCall::launch(const Kernel& kernel) try {
  const StreamView view = stream();
  // A launch waits when the driver's queue is full, and a callback ahead of it may need the GIL.
  const nb::gil_scoped_release unlocked;
  if (extras_ && !extras_->members.empty()) {
    // The members are checked while their lengths are known, so the launch has nothing to look up.
    detail::Call call(signature_, {args_, extras_->members}, &view, options_ ? &*options_ : nullptr,
                      detail::state_of(kernel).bind(detail::context_of(view)).limits);
    call.throw_if_refused();
    write_structs(call, true);
  }
  const std::span<const Argument> list = args_;
  options_ ? kernel.launch(*options_, view, list) : kernel.launch(view, list);
  if (extras_ && extras_->must_wait && !detail::is_recording(view)) view.synchronize();
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_reset) forget_contexts();
  throw;
}

LaunchOptions PythonCall::check() {
  return detail::DryCheck{signature_, options_.value_or(LaunchOptions())}.run(
      {args_, extras().members});
}

void PythonCall::refuse(std::size_t input, const Refusal& refusal) {
  const int param = signature_.slots[input].param;
  extras().faults.push_back({refusal.code, param,
                             cat("argument ", param + 1, " (", signature_.field_of(input).path(),
                                 "): ", refusal.reason)});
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
    extras_->members[input - args_.size()] = argument;
  }
}

PythonCall::Extras& PythonCall::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

}  // namespace kbuild::python
