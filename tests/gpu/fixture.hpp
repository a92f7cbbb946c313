#pragma once

#include <algorithm>
#include <kbuild/kbuild.hpp>
#include <kbuild/tensor.hpp>
#include <random>
#include <vector>

#include "tests/support/checks.hpp"

inline constexpr kbuild::LaunchOptions one_thread{.grid = 1, .block = 1};

struct Gpu {
  /// The package that one back end built. The test case runs once for each.
  static std::string either_backend() {
    std::string package;
    SUBCASE("nvrtc") { package = "by_nvrtc::"; }
    SUBCASE("nvcc") { package = "by_nvcc::"; }
    return package;
  }

  /// Runs a kernel on one thread, and gives what it writes to its last argument.
  template <class Result, class... Args>
  Result result_of(const std::string& name, Args&&... args) {
    auto out = kbuild::Buffer<Result>::zeroed(1, stream);
    loader.load(name).launch(one_thread, stream, args..., out);
    return out.to_host()[0];
  }

  template <class T = float>
  std::vector<T> random_values(std::size_t count, float spread = 1) {
    std::normal_distribution<float> normal(0, spread);
    std::vector<T> values(count);
    for (T& value : values) {
      if constexpr (std::is_class_v<T>) {
        value = T::from(normal(random));
      } else {
        value = normal(random);
      }
    }
    return values;
  }

  kbuild::Loader loader;
  kbuild::Device device{0};
  kbuild::Stream stream{device};
  std::mt19937 random{7};
};

template <class T, class U>
void check_close(const std::vector<T>& actual, const std::vector<U>& expected,
                 kbuild::Tolerance tolerance = {}) {
  const kbuild::Comparison result =
      compare(kbuild::Tensor(actual), kbuild::Tensor(expected), tolerance);
  CHECK_MESSAGE(result.matches(), result.summary);
}

#define GPU_TEST(name) TEST_CASE_FIXTURE(Gpu, name)
