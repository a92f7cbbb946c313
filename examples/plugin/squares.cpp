#include <cstdio>
#include <kbuild/kbuild.hpp>

extern "C" int run_effect(const char* name) try {
  const kbuild::Kernel kernel = kbuild::load_kernel(name);
  const kbuild::Stream stream{kbuild::Device{0}};
  auto out = kbuild::Buffer<int>::zeroed(5, stream);
  kernel.launch({.grid = 1, .block = out.size()}, stream, out);
  for (const int value : out.to_host()) std::printf("%d ", value);
  std::printf("\n");
  return 0;
} catch (const kbuild::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
