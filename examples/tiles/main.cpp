#include <cstdio>
#include <numeric>
#include <tma/kernels.hpp>
#include <vector>

int main() try {
  const std::size_t rows = 100, cols = 76;
  std::vector<float> host(rows * cols);
  std::iota(host.begin(), host.end(), 0.0f);

  const kbuild::Stream stream{kbuild::Device{0}};
  kbuild::Buffer<float> matrix{host, stream}, out(host.size(), stream);
  const kbuild::TensorMap map(matrix, {.shape = {rows, cols}, .box = {8, 32}});
  tma::tiles::transpose(stream, map, rows, cols, out);
  const std::vector<float> result = out.to_host();

  std::size_t right = 0;
  for (std::size_t i = 0; i < host.size(); ++i)
    right += result[i % cols * rows + i / cols] == host[i] ? 1 : 0;
  std::printf("transpose by TMA: %zu of %zu elements match the CPU\n", right, host.size());
  return right == host.size() ? 0 : 1;
} catch (const kbuild::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
