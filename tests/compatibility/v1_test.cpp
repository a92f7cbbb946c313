// What the manual shows of the C++ API, with files of format version 1.
#include <doctest/doctest.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <kbuild/invoke.hpp>
#include <kbuild/kbuild.hpp>
#include <kbuild/tensor.hpp>

struct Range {
  int low, high;
};
enum class Mode : short { clamp, wrap };

using namespace kbuild;
using Floats = std::vector<float>;

namespace {
const std::string scale_path = V1 "/out/v1/kernels__scale.bin";
}

TEST_CASE("a folder and a pack of version 1 open whole") {
  for (const char* place : {V1 "/out", V1 "/v1.kpack"}) {
    Loader loader;
    loader.add_search_path(place);
    const Stream stream{Device{0}};
    const std::vector<Kernel> kernels = loader.preload("v1", stream.device());
    REQUIRE(kernels.size() == 3);
    CHECK(kernels[0].signature().to_string() ==
          "v1::kernels::limit(Range range, Mode mode, bool on, void* raw)");
    CHECK(kernels[1].signature().to_string() == "v1::kernels::report(f32*)");
    const LaunchOptions options =
        loader.load_signature("v1::kernels::limit").check({}, Range{}, Mode::wrap, true, nullptr);
    CHECK((options.cluster.x.value() == 2 && options.shared_bytes.value() == 16));
    kernels[0].launch(stream, Range{}, Mode::wrap, true, nullptr);
    kernels[0].write_variable("gain", 2.0F, stream);
    CHECK(kernels[1].read_variable<float>("gain", stream) == 2);
    int calls[1] = {3};
    kernels[1].write_variable("calls", std::span(calls), stream);
    kernels[0].read_variable("calls", std::span(calls), stream);
    CHECK(calls[0] == 3);
    CHECK(loader.try_load("v1::kernels::scale")->attributes(stream.device()).image == "sm_90");
  }
}

TEST_CASE("the loading and error API of 1.0") {
  CHECK(kernel_path(V1 "/out", "v1::kernels::scale") == scale_path);
  const Kernel scale = load_kernel(scale_path);
  CHECK((*try_load_kernel(scale_path)).name() == scale.name());
  std::ifstream file(scale_path);
  const std::vector<char> bytes{std::istreambuf_iterator<char>(file), {}};
  CHECK(default_loader().load_bytes(std::as_bytes(std::span(bytes))).name() ==
        "v1::kernels::scale");
  CHECK(load_foreign_kernel(scale_path, "symbol").name() == "symbol");
  CHECK(load_foreign_kernel(std::as_bytes(std::span(bytes)), "symbol").name() == "symbol");
  const LoadResult missing = try_load_kernel("absent::mod::fn");
  CHECK((!missing && missing.error().code() == ErrorCode::not_built));

  const Signature signature = load_signature(scale_path);
  CHECK((signature.name() == scale.name() && signature.contract().starts_with("(n, a")));
  const Parameter& y = signature.parameters()[3];
  CHECK((y.name == "y" && y.type == "f32*" && y.size == 8 && y.align == 8 && y.writable &&
         *y.element == Type::of<float>()));
  try {
    signature.check({}, 2, 1, Argument::describe_buffer<const float>(2),
                    Argument::describe_buffer<float>(3, 256));
    FAIL("the call is wrong");
  } catch (const Error& error) {
    const Fault& fault = error.faults().at(0);
    CHECK((fault.code == ErrorCode::extent && fault.argument == 3 && !fault.message.empty()));
  }
}

TEST_CASE("the error codes of 1.0 keep their names and numbers") {
  const std::pair<int, const char*> groups[] = {
      {100,
       "compile_failed unknown_name not_built unreadable not_an_artifact bad_checksum newer_format "
       "malformed_artifact no_image ptx_too_new jit_failed mixed_builds header_mismatch "},
      {200,
       "argument_count argument_type element_type struct_mismatch scalar_range const_buffer extent "
       "null_pointer misaligned host_pointer moved_from wrong_device wrong_context wrong_stream "
       "requirement overflow division_by_zero negative_extent out_of_range unknown_variable "
       "variable_size "},
      {300,
       "missing_geometry grid_size block_size launch_bounds registers cluster_size shared_memory "},
      {400,
       "no_driver no_device unsupported out_of_memory capture device_fault device_reset forked "
       "driver cublas "}};
  for (const auto& [first, expected] : groups) {
    std::string names;
    for (int code = first; names.size() < std::string_view(expected).size(); ++code)
      (names += to_string(static_cast<ErrorCode>(code))) += ' ';
    CHECK(names == expected);
  }
}

