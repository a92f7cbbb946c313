#include "tests/sources/structs.hpp"

#include <kbuild/invoke.hpp>

#include "fixture.hpp"

using namespace kbuild;
using shapes::Job;

namespace shapes {
KBUILD_STRUCT(Size, rows, cols);
KBUILD_STRUCT(Job, version, in, out, mask, scratch, size, steps, low, shift, mode, gain);
KBUILD_STRUCT(Node, next, key, value);
}  // namespace shapes

namespace {

struct WithJob : Gpu {
  Kernel run = load("structs::shapes::run");
  Job job{{1}, x.native_handle(), y.native_handle(), nullptr, nullptr, {2, 2}, {0, 0}, 5, -8};

  static std::vector<HostArgument::Member> members() {
    return {{"in", Tensor(std::vector<float>{1, 2, 3, 4})},
            {"out", Output{}},
            {"size.rows", 1},
            {"size.cols", 4}};
  }
};

#define JOB_TEST(name) TEST_CASE_FIXTURE(WithJob, name)

}  // namespace

JOB_TEST("a contract's geometry comes from members, constants, the block and the device") {
  const auto multiprocessors = static_cast<unsigned>(device.limits().multiprocessors);
  job.size = {1000, 0};
  fake::Launch launch = seen([&] { run.launch(stream, job); });
  CHECK(launch.grid == std::array{8U, multiprocessors, 1U});
  CHECK(launch.shared_bytes == 32 * 4 + 5);
  launch = seen([&] { run.launch({.block = 10}, stream, job); });
  CHECK(launch.grid[0] == 25);
  CHECK(launch.shared_bytes == 10 * 4 + 5);
}

GPU_TEST("the grid follows a block that the contract works out, or that the launch gives") {
  const Signature copy = load("structs::copy").signature();
  const Argument buffer = Argument::describe_buffer<float>(200);
  CHECK(copy.check({}, 200, buffer, buffer).grid.x.value() == 4);
  CHECK(copy.check({}, 9, buffer, buffer).grid.x.value() == 1);
  CHECK(copy.check({.block = 16}, 200, buffer, buffer).grid.x.value() == 13);
  CHECK_ERROR(block_size, "block.x is 0", copy.check({.block = 0}, 200, buffer, buffer));
}

JOB_TEST("a wrong pointer in a struct is refused by its path") {
  std::array<float, 4> host{};
  SUBCASE("to host memory") {
    job.in = host.data();
    CHECK_ERROR(host_pointer, "argument 1 (job.in): the pointer is to ordinary host",
                run.launch(stream, job));
  }
  SUBCASE("to host memory, where the contract is silent") {
    job.scratch = host.data();
    CHECK_ERROR(host_pointer, "(job.scratch)", run.launch(stream, job));
  }
  SUBCASE("null") {
    job.out = nullptr;
    CHECK_ERROR(null_pointer, "(job.out): it is null", run.launch(stream, job));
  }
  SUBCASE("too short") {
    job.size = {1, 3};
    job.out += 1;
    run.launch(stream, job);
    fake::reset();
    job.size = {2, 2};
    CHECK_ERROR(extent,
                "(job.out): needs job.size.rows * job.size.cols = 4 elements, but its allocation "
                "ends after 3",
                run.launch(stream, job));
  }
  SUBCASE("too short, though it may be null") {
    Buffer<int> mask(2, stream);
    job.mask = mask.native_handle();
    job.steps[1] = 3;
    CHECK_ERROR(extent, "(job.mask): needs job.steps[1] = 3", run.launch(stream, job));
  }
  SUBCASE("freed") {
    run.launch(stream, job);
    fake::reset();
    y = Buffer<float>();
    CHECK_ERROR(host_pointer, "(job.out)", run.launch(stream, job));
  }
  SUBCASE("misaligned") {
    job.scratch = reinterpret_cast<float*>(reinterpret_cast<char*>(job.out) + 2);
    CHECK_ERROR(misaligned, "(job.scratch)", run.launch(stream, job));
  }
  SUBCASE("overlapping") {
    job.size = {1, 2};
    job.out = x.native_handle() + 1;
    CHECK_ERROR(overlap, "(job.out): it overlaps job.in", run.launch(stream, job));
  }
  CHECK(fake::count("cuLaunchKernelEx") == 0);
}

