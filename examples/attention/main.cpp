#include <algorithm>
#include <cmath>
#include <cstdio>
#include <model/kernels.hpp>
#include <random>
#include <vector>

#include "job.hpp"

namespace {

constexpr std::size_t n = 200;
constexpr std::size_t d = 32;

std::vector<float> random_matrix(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> matrix(n * d);
  for (float& value : matrix) value = std::normal_distribution<float>()(random);
  return matrix;
}

std::vector<double> attend_on_cpu(const Job& job, double scale) {
  std::vector<double> out(n * d);
  for (std::size_t row = 0; row < n; ++row) {
    double total = 0;
    for (std::size_t key = 0; key < n; ++key) {
      double score = 0;
      for (std::size_t i = 0; i < d; ++i) score += scale * job.q[row * d + i] * job.k[key * d + i];
      const double weight = job.mask[key] != 0 ? std::exp(score) : 0;
      total += weight;
      for (std::size_t i = 0; i < d; ++i) out[row * d + i] += weight * job.v[key * d + i];
    }
    for (std::size_t i = 0; i < d; ++i) out[row * d + i] /= total;
  }
  return out;
}

}  // namespace

int main() try {
  const std::vector<float> host_q = random_matrix(1), host_k = random_matrix(2),
                           host_v = random_matrix(3);
  std::vector<int> host_mask(n, 1);
  std::fill(host_mask.begin() + n / 2, host_mask.end(), 0);
  const float scale = 1 / std::sqrt(float{d});

  const kbuild::Stream stream{kbuild::Device{0}};
  const kbuild::Buffer<float> q{host_q, stream}, k{host_k, stream}, v{host_v, stream};
  const kbuild::Buffer<int> mask{host_mask, stream};
  kbuild::Buffer<float> out(n * d, stream);
  Job job{q.native_handle(),
          k.native_handle(),
          v.native_handle(),
          out.native_handle(),
          mask.native_handle(),
          n,
          d};
  model::attention::attend(stream, job, scale);

  const std::vector<float> result = out.to_host();
  const std::vector<double> expected = attend_on_cpu(
      {host_q.data(), host_k.data(), host_v.data(), nullptr, host_mask.data(), n, d}, scale);
  std::size_t right = 0;
  for (std::size_t i = 0; i < n * d; ++i) right += std::abs(result[i] - expected[i]) < 1e-4 ? 1 : 0;
  std::printf("attention: %zu of %zu elements match the CPU\n", right, n * d);

  job.v = host_v.data();
  try {
    model::attention::attend(stream, job, scale);
    return 1;
  } catch (const kbuild::Error& refusal) {
    std::printf("and with a host pointer in the struct: %s\n", refusal.what());
  }
  return right == n * d ? 0 : 1;
} catch (const kbuild::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
