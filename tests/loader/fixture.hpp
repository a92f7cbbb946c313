#pragma once

#include <kbuild/kbuild.hpp>
#include <vector>

#include "tests/fake_driver/fake_driver.hpp"
#include "tests/support/checks.hpp"

/// Each test that uses it also proves that nothing leaks, and that the context stack is left alone.
class Clean {
 public:
  Clean() { fake::reset(); }
  Clean(const Clean&) = delete;
  Clean& operator=(const Clean&) = delete;
  ~Clean() {
    CHECK(fake::live_objects() == objects_);
    CHECK(fake::context_depth() == 0);
    CHECK(fake::has_default_capture_mode());
    fake::reset();
  }

 private:
  std::size_t objects_ = fake::live_objects();
};

template <class T>
T argument(const fake::Launch& launch, int index) {
  return *static_cast<const T*>(launch.arguments[index]);
}

struct Gpu : Clean {
  kbuild::Kernel load(const std::string& name) { return loader.load("fixtures::" + name); }

  /// The launch that `launch()` hands to the driver.
  template <class Launch>
  static fake::Launch seen(Launch launch) {
    fake::Launch last{};
    fake::settings().on_launch = [&](const fake::Launch& made) { last = made; };
    launch();
    fake::settings().on_launch = nullptr;
    return last;
  }

  static void run_saxpy(const fake::Launch& launch) {
    for (int i = 0; i < argument<int>(launch, 0); ++i) {
      argument<float*>(launch, 3)[i] += argument<float>(launch, 1) * argument<float*>(launch, 2)[i];
    }
  }

  kbuild::Loader loader;
  kbuild::Device device{0};
  kbuild::Stream stream{device};
  kbuild::Kernel saxpy = load("annotated::saxpy");
  kbuild::Buffer<float> x{std::vector<float>{1, 2, 3, 4}, stream};
  kbuild::Buffer<float> y{std::vector<float>{10, 20, 30, 40}, stream};
};

#define GPU_TEST(name) TEST_CASE_FIXTURE(Gpu, name)