JOB_TEST("parts of one buffer that only touch are disjoint") {
  job.size = {1, 2};
  job.out = x.native_handle() + 2;
  CHECK_NOTHROW(run.launch(stream, job));
}

JOB_TEST("a signed bit-field is read with its sign") {
  job.shift = -9;
  CHECK_ERROR(requirement, "does not hold with job.shift = -9", run.launch(stream, job));
}

JOB_TEST("an unchecked struct still gives the geometry, and another type only its own fault") {
  job.in = nullptr;
  CHECK(seen([&] { run.launch(stream, unchecked(job)); }).shared_bytes == 133);
  try {
    run.launch(stream, 5);
    FAIL("it was launched");
  } catch (const Error& error) {
    CHECK(error.faults().size() == 1);
  }
}

GPU_TEST("a struct that points to its own kind agrees with the kernel's") {
  const Buffer<shapes::Node> nodes(1, stream);
  CHECK_NOTHROW(load("structs::shapes::walk").launch({.grid = 1, .block = 1}, stream, nodes, y));
}

JOB_TEST("the invoker builds a struct from members, and guards the buffers in it") {
  fake::settings().on_launch = [](const fake::Launch& launch) {
    const auto given = argument<Job>(launch, 0);
    CHECK((given.shift == -3 && given.low == 7 && given.mode == shapes::Mode::widest));
    for (const int i : {0, 1, 3, 4}) given.out[i] = given.gain * given.in[i % 4];
  };
  auto given = members();
  given.insert(given.end(),
               {{"gain", 10}, {"shift", -3}, {"low", 7}, {"mode", shapes::Mode::widest}});
  const Invocation invocation = invoke(run, stream, {HostArgument::members(given, true)});
  CHECK(invocation["job.out"].element_text(3) == "40");
  CHECK(&invocation["arg1.out"] == &invocation["job.out"]);
  REQUIRE(invocation.findings.size() == 2);
  CHECK_HAS(invocation.findings[0].message, "job.out: the kernel wrote past the end, at element 4");
  CHECK_HAS(invocation.findings[1].message, "job.out: the kernel never wrote 1 of 4");
}

JOB_TEST("the invoker refuses a wrong member by its path") {
  const auto validate_with = [&](const HostArgument::Member& extra, bool rest_is_zero = true) {
    auto given = members();
    given.push_back(extra);
    validate(run.signature(), {HostArgument::members(given, rest_is_zero)});
  };
  CHECK_ERROR(unknown_name, "with no member 'gian'; it has in, out,", validate_with({"gian", 1}));
  CHECK_ERROR(unknown_name, "with no element [2]", validate_with({"steps[2]", 1}));
  CHECK_ERROR(argument_count, "(job.size.rows): it is given twice",
              validate_with({"size.rows", 1}));
  CHECK_ERROR(scalar_range, "(job.low): 8 does not fit u32 : 3", validate_with({"low", 8}));
  CHECK_ERROR(element_type, "(job.mask)", validate_with({"mask", Tensor(std::vector<float>{1})}));
  CHECK_ERROR(
      overlap, "overlaps",
      validate(
          run.signature(),
          {HostArgument::members(
              {members()[0], {"out", HostArgument::same_as("job.in")}, members()[2], members()[3]},
              true)}));
  CHECK_ERROR(argument_count,
              "it lacks job.steps[0], job.steps[1], job.low, job.shift, job.mode, job.version;",
              validate_with({"gain", 1}, false));
}

GPU_TEST("restricted buffers that overlap still launch, and are a finding of the invoker") {
  const Kernel copy = load("structs::copy");
  CHECK_NOTHROW(copy.launch(stream, 4, x, x));
  const Tensor data(std::vector<float>{1, 2});
  CHECK(invoke(copy, stream, {2, data, data}).findings.empty());
  const Invocation invocation = invoke(copy, stream, {2, data, HostArgument::same_as("from")});
  REQUIRE(invocation.findings.size() == 1);
  CHECK(invocation.findings[0].kind == Invocation::Finding::Kind::restricted_overlap);
  CHECK(invocation["to"].element_text(1) == "2");
}
