// The C library of release 1.1.
#include <cuda.h>
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <kbuild/kbuild.h>

#include <array>
#include <cstddef>
#include <fstream>
#include <iterator>
#include <string>

// Other languages declare these for themselves, so the layouts are released too.
static_assert(sizeof(kbuild_argument) == 48 && offsetof(kbuild_argument, integer) == 8 &&
              offsetof(kbuild_argument, real) == 16 && offsetof(kbuild_argument, data) == 24 &&
              offsetof(kbuild_argument, count) == 32 && offsetof(kbuild_argument, type) == 40);
static_assert(sizeof(kbuild_sizes) == 32 && offsetof(kbuild_sizes, along) == 8);
static_assert(sizeof(kbuild_launch_options) == 120 &&
              offsetof(kbuild_launch_options, block) == 32 &&
              offsetof(kbuild_launch_options, cluster) == 64 &&
              offsetof(kbuild_launch_options, shared_bytes) == 96 &&
              offsetof(kbuild_launch_options, has_shared_bytes) == 104 &&
              offsetof(kbuild_launch_options, cooperative) == 108 &&
              offsetof(kbuild_launch_options, programmatic) == 112);
static_assert(sizeof(kbuild_named_value) == 24 && offsetof(kbuild_named_value, number) == 8 &&
              offsetof(kbuild_named_value, text) == 16);
static_assert(KBUILD_INT == 1 && KBUILD_UINT == 2 && KBUILD_REAL == 3 && KBUILD_VALUE == 4 &&
              KBUILD_BUFFER == 5 && KBUILD_CONST_BUFFER == 6);

namespace {

/// The error's name, or "ok".
std::string outcome(kbuild_error* error) {
  std::string name = error == nullptr ? "ok" : kbuild_error_name(error);
  kbuild_error_free(error);
  return name;
}

/// A program that has its own context and memory.
struct Program {
  Program() {
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    REQUIRE(cuMemAlloc(&memory, 1000 * sizeof(float)) == CUDA_SUCCESS);
    REQUIRE(outcome(kbuild_type_named("f32", &f32)) == "ok");
    REQUIRE(outcome(kbuild_loader_create(&loader)) == "ok");
    REQUIRE(outcome(kbuild_add_search_path(loader, FIXTURES "/v1/v1.kpack")) == "ok");
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    kbuild_kernel_free(kernel);
    kbuild_loader_free(loader);
    cuMemFree(memory);
    cuCtxPopCurrent(&context);
  }

  void* data() const { return reinterpret_cast<void*>(memory); }

  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  const kbuild_type* f32 = nullptr;
  kbuild_loader* loader = nullptr;
  kbuild_kernel* kernel = nullptr;
};

}  // namespace

TEST_CASE("a program that was linked earlier finds its symbols' version") {
  for (const char* name : {"kbuild_load", "kbuild_launch", "kbuild_launch_family"})
    CHECK(dlvsym(RTLD_DEFAULT, name, "KBUILD_1.1") != nullptr);
}

TEST_CASE_FIXTURE(Program, "a kernel launches, and a wrong call gives a code and a message") {
  REQUIRE(outcome(kbuild_load(loader, "v1::kernels::scale", &kernel)) == "ok");
  std::array arguments{kbuild_uint(1000), kbuild_real(2),
                       kbuild_const_buffer(data(), KBUILD_UNKNOWN_COUNT, f32),
                       kbuild_buffer(data(), 1000, f32)};
  CHECK(outcome(kbuild_launch(kernel, nullptr, nullptr, arguments.data(), 4)) == "ok");
  arguments[0] = kbuild_int(999);
  kbuild_error* error = kbuild_launch(kernel, nullptr, nullptr, arguments.data(), 4);
  REQUIRE(error != nullptr);
  CHECK(kbuild_error_code(error) == 206);
  CHECK(std::string(kbuild_error_message(error)).find("999") != std::string::npos);
  CHECK(outcome(error) == "extent");
}

