#include <algorithm>
#include <cstdlib>

#include "image.hpp"

namespace {

/// Applies the filter that is the product of these two.
std::vector<int> filtered(const Image& image, const std::vector<int>& across,
                          const std::vector<int>& down) {
  const int size = static_cast<int>(across.size());
  std::vector<int> sums;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      int& sum = sums.emplace_back();
      for (int i = 0; i < size * size; ++i) {
        const std::size_t row = std::clamp(y + i / size - size / 2, 0, image.height - 1);
        const std::size_t column = std::clamp(x + i % size - size / 2, 0, image.width - 1);
        sum += down[i / size] * across[i % size] * image.pixels[row * image.width + column];
      }
    }
  }
  return sums;
}

}  // namespace

Image reference_edges(const Image& image) {
  Image blurred{image.width, image.height, {}};
  for (const int sum : filtered(image, {1, 4, 6, 4, 1}, {1, 4, 6, 4, 1}))
    blurred.pixels.push_back(static_cast<std::uint8_t>((sum + 128) / 256));

  std::vector<int> strengths = filtered(blurred, {-1, 0, 1}, {1, 2, 1});
  const std::vector<int> down = filtered(blurred, {1, 2, 1}, {-1, 0, 1});
  for (std::size_t i = 0; i < down.size(); ++i)
    strengths[i] = std::abs(strengths[i]) + std::abs(down[i]);

  const int top = std::max(*std::max_element(strengths.begin(), strengths.end()), 1);
  Image edges{image.width, image.height, {}};
  for (const int strength : strengths)
    edges.pixels.push_back(static_cast<std::uint8_t>(strength * 255 / top));
  return edges;
}
