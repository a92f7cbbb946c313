#include "xla.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <mutex>

#include "family.hpp"
#include "xla_api.hpp"

namespace kbuild::python {
namespace {

// A stand-in's address is its number, counted from 1, times this.
constexpr std::uintptr_t stand_in_spacing = std::uintptr_t{1} << 48;

/// An operand or a result of the call, which speaks just enough DLPack.
class StandIn {
 public:
  StandIn(std::size_t position, const std::string& dtype, std::vector<std::int64_t> shape,
          std::vector<std::int64_t> strides) try
      : shape_(std::move(shape)), strides_(std::move(strides)) {
    tensor_.dl_tensor = {reinterpret_cast<void*>((position + 1) * stand_in_spacing),
                         {kDLCUDA, 0},
                         static_cast<int>(shape_.size()),
                         Dtype::named(dtype).code,
                         shape_.data(),
                         strides_.data()};
  } catch (const Refusal& refusal) {
    throw Error(refusal.code, "cannot launch on " + dtype + ": " + refusal.reason);
  }

  nb::capsule capsule() const { return {&tensor_, "dltensor"}; }

 private:
  std::vector<std::int64_t> shape_, strides_;
  DLManagedTensor tensor_{{.device = {kDLCUDA, 0}}};
};

struct PreparedCall {
  void launch(const StreamView& stream, const xla::CallFrame& frame, bool is_on_cpu) const;

  const Callable* callable;
  std::optional<Family> family;  ///< which chooses again, since only now is the GPU known
  Reading reading;
};

void make_real(Argument& argument, const StreamView& stream, const xla::CallFrame& frame,
               bool is_on_cpu) {
  const Type* element = detail::element_of(argument);
  if (element == nullptr) return;
  const detail::AddressRange range = detail::range_of(argument);
  const auto position = static_cast<std::int64_t>(range.begin / stand_in_spacing) - 1;
  const xla::Array* array = position < frame.operands.count
                                ? frame.operands.items[position]
                                : frame.results.items[position - frame.operands.count];
  const auto address = reinterpret_cast<std::uintptr_t>(array->data);
  if (is_on_cpu && !detail::reaches_host_memory(stream, address, range.bytes))
    throw Error(ErrorCode::host_pointer,
                "cannot launch: JAX runs this on the CPU; put the arrays on a GPU");
  argument = detail::foreign_buffer(address, range.bytes / element->size(), *element,
                                    &detail::context_of(stream));
}

void PreparedCall::launch(const StreamView& stream, const xla::CallFrame& frame,
                          bool is_on_cpu) const {
  auto [args, structs, its_options] = reading;
  const LaunchOptions options = its_options.value_or(LaunchOptions());
  for (Argument& argument : args) make_real(argument, stream, frame, is_on_cpu);
  for (std::optional<Argument>& member : structs.members()) {
    if (member) make_real(*member, stream, frame, is_on_cpu);
  }
  const Kernel& own = callable->loaded.kernel;
  if (!structs.is_empty()) {
    detail::Call call(
        callable->signature, structs.with(args), &stream, &options,
        detail::DryCheck{callable->signature, options, stream.device().limits().multiprocessors}
            .limits());
    call.throw_if_refused();
    structs.write(call, args, !family);
  }
  const std::span<const Argument> list = args;
  if (!family) return own.launch(options, stream, list);
  std::vector<NamedValue> named;
  for (const artifacts::AxisValue& value : callable->signature.info.variant->values) {
    if (!value.is_tuned) named.emplace_back(value.axis, value.label.name);
  }
  family->launch(named, options, stream, list);
}

/// Never destroyed, as XLA keeps its programs and threads until the process ends.
struct PreparedCalls {
  static PreparedCalls& all() {
    static PreparedCalls& calls = *new PreparedCalls;
    return calls;
  }

  const PreparedCall& named(std::string_view name) {
    const std::lock_guard lock(mutex);
    const auto found = by_name.find(name);
    if (found != by_name.end()) return found->second;
    throw Error(
        ErrorCode::unknown_name,
        "cannot launch: this program of JAX's was traced in another process; trace it here");
  }

  std::mutex mutex;
  std::map<std::string, PreparedCall, std::less<>> by_name;
};

void prepare(const std::string& name, nb::handle target, const nb::dict& kwargs) {
  const FamilyCallable* family = nullptr;
  const nb::tuple args;
  const Callable& callable = nb::try_cast(target, family)
                                 ? family->callable(family->call(args, kwargs, false))
                                 : nb::cast<const Callable&>(target);
  PythonCall call(callable, args, kwargs, false);
  call.check();
  PreparedCall prepared{&callable,
                        family != nullptr ? std::optional(family->family()) : std::nullopt,
                        call.take_reading()};
  target.inc_ref();
  const std::lock_guard lock(PreparedCalls::all().mutex);
  PreparedCalls::all().by_name.emplace(name, std::move(prepared));
}

/// On the CPU it serves to say so, unless the GPU reaches that memory.
template <bool IsOnCpu>
void* handle(xla::CallFrame* frame) noexcept try {
  if (frame->extensions != nullptr && frame->extensions->type == xla::metadata_extension) {
    xla::Metadata& own = *reinterpret_cast<xla::MetadataExtension*>(frame->extensions)->metadata;
    own.version = {sizeof own.version, nullptr, 0, 1};
    own.traits = 0;
    return nullptr;
  }
  const xla::Text& name = *frame->attributes.values[0];
  const PreparedCall& call = PreparedCalls::all().named({name.data, name.size});
  xla::StreamQuery query{sizeof query, nullptr, frame->context, nullptr};
  if (void* error = IsOnCpu ? nullptr : frame->api->get_stream(&query)) return error;
  const StreamView stream = IsOnCpu ? StreamView::null_stream(Device(0))
                                    : StreamView(static_cast<CUstream_st*>(query.stream));
  call.launch(stream, *frame, IsOnCpu);
  if (IsOnCpu) stream.synchronize();
  return nullptr;
} catch (const std::exception& error) {
  xla::NewError made{offsetof(xla::NewError, code) + sizeof(int), nullptr, error.what(),
                     xla::invalid_argument};
  return frame->api->create_error(&made);
}

}  // namespace

void bind_xla(nb::module_& module) {
  nb::class_<StandIn>(module, "StandIn")
      .def(nb::init<std::size_t, const std::string&, std::vector<std::int64_t>,
                    std::vector<std::int64_t>>())
      .def("__dlpack__", [](const StandIn& array, const nb::kwargs&) { return array.capsule(); })
      .def("__dlpack_device__", [](const StandIn&) { return nb::make_tuple(int{kDLCUDA}, 0); });
  module.def("prepare_for_xla", prepare);
  const nb::dict handlers;
  handlers["CUDA"] = nb::capsule(reinterpret_cast<void*>(handle<false>));
  handlers["cpu"] = nb::capsule(reinterpret_cast<void*>(handle<true>));
  module.attr("xla_handlers") = handlers;
}

}  // namespace kbuild::python