TEST_CASE_FIXTURE(Program, "a kernel loads from bytes, and describes itself") {
  std::ifstream file(FIXTURES "/v1/out/v1/kernels__scale.bin", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  REQUIRE(outcome(kbuild_load_bytes(loader, bytes.data(), bytes.size(), &kernel)) == "ok");
  const kbuild_signature* signature = kbuild_kernel_signature(kernel);
  CHECK(std::string(kbuild_signature_name(signature)) == "v1::kernels::scale");
  CHECK(std::string(kbuild_signature_contract(signature)).starts_with("(n, a, x[n], y[== n])"));
  CHECK(kbuild_parameter_count(signature) == 4);
  CHECK(std::string(kbuild_parameter_name(signature, 2)) == "x");
  CHECK(std::string(kbuild_parameter_type(signature, 2)) == "const f32*");
  CHECK(kbuild_parameter_size(signature, 1) == 4);
  CHECK(kbuild_parameter_is_writable(signature, 2) == 0);
  CHECK(kbuild_parameter_is_writable(signature, 3) == 1);
}

TEST_CASE_FIXTURE(Program, "a call with a struct is checked, and gives its geometry") {
  kbuild_signature* signature = nullptr;
  const kbuild_type* range_type = nullptr;
  const kbuild_type* mode_type = nullptr;
  const kbuild_type* bool_type = nullptr;
  REQUIRE(outcome(kbuild_load_signature(loader, "v1::kernels::limit", &signature)) == "ok");
  REQUIRE(outcome(kbuild_struct_type("Range", 8, 4, &range_type)) == "ok");
  REQUIRE(outcome(kbuild_struct_type("Mode", 2, 2, &mode_type)) == "ok");
  REQUIRE(outcome(kbuild_type_named("bool", &bool_type)) == "ok");
  const std::array range{1, 2};
  const short mode = 1;
  bool on = true;
  const std::array arguments{kbuild_value(range.data(), range_type), kbuild_value(&mode, mode_type),
                             kbuild_value(&on, bool_type), kbuild_null()};
  const kbuild_launch_options options{.block = {2, {8, 4}}};
  kbuild_launch_options resolved{};
  CHECK(outcome(kbuild_check(signature, &options, arguments.data(), 4, &resolved)) == "ok");
  CHECK(resolved.grid.along[0] == 2);
  CHECK(resolved.block.along[1] == 4);
  CHECK(resolved.shared_bytes == 16);
  on = false;
  CHECK(outcome(kbuild_check(signature, nullptr, arguments.data(), 4, nullptr)) == "requirement");
  kbuild_signature_free(signature);
}

TEST_CASE_FIXTURE(Program, "a variable is written and read") {
  REQUIRE(outcome(kbuild_load(loader, "v1::kernels::report", &kernel)) == "ok");
  const float written = 1.5;
  float read = 0;
  CHECK(outcome(kbuild_write_variable(kernel, "gain", &written, 4, nullptr)) == "ok");
  CHECK(outcome(kbuild_read_variable(kernel, "gain", &read, 4, nullptr)) == "ok");
  CHECK(read == written);
}

TEST_CASE_FIXTURE(Program, "a family launches by its named values") {
  kbuild_family* family = nullptr;
  REQUIRE(outcome(kbuild_add_search_path(loader, FIXTURES "/v2_families/tuned.kpack")) == "ok");
  REQUIRE(outcome(kbuild_load_family(loader, "tuned::kernels::fill", &family)) == "ok");
  const std::array arguments{kbuild_int(1000), kbuild_buffer(data(), 1000, f32)};
  const auto launch_as = [&](const char* type) {
    const std::array named{kbuild_named_value{"Step", 2, nullptr},
                           kbuild_named_value{"T", 0, type}};
    return outcome(
        kbuild_launch_family(family, named.data(), 2, nullptr, nullptr, arguments.data(), 2));
  };
  CHECK(launch_as("f32") == "ok");
  CHECK(launch_as("f64") == "no_variant");
  kbuild_family_free(family);
}
