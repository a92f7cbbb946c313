// edges [PHOTOGRAPH.pgm|ppm [OUTPUT.pgm]]: blurs an image, and writes its edges.
#include <cstdio>
#include <photo/kernels.hpp>

#include "image.hpp"

namespace {

Image find_edges(const Image& image, kbuild::StreamView stream) {
  using namespace photo::filters;
  const std::size_t n = image.pixels.size();
  kbuild::Buffer<std::uint8_t> pixels{image.pixels, stream}, blurred{n, stream};
  kbuild::Buffer<int> strengths{n, stream};
  auto top = kbuild::Buffer<int>::zeroed(1, stream);

  blur(stream, image.width, image.height, pixels, blurred);
  sobel(stream, image.width, image.height, blurred, strengths);
  greatest_i32(stream, n, strengths, top);
  stretch(stream, n, strengths, top, pixels);
  return {image.width, image.height, pixels.to_host()};
}

}  // namespace

int main(int argc, char** argv) try {
  const Image image = argc > 1 ? read_image(argv[1]) : test_image();
  const char* output = argc > 2 ? argv[2] : "edges.pgm";
  const Image edges = find_edges(image, kbuild::Stream{kbuild::Device{0}});
  write_image(output, edges);

  const bool matches = edges.pixels == reference_edges(image).pixels;
  std::printf("wrote %s, %d x %d, which %s the CPU's result\n", output, edges.width, edges.height,
              matches ? "matches" : "DIFFERS FROM");
  return matches ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