TEST_CASE("the device, stream and event API of 1.0") {
  const Device device{0};
  CHECK((Device::count() > 0 && device.ordinal() == 0 && !device.name().empty()));
  CHECK((device.capability() == Device::capability_of(0) && device.architecture() == "sm_90"));
  CHECK(device.free_memory() <= device.total_memory());
  CHECK(Device::from_context(device.native_handle()) == device);
  CHECK_THROWS_AS(Device::current(), Error);
  const DeviceLimits& limits = device.limits();
  CHECK(
      std::min({limits.multiprocessors, limits.threads_per_multiprocessor, limits.threads_per_block,
                limits.block[2], limits.grid[2], limits.shared_bytes_per_block}) > 0);
  CHECK((limits.clusters && limits.cooperative_launch && limits.stream_ordered_allocation));

  const Stream stream{device, -1};
  const Event start{device}, end{device, Event::Timing::on};
  start.record(stream);
  end.record(StreamView::null_stream(device));
  stream.wait(EventView(device, end.native_handle()));
  end.synchronize();
  stream.synchronize();
  device.synchronize();
  CHECK((end.query() && stream.query() && end.milliseconds_since(start) > 0));
  CHECK((StreamView(stream.native_handle()) == stream && stream.priority() == -1));
}

TEST_CASE("the buffer, launch and graph API of 1.0") {
  const Device device{0};
  const Stream stream{device}, other{device};
  Buffer<float> x{Floats{1, 2}, stream}, y = Buffer<float>::zeroed(2, stream), z{2, stream};
  const BufferView<const float> view = x.view();
  CHECK((view.size() == 2 && x.size_bytes() == 8 && !x.empty() && x.stream() == stream));
  Pinned<float> pinned{2, device};
  pinned[0] = 3;
  z.upload_async(pinned, 0);
  z.upload(Floats{4}, 1);
  y.copy_from(z.clone());
  y.slice(0, 1).zero();
  y.download_async(pinned);
  CHECK(Floats(pinned.begin(), pinned.end()) == y.to_host());
  z.download(std::span(pinned.data(), pinned.size()));
  CHECK(pinned[1] == 4);

  const Kernel scale = load_kernel(scale_path);
  scale.prepare(device);
  const float two = 2;
  const Graph graph = Graph::capture(stream, [&] {
    scale.launch(stream, 2, 2.0, x, BufferView<float>(y.native_handle(), 2, stream));
    scale.launch({.grid = {2, 1, 1},
                  .block = 32,
                  .cluster = 2,
                  .shared_bytes = 0,
                  .cooperative = false,
                  .programmatic = true},
                 stream, 2, two, view, unchecked(y.native_handle()));
    scale.launch(stream, std::vector<Argument>{
                             2, Argument::value(&two, Type::named("f32")), x,
                             Argument::buffer(y.as<std::byte>(), Type::named("f32", 4, 4))});
  });
  x.share_with(other);
  y.hand_over(other);
  graph.launch(other);
  CHECK((graph.native_handle() != nullptr && scale.native_handle(device) != nullptr));
  CHECK(scale.occupancy(device, scale.suggested_block_size(device, 0), 0) > 0);
  const KernelAttributes attributes = scale.attributes(device);
  CHECK((attributes.registers > 0 && attributes.max_threads_per_block > 0 &&
         attributes.static_shared_bytes + attributes.local_bytes == 0));
}

TEST_CASE("the types and the invoker of 1.0") {
  CHECK(float(Half::from(1)) + float(BFloat16{0x3f80}) + float(Float8E4M3::from(1)) +
            float(Float8E5M2::from(1)) ==
        4);
  const Type& type = Type::of<Range>();
  CHECK((type.name() == "Range" && type.size() == 8 && type.align() == 4));

  const Kernel scale = load_kernel(scale_path);
  const Stream stream{Device{0}};
  const Tensor x(Floats{1, 2}, Shape{1, 2});
  CHECK((x.size() == 2 && x.shape().size() == 2 && x.bytes().size() == 8 &&
         x.element_text(1) == "2"));
  const HostArguments arguments{2, 1.0F, x, Output{.shape = Shape{2}, .type = &x.type()}};
  const ValidatedCall call = validate(scale.signature(), arguments, {.grid = 1, .block = 32});
  CHECK((call.launch.grid.x.is_set() && call.buffers[3].has_value()));

  const InvokeOptions options{.launch = {}, .guard_bytes = 256};
  const Invocation result = invoke(scale, stream, arguments, options);
  CHECK((result.results.at(0).argument == 3 && result.results[0].name == "y" &&
         result["y"].values<float>().size() == 2));
  const Invocation::Finding& finding = result.findings.at(0);  // the fake GPU writes nothing
  CHECK((finding.kind == Invocation::Finding::Kind::unwritten_output && finding.argument == 3 &&
         !finding.message.empty()));
  CHECK((!first_difference(result, result) &&
         !find_instability(scale, stream, arguments, 2, options)));
  const Timing timing = time_kernel(scale, stream, arguments, options);
  CHECK((timing.samples > 0 && timing.buffer_bytes == 16 &&
         timing.p10_microseconds <= timing.median_microseconds &&
         timing.median_microseconds <= timing.p90_microseconds));

  const Comparison close =
      compare(x, Tensor(Type::of<float>(), {2}), {.absolute = 1, .relative = 0, .ulps = 0});
  CHECK((close.elements == 2 && close.mismatches == 1 && close.index == 1 && close.error == 2 &&
         !close.summary.empty()));
  CHECK(compare_bits(x, Tensor(x.type(), x.shape(), x.bytes())).matches());
}
