// One step of a toy decoder, captured once into a graph and replayed for each token:
// probabilities = softmax(weights * rms_norm(embedding)).
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <kbuild/cublas.hpp>
#include <kbuild/kernels.hpp>
#include <random>
#include <span>
#include <vector>

namespace {

using kbuild::BFloat16;
using kbuild::Buffer;

constexpr std::size_t hidden = 256;
constexpr std::size_t vocabulary = 1000;
constexpr float epsilon = 1e-6F;

std::vector<BFloat16> random_matrix(unsigned seed, float spread) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, spread);
  std::vector<BFloat16> values(vocabulary * hidden);
  for (BFloat16& value : values) value = BFloat16::from(normal(random));
  return values;
}

std::vector<double> step_on_cpu(std::span<const BFloat16> x, const std::vector<BFloat16>& weights) {
  double squares = 0;
  for (const BFloat16 value : x) squares += std::pow(static_cast<float>(value), 2);
  const double scale = 1 / std::sqrt(squares / hidden + epsilon);
  std::vector<double> probabilities(vocabulary);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    probabilities[i / hidden] +=
        scale * static_cast<float>(x[i % hidden]) * static_cast<float>(weights[i]);
  }
  double total = 0;
  for (double& value : probabilities) total += value = std::exp(value);
  for (double& value : probabilities) value /= total;
  return probabilities;
}

}  // namespace

int main() try {
  const std::vector<BFloat16> embeddings = random_matrix(1, 1);
  const std::vector<BFloat16> host_weights = random_matrix(2, 0.1F);

  const kbuild::Stream stream{kbuild::Device{0}};
  const kbuild::Cublas cublas(stream);
  const Buffer<BFloat16> weights{host_weights, stream};
  const Buffer<BFloat16> gains{std::vector(hidden, BFloat16::from(1)), stream};
  Buffer<BFloat16> x{hidden, stream}, normed{hidden, stream};
  Buffer<float> logits{vocabulary, stream}, probabilities{vocabulary, stream};
  kbuild::Pinned<BFloat16> input{hidden, stream.device()};
  kbuild::Pinned<float> output{vocabulary, stream.device()};

  const kbuild::Graph step = kbuild::Graph::capture(stream, [&] {
    x.upload_async(input);
    kbuild_kernels::rows::rms_norm_bf16(stream, 1, hidden, epsilon, x, gains, normed);
    cublas.matmul({.m = 1, .n = vocabulary, .k = hidden}, normed, weights, logits);
    kbuild_kernels::rows::softmax_f32(stream, 1, vocabulary, logits, probabilities);
    probabilities.download_async(output);
  });

  double worst = 0;
  std::size_t token = 0;
  for (int position = 0; position < 8; ++position) {
    const auto embedding = std::span(embeddings).subspan(token * hidden, hidden);
    std::copy(embedding.begin(), embedding.end(), input.begin());
    step.launch(stream);
    stream.synchronize();

    const std::vector<double> expected = step_on_cpu(embedding, host_weights);
    for (std::size_t i = 0; i < vocabulary; ++i) {
      const double error = std::abs(output[i] / expected[i] - 1);
      if (!(error <= worst) && !std::isnan(worst)) worst = error;
    }
    token = std::max_element(output.begin(), output.end()) - output.begin();
    std::printf("%zu ", token);
  }
  std::printf("\nthe probabilities are within %.1f%% of the CPU's\n", 100 * worst);
  return worst < 0.03 ? 0 : 1;  // bf16 has eight bits
} catch (const kbuild::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
