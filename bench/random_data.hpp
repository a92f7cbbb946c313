#pragma once

#include <algorithm>
#include <kbuild/kbuild.hpp>
#include <random>
#include <vector>

/// Zeros can run faster than real data. `make(bits)` gives an element; a block of them repeats.
template <class T, class Make>
kbuild::Buffer<T> random_buffer(std::size_t count, kbuild::StreamView stream, Make make) {
  std::mt19937 random(1);
  std::vector<T> block(std::min<std::size_t>(count, 1 << 20));
  for (T& value : block) value = make(random());
  kbuild::Buffer<T> buffer(count, stream);
  buffer.upload(block);
  for (std::size_t done = block.size(); done < count; done *= 2) {
    const std::size_t size = std::min(done, count - done);
    buffer.slice(done, size).copy_from(buffer.slice(0, size));
  }
  return buffer;
}

/// From -1 to 1.
inline float unit_float(std::uint32_t bits) { return static_cast<float>(bits >> 8) * 0x1p-23F - 1; }
