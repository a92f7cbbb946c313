#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Grey, a byte to a pixel.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels;
};

/// A PGM or PPM file, plain or binary, of 8 or 16 bits.
Image read_image(const std::string& path);
void write_image(const std::string& path, const Image& image);
Image test_image();

/// What the kernels compute, on the CPU.
Image reference_edges(const Image& image);
