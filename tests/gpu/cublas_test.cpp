#include <kbuild/cublas.hpp>
#include <optional>

#include "their_capture.hpp"

using namespace kbuild;

TEST_CASE_TEMPLATE("cuBLAS multiplies row-major matrices, in a graph too", T, Half, BFloat16) {
  Gpu gpu;
  constexpr std::size_t m = 3, n = 37, k = 50;
  const std::vector<T> host_a = gpu.random_values<T>(m * k), host_w = gpu.random_values<T>(n * k);
  const Buffer<T> a(host_a, gpu.stream), w(host_w, gpu.stream);
  Buffer<float> c(m * n, gpu.stream);
  const Cublas cublas(gpu.stream);
  const Graph graph = Graph::capture(gpu.stream, [&] { cublas.matmul({m, n, k}, a, w, c, 0.5F); });
  cublas.matmul({m, n, k}, a, w, c);
  graph.launch(gpu.stream);

  std::vector<double> expected(m * n);
  for (std::size_t i = 0; i < m * n * k; ++i) {
    expected[i / k] += 1.5 * static_cast<float>(host_a[i / k / n * k + i % k]) *
                       static_cast<float>(host_w[i % (n * k)]);
  }
  check_close(c.to_host(), expected, {.absolute = 1e-4});
  CHECK_ERROR(extent, "w: needs n * k = 1900", cublas.matmul({1, n + 1, k}, a, w, c));
  CHECK_ERROR(wrong_stream, "a: the buffer belongs",
              Cublas(Stream{gpu.device}).matmul({m, n, k}, a, w, c));
}

TEST_CASE_FIXTURE(TheirCapture,
                  "someone else's capture keeps one cuBLAS handle, and survives another") {
  std::optional<Cublas> used(theirs), unused(stream);
  const Buffer<Half> a(std::vector{Half::from(3)}, theirs);
  auto c = Buffer<float>::zeroed(1, theirs);
  capture([&] {
    used->matmul({1, 1, 1}, a, a, c);
    used.reset();
    unused.reset();
  });
  replay();
  CHECK(c.to_host()[0] == 9);
}
