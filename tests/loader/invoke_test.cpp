#include <cmath>
#include <cstring>
#include <kbuild/invoke.hpp>

#include "fixture.hpp"

using namespace kbuild;
using Floats = std::vector<float>;

namespace {

/// Has the fake GPU write ones to elements `first` to `end` of a kernel's second argument.
void write_ones(int first, int end) {
  fake::settings().on_launch = [=](const fake::Launch& launch) {
    for (int i = first; i < end; ++i) argument<float*>(launch, 1)[i] = 1;
  };
}

Comparison compared(const Floats& actual, const Floats& expected, Tolerance tolerance = {}) {
  return compare(Tensor(actual), Tensor(expected), tolerance);
}

}  // namespace

GPU_TEST("an invocation returns what the kernel may write") {
  fake::settings().on_launch = run_saxpy;
  const Invocation result =
      invoke(saxpy, stream, {2, 2.0, Tensor(Floats{1, 2}), Tensor(Floats{1, 1})});
  CHECK(result["y"].values<float>() == Floats{3, 5});
  CHECK(result.findings.empty());
  CHECK_ERROR(unknown_name, "it writes: y", result["x"]);
  CHECK_ERROR(element_type, "holds f32, not i32", result["y"].values<int>());
}

GPU_TEST("a wrong invocation allocates nothing") {
  fake::reset();
  CHECK_ERROR(extent, "holds 1", invoke(saxpy, stream, {2, 1, Tensor(Floats{1}), Output{}}));
  CHECK_ERROR(extent, "needs a length", invoke(load("shared_state::report"), stream, {Output{}}));
  CHECK(fake::count("cuMemAllocAsync") == 0);
}

GPU_TEST("guards and poison show stray and missing writes") {
  const auto findings = [&] {
    std::string text;
    for (const auto& finding :
         invoke(load("annotated::off_by_one"), stream, {4, Output{}}).findings)
      text += finding.message;
    return text;
  };
  write_ones(0, 4);
  CHECK(findings().empty());
  write_ones(0, 5);
  CHECK(findings() == "out: the kernel wrote past the end, at element 4 of a buffer of 4");
  write_ones(-1, 4);
  CHECK_HAS(findings(), "before the start, at element -1");
  write_ones(0, 3);
  CHECK(findings() == "out: the kernel never wrote 1 of 4 elements; the first is at 3");
  fake::settings().on_launch = [](const fake::Launch& launch) {
    std::memset(argument<float*>(launch, 1), 0xff, 16);
  };
  CHECK_MESSAGE(findings().empty(), "a kernel may write what the poison is");
}

GPU_TEST("the first run whose bits differ is named") {
  const HostArguments arguments{2, 1, Tensor(Floats{0, 0}), Tensor(Floats{0, 0})};
  CHECK(!find_instability(saxpy, stream, arguments, 5));
  int run = 0;
  fake::settings().on_launch = [&](const fake::Launch& launch) {
    argument<float*>(launch, 3)[1] = ++run < 3 ? 0.0F : -0.0F;
  };
  CHECK(find_instability(saxpy, stream, arguments, 5) ==
        "run 3 differs from run 1 in y: 1 of 2 elements differ; the first is at 1: -0, expected 0");
}

TEST_CASE("comparison gives the count and the worst element, and minds NaNs") {
  CHECK(compared({1, 2.5, 7}, {1, 2, 3}).summary ==
        "2 of 3 elements differ; the worst is at 2: 7, expected 3");
  CHECK(compared({1.5, 110}, {1, 100}, {.absolute = 0.5}).index == 1);
  CHECK(compared({1.5, 110}, {1, 100}, {.relative = 0.2}).index == 0);
  CHECK(compared({1 + 0x1p-22F}, {1}, {.ulps = 2}).matches());
  CHECK(!compared({1 + 0x1p-22F}, {1}, {.ulps = 1}).matches());
  CHECK(compared({0x1p-149F}, {-0x1p-149F}, {.ulps = 2}).matches());
  CHECK(compared({NAN, INFINITY}, {NAN, INFINITY}).matches());
  CHECK(compared({NAN, 1, 1}, {1, NAN, INFINITY}, {1e30, 1e30, UINT64_MAX}).mismatches == 3);
  CHECK(!compare(Tensor(std::vector{INT64_MAX}), Tensor(std::vector{INT64_MAX - 1})).matches());
  CHECK_ERROR(extent, "1 element with a reference of 2", compared({1}, {1, 2}));
}
