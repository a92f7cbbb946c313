#include <kbuild/kbuild.h>

#include "fixture.hpp"
#include "tests/sources/structs.hpp"

namespace {

/// "name: message", or nothing on success.
std::string outcome(kbuild_error* error) {
  std::string text =
      error == nullptr ? ""
                       : std::string(kbuild_error_name(error)) + ": " + kbuild_error_message(error);
  kbuild_error_free(error);
  return text;
}

struct FromC : Gpu {
  FromC() {
    REQUIRE(outcome(kbuild_loader_create(&its_loader)).empty());
    REQUIRE(outcome(kbuild_add_search_path(its_loader, OUT_DIR)).empty());
    REQUIRE(outcome(kbuild_type_named("f32", &f32)).empty());
    open("fixtures::annotated::saxpy");
  }
  FromC(const FromC&) = delete;
  FromC& operator=(const FromC&) = delete;
  ~FromC() {
    kbuild_loader_free(its_loader);
    kbuild_kernel_free(kernel);
  }

  void open(const char* name) {
    kbuild_kernel_free(kernel);
    REQUIRE(outcome(kbuild_load(its_loader, name, &kernel)).empty());
  }
  std::string launch(kbuild_argument last, const kbuild_launch_options* options = nullptr) {
    const std::array arguments{kbuild_int(4), kbuild_real(2),
                               kbuild_const_buffer(x.native_handle(), 4, f32), last};
    return outcome(kbuild_launch(kernel, options, stream.native_handle(), arguments.data(), 4));
  }

  kbuild_loader* its_loader = nullptr;
  kbuild_kernel* kernel = nullptr;
  const kbuild_type* f32 = nullptr;
};

#define C_TEST(name) TEST_CASE_FIXTURE(FromC, name)

}  // namespace

C_TEST("C launches on the caller's pointers and stream") {
  fake::settings().on_launch = run_saxpy;
  CHECK(launch(kbuild_buffer(y.native_handle(), 4, f32)).empty());
  CHECK(y.to_host() == std::vector<float>{12, 24, 36, 48});
  const kbuild_launch_options options{.block = {1, {2}}, .shared_bytes = 8, .has_shared_bytes = 1};
  const fake::Launch made =
      seen([&] { launch(kbuild_buffer(y.native_handle(), KBUILD_UNKNOWN_COUNT, f32), &options); });
  CHECK(made.grid == std::array{2U, 1U, 1U});
  CHECK(made.shared_bytes == 8);
  CHECK(made.stream == stream.native_handle());
}

C_TEST("C gets each refusal as a code and the finished message") {
  std::array<float, 4> host{};
  const kbuild_type* i32 = nullptr;
  kbuild_type_named("i32", &i32);
  CHECK_HAS(launch(kbuild_buffer(y.native_handle(), 3, f32)), "extent: cannot launch fixtures::");
  CHECK_HAS(launch(kbuild_buffer(y.native_handle() + 1, 4, f32)),
            "(y): needs n = 4 elements, but the buffer holds 3");
  CHECK_HAS(launch(kbuild_buffer(host.data(), 4, f32)), "host_pointer");
  CHECK_HAS(launch(kbuild_buffer(y.native_handle(), 4, i32)), "element_type");
  CHECK_HAS(launch(kbuild_const_buffer(y.native_handle(), 4, f32)), "const_buffer");
  CHECK_HAS(launch(kbuild_null()), "(y): it is null");
  CHECK_HAS(launch(kbuild_buffer(nullptr, 4, f32)), "(y): it is null");
  CHECK_HAS(launch(kbuild_buffer(y.native_handle(), 4, nullptr)), "an argument's type is NULL");
  CHECK_HAS(launch({}), "unknown kind 0");
  CHECK_HAS(outcome(kbuild_launch(nullptr, nullptr, stream.native_handle(), nullptr, 0)),
            "the kernel is NULL");
  kbuild_kernel* absent = kernel;
  kbuild_error* error = kbuild_load(its_loader, "fixtures::annotated::saxpi", &absent);
  CHECK(kbuild_error_code(error) == static_cast<int>(kbuild::ErrorCode::unknown_name));
  CHECK_HAS(outcome(error), "saxpy");
  CHECK(absent == nullptr);
  CHECK(fake::count("cuLaunchKernelEx") == 0);
}

C_TEST("C reads a signature, and checks a struct against it") {
  const kbuild_signature* saxpy_signature = kbuild_kernel_signature(kernel);
  CHECK(std::string(kbuild_parameter_name(saxpy_signature, 2)) == "x");
  CHECK(std::string(kbuild_parameter_type(saxpy_signature, 2)) == "const f32*");
  CHECK(kbuild_parameter_is_writable(saxpy_signature, 3) == 1);
  CHECK(kbuild_parameter_name(saxpy_signature, kbuild_parameter_count(saxpy_signature)) == nullptr);

  kbuild_signature* signature = nullptr;
  const kbuild_type* type = nullptr;
  kbuild_load_signature(its_loader, "fixtures::structs::shapes::run", &signature);
  kbuild_struct_type("shapes::Job", sizeof(shapes::Job), alignof(shapes::Job), &type);
  shapes::Job job{};
  job.size.rows = 129;
  const kbuild_argument argument = kbuild_value(&job, type);
  kbuild_launch_options resolved{};
  CHECK(outcome(kbuild_check(signature, nullptr, &argument, 1, &resolved)).empty());
  CHECK(resolved.grid.along[0] == 2);
  job.size.cols = 1;
  CHECK_HAS(outcome(kbuild_check(signature, nullptr, &argument, 1, nullptr)),
            "(job.in): it is null");
  kbuild_signature_free(signature);
}

TEST_CASE_FIXTURE(FromC, "C launches a family") {
  kbuild_family* family = nullptr;
  REQUIRE(outcome(kbuild_load_family(its_loader, "kin::families::attend", &family)).empty());
  kbuild::Buffer<float> q(128, stream);
  const std::array arguments{kbuild_const_buffer(q.native_handle(), 128, f32),
                             kbuild_buffer(q.native_handle(), 128, f32), kbuild_int(1)};
  const auto launch_with = [&](kbuild_named_value named) {
    return outcome(kbuild_launch_family(family, &named, 1, nullptr, stream.native_handle(),
                                        arguments.data(), 3));
  };
  CHECK_HAS(seen([&] { CHECK(launch_with({"D", 128, nullptr}).empty()); }).symbol, "IfLi128ELi64E");
  CHECK_HAS(launch_with({"T", 0, "f64"}), "no_variant: cannot launch kin::families::attend");
  kbuild_family_free(family);
}
