// Works on PyTorch's memory and stream, and needs none of its headers.
#include <cstdio>
#include <kbuild/kbuild.hpp>
#include <kbuild/kernels.hpp>

/// Scales a tensor so that it sums to 1.
extern "C" bool normalize(CUstream_st* their_stream, float* tensor, std::size_t count) {
  try {
    const kbuild::StreamView stream(their_stream);
    const kbuild::BufferView<float> x(tensor, count, stream);
    // In a capture, the graph keeps this buffer and the kernel after both go out of scope.
    kbuild::Buffer<float> total(1, stream);
    kbuild_kernels::sum(stream, x, total);
    kbuild::Loader loader;
    loader.load("layers::normalize::divide").launch(stream, count, total, x);
    return true;
  } catch (const kbuild::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return false;
  }
}
