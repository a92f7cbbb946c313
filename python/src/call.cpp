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

std::int64_t size_of(nb::handle value) {
  const Py_ssize_t size = PyNumber_AsSsize_t(value.ptr(), nullptr);
  if (size == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return size;
}

Loaded Loaded::from(Loader& loader, const std::string& name_or_path) {
  const Kernel kernel = detail::load_lazily(loader, name_or_path);
  return {kernel.signature(), kernel};
}

Callable::Callable(const Loaded& its_loaded, nb::dict its_keywords)
    : loaded(its_loaded),
      keywords(std::move(its_keywords)),
      leaves(Leaves::of(detail::state_of(loaded.signature))),
      signature(leaves ? leaves->signature() : detail::state_of(loaded.signature)),
      reads_shapes(leaves || signature.contract.has_shapes ||
                   std::ranges::count(signature.slots, detail::Order::without_gaps,
                                      &detail::Slot::order) != 0) {
  for (std::size_t input = 0; input < signature.slots.size(); ++input)
    paths.emplace_back(signature.field_of(input).path().c_str());
}

PythonCall::PythonCall(const Callable& callable, nb::handle args, nb::handle kwargs, bool is_real)
    : callable_(callable), signature_(callable.signature), is_real_(is_real) {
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
  const auto is_left_out = [&](std::size_t i) {
    return (values[i] == nullptr || values[i] == Py_None) && signature_.slots[i].is_dimension;
  };
  for (std::size_t i = 0; i < count; ++i) {
    if (is_left_out(i)) left_out_.push_back(i);
  }
  if (signature_.has_grid_names)
    add_left_out_grid(signature_, options_ ? &*options_ : nullptr, left_out_);
  if (reads_shapes()) shapes_.reserve(std::min<std::size_t>(count, 12));
  for (std::size_t i = 0; i < count; ++i) {
    if (is_left_out(i)) continue;
    values[i] != nullptr ? take(i, values[i])
                         : refuse(i, {ErrorCode::argument_count, "it is missing"});
  }
  if (extras_) {
    read_slow_arrays();
    for (const Part* accessor : extras_->accessors) fill_accessor(*accessor);
    stop_at_faults();
  }
  if (!left_out_.empty()) find_dimensions();
}

void PythonCall::find_dimensions() {
  bool are_all_found = true;
  for (const std::size_t input : left_out_) {
    const auto size = detail::infer_dimension(signature_, shapes_, input);
    if (size && input < signature_.slots.size()) set(input, *size);
    if (size && input >= signature_.slots.size())
      set_grid_size(signature_, input, *size, options_ ? *options_ : options_.emplace());
    are_all_found = are_all_found && size;
  }
  if (!are_all_found) check_shapes(signature_);
}

void PythonCall::check_shapes(const detail::SignatureState& signature) {
  std::vector<Fault> faults = detail::shape_faults(
      signature, shapes_, {inputs(), options_ ? &*options_ : nullptr}, left_out_);
  if (!faults.empty()) throw Error("cannot launch " + signature.text(), std::move(faults));
}

detail::Inputs PythonCall::inputs() const {
  return extras_ ? extras_->structs.with(args_) : detail::Inputs{args_};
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
  if (option == Option::read_only) {
    read_only_ = value;
    return;
  }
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

void PythonCall::take_member(std::size_t input, nb::handle value) {
  if (!value || (value.is_none() && signature_.slots[input].is_dimension))
    return left_out_.push_back(input);
  if (signature_.slots[input].kind >= ParamKind::pointer)
    extras_->kept.push_back(nb::borrow(value));
  take(input, value);
}

[[gnu::always_inline]] inline Argument PythonCall::convert(std::size_t input, nb::handle value) {
  const detail::Slot& slot = signature_.slots[input];
  if (slot.kind <= ParamKind::floating) {
    if (PyLong_CheckExact(value.ptr())) return integer_of(value);
    if (PyFloat_CheckExact(value.ptr())) return PyFloat_AsDouble(value.ptr());
  } else if (slot.kind == ParamKind::pointer) {
    const ArrayType& type = ArrayType::of(value);
    if (type.is_array) return take_array({input}, slot, type, value).value_or(nullptr);
  }
  return convert_rarely(input, value);
}

[[gnu::noinline]] Argument PythonCall::convert_rarely(std::size_t input, nb::handle value) {
  const detail::Slot& slot = signature_.slots[input];
  if (value.is_none()) return nullptr;
  if (nb::isinstance<HeldTensorMap>(value))
    return take_map(input, nb::cast<const HeldTensorMap&>(value));
  if (slot.kind == ParamKind::pointer && slot.type->name().ends_with('*') &&
      (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)))
    return take_table(input, value);
  if (slot.kind <= ParamKind::floating && PyBool_Check(value.ptr())) return integer_of(value);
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
  const nb::object number =
      ArrayType::of(value).is_array ? nb::none() : frameworks().attr("as_number")(value);
  if (PyLong_Check(number.ptr()) != 0) return integer_of(number);
  if (PyFloat_Check(number.ptr()) != 0) return PyFloat_AsDouble(number.ptr());
  throw Refusal{ErrorCode::argument_type,
                cat("the kernel takes ", item.type, ", but the argument is a ",
                    nb::inst_name(value).c_str())};
}

Argument PythonCall::take_struct(std::size_t param, nb::handle value) {
  const Argument whole = extras().structs.begin(signature_, param);
  callable_.leaves->walk(callable_.leaves->parameter(param), value, *this);
  return whole;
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

void PythonCall::launch(const Callable& variant) try {
  if (!shapes_.empty()) check_shapes(variant.signature);
  const Kernel& kernel = variant.loaded.kernel;
  const StreamView view = stream();
  {
    // A launch waits when the driver's queue is full, and a callback ahead of it may need the GIL.
    const nb::gil_scoped_release unlocked;
    if (extras_) upload_tables(view);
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
  check_shapes(signature_);
  return detail::DryCheck{signature_, options_.value_or(LaunchOptions())}.run(inputs());
}

Reading PythonCall::take_reading() {
  return {std::vector<Argument>(args_.begin(), args_.end()), std::move(extras().structs), options_};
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
