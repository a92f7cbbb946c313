#include "image.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <stdexcept>

namespace {

/// -1 where there is none.
int read_number(std::istream& in) {
  while ((in >> std::ws).peek() == '#')
    in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  int number = -1;
  return in >> number ? number : -1;
}

}  // namespace

Image read_image(const std::string& path) {
  const auto refusal = [&](const char* why) {
    return std::runtime_error("cannot read " + path + ": " + why);
  };
  std::ifstream in(path, std::ios::binary);
  if (!in) throw refusal("it cannot be opened");
  const int kind = in.get() == 'P' ? in.get() - '0' : 0;
  if (kind != 2 && kind != 3 && kind != 5 && kind != 6)
    throw refusal("it is not a PGM or PPM image; convert it to one");
  Image image;
  image.width = read_number(in);
  image.height = read_number(in);
  const int white = read_number(in);
  if (std::min({image.width, image.height, white}) < 1 || white > 65535)
    throw refusal("its header is not valid");
  in.get();

  const auto sample = [&] {
    int value = kind < 5 ? read_number(in) : in.get();
    if (kind >= 5 && white > 255) value = value * 256 + in.get();
    if (in.fail() || value < 0 || value > white)
      throw refusal("its pixels are cut short or not valid");
    return value * 255 / white;
  };
  for (std::int64_t left = std::int64_t{image.width} * image.height; left > 0; --left) {
    int grey = sample();
    if (kind % 3 == 0) {
      const int green = sample();
      grey = (77 * grey + 150 * green + 29 * sample()) / 256;
    }
    image.pixels.push_back(static_cast<std::uint8_t>(grey));
  }
  return image;
}

void write_image(const std::string& path, const Image& image) {
  std::ofstream out(path, std::ios::binary);
  out << "P5\n" << image.width << ' ' << image.height << "\n255\n";
  out << std::string(image.pixels.begin(), image.pixels.end());
  if (!out.flush()) throw std::runtime_error("cannot write " + path);
}

Image test_image() {
  Image image{641, 479, {}};
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const bool in_disc = (x - 320) * (x - 320) + (y - 240) * (y - 240) < 150 * 150;
      image.pixels.push_back(
          static_cast<std::uint8_t>(in_disc ? 230 : (x / 64 + y / 64) % 2 * 90 + y / 8));
    }
  }
  return image;
}
