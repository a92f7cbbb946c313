#include "artifacts/bounds.hpp"

#include <charconv>

#include "artifacts/elf.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Sizes = std::vector<std::uint32_t>;

/// One thing that a kernel can ask for, as PTX and a cubin's `.nv.info` section name it.
struct Directive {
  std::string_view name;
  char attribute;
  void (*apply)(Bounds& bounds, const Sizes& sizes);
};

void limit_threads(Bounds& bounds, const Sizes& sizes) {
  bounds.max_threads = sizes[0] * sizes[1] * sizes[2];
}

constexpr char no_attribute = -1;
constexpr Directive known_directives[] = {
    {".maxntid", 0x05, limit_threads},
    {".reqntid", 0x10,
     [](Bounds& bounds, const Sizes& sizes) {
       limit_threads(bounds, sizes);
       bounds.block = sizes;
     }},
    {".minnctapersm", no_attribute,
     [](Bounds& bounds, const Sizes& sizes) { bounds.min_blocks = sizes[0]; }},
    {".reqnctapercluster", 0x3d,
     [](Bounds& bounds, const Sizes& sizes) { bounds.cluster = sizes; }},
    {".explicitcluster", 0x3e, [](Bounds& bounds, const Sizes&) { bounds.needs_cluster = true; }},
    {".maxclusterrank", 0x3f,
     [](Bounds& bounds, const Sizes& sizes) { bounds.max_cluster_blocks = sizes[0]; }},
    {".blocksareclusters", 0x5b,
     [](Bounds& bounds, const Sizes&) { bounds.grid_counts_clusters = true; }}};

std::string without_line_comments(std::string_view text) {
  return join(split(text, "\n"), "\n",
              [](std::string_view line) { return line.substr(0, line.find("//")); });
}

Bounds bounds_in_ptx(std::string_view ptx, std::string_view symbol) {
  const std::string text = without_line_comments(ptx);
  for (std::size_t at = 0; (at = text.find(".entry", at)) != std::string::npos; ++at) {
    const std::string_view heading = std::string_view(text).substr(at, text.find('{', at) - at);
    const std::vector<std::string_view> words = split(heading, " \t\r\n(");
    const bool is_declaration = heading.find(".entry", 1) != std::string_view::npos;
    if (words.size() > 1 && words[1] == symbol && !is_declaration)
      return bounds_of_directives(heading);
  }
  return {};
}

}  // namespace

/// An attribute is a byte of format, a byte of kind, and two of value or of the data's size.
std::vector<CubinAttribute> attributes_in(std::string_view section) {
  constexpr char sized_format = 4;
  constexpr std::size_t header_size = 4;
  std::vector<CubinAttribute> attributes;
  while (section.size() >= header_size) {
    attributes.push_back(
        {section[1],
         section.substr(header_size,
                        section[0] == sized_format ? read_at<std::uint16_t>(section, 2) : 0)});
    section.remove_prefix(header_size + attributes.back().data.size());
  }
  return attributes;
}

Bounds bounds_of_attributes(std::span<const CubinAttribute> attributes) {
  Bounds bounds;
  for (const auto& [kind, data] : attributes) {
    Sizes sizes(3, 1);
    for (std::size_t axis = 0; axis < std::min(sizes.size(), data.size() / 4); ++axis)
      sizes[axis] = read_at<std::uint32_t>(data, 4 * axis);
    for (const Directive& directive : known_directives) {
      if (directive.attribute == kind) directive.apply(bounds, sizes);
    }
  }
  return bounds;
}

Bounds bounds_of_directives(std::string_view directives) {
  Bounds bounds;
  const std::vector<std::string_view> words = split(directives, " \t\r\n,();");
  for (std::size_t i = 0; i < words.size(); ++i) {
    for (const Directive& directive : known_directives) {
      if (directive.name != words[i]) continue;
      Sizes sizes(3, 1);
      for (std::size_t axis = 0; axis < 3 && i + 1 < words.size() && is_digit(words[i + 1][0]);
           ++axis) {
        const std::string_view number = words[++i];
        const bool is_hex = number.starts_with("0x");
        std::from_chars(number.data() + (is_hex ? 2 : 0), number.data() + number.size(),
                        sizes[axis], is_hex ? 16 : 10);
      }
      directive.apply(bounds, sizes);
      break;
    }
  }
  return bounds;
}

Bounds bounds_in_image(std::string_view code, std::string_view symbol) {
  const auto elf = ElfFile::open(code);
  if (!elf) return bounds_in_ptx(code, symbol);
  return bounds_of_attributes(
      attributes_in(elf->section_named(cat(".nv.info.", symbol)).value_or("")));
}

}  // namespace kbuild::artifacts
