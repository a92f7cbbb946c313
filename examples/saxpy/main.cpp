#include <cstdio>
#include <kbuild/kbuild.hpp>
#include <numeric>
#include <vector>

int main() try {
  const std::size_t n = 1024;
  std::vector<float> host_x(n), host_y(n, 1);
  std::iota(host_x.begin(), host_x.end(), 0.0f);

  kbuild::Kernel saxpy = kbuild::load_kernel("demo::blas::saxpy");
  kbuild::Stream stream{kbuild::Device{0}};
  kbuild::Buffer<float> x{host_x, stream}, y{host_y, stream};
  saxpy.launch(stream, n, 2.0f, x, y);
  std::vector<float> result = y.to_host();

  std::size_t right = 0;
  for (std::size_t i = 0; i < n; ++i) right += result[i] == host_y[i] + 2 * host_x[i] ? 1 : 0;
  std::printf("saxpy on %s: %zu of %zu elements match the CPU\n", stream.device().name().c_str(),
              right, n);
  return right == n ? 0 : 1;
} catch (const kbuild::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
