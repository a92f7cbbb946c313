#include "kbuild/kernels.hpp"

namespace kbuild_kernels {

void sum(kbuild::StreamView stream, kbuild::BufferView<const float> x,
         kbuild::BufferView<float> out) {
  constexpr std::size_t run = 16384;  // of partial_sums, whose contract would refuse a wrong figure
  if (x.size() <= run) return reduce::partial_sums(stream, x.size(), x, out);
  kbuild::Buffer<float> partials((x.size() + run - 1) / run, stream);
  reduce::partial_sums(stream, x.size(), x, partials);
  sum(stream, partials, out);
}

}  // namespace kbuild_kernels
