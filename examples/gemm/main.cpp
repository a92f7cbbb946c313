#include <cstdio>
#include <matmul/kernels.hpp>
#include <vector>

int main() try {
  const kbuild::Stream stream{kbuild::Device{0}};
  const kbuild::Family family = kbuild::load_family("matmul::gemm::gemm");
  const int n = 3000, k = 1000;
  bool all_right = true;
  for (const int m : {3, 100, 2000}) {
    const kbuild::Buffer<float> a(std::vector(m * k, 2.0F), stream);
    const kbuild::Buffer<float> b(std::vector(k * n, 3.0F), stream);
    kbuild::Buffer<float> c(m * n, stream);
    matmul::gemm::gemm(stream, m, n, k, a, b, c);

    const bool is_right = c.to_host() == std::vector(m * n, 6.0F * k);
    const kbuild::Kernel& chosen = family.choose({}, stream.device(), m, n, k, a, b, c);
    std::printf("m = %d: %s is %s\n", m, chosen.signature().name().c_str(),
                is_right ? "right" : "WRONG");
    all_right = all_right && is_right;
  }
  return all_right ? 0 : 1;
} catch (const kbuild::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
