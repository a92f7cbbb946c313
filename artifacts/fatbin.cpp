#include "artifacts/fatbin.hpp"

#include "artifacts/encoding.hpp"

namespace kbuild::artifacts {
namespace {

constexpr std::uint32_t fatbin_magic = 0xba55ed50;

struct FatbinHeader {
  std::uint32_t magic = fatbin_magic;
  std::uint16_t version = 1;
  std::uint16_t header_size = sizeof(FatbinHeader);
  std::uint64_t images_size = 0;
};

struct ImageHeader {
  enum class Kind : std::uint16_t { ptx = 1, cubin = 2 };

  Kind kind;
  std::uint16_t version = 0x101;
  std::uint32_t header_size = sizeof(ImageHeader);  ///< with the options
  std::uint64_t code_size = 0;
  std::uint32_t compressed_size = 0;
  std::uint32_t options_offset = 0;  ///< of an `Options`
  std::uint16_t code_minor = 0;
  std::uint16_t code_major = 0;
  std::uint32_t capability = 0;
  std::uint64_t source_name = 0;
  std::uint64_t flags = 0;
  std::uint64_t reserved = 0;
  std::uint64_t uncompressed_size = 0;
};

struct Options {
  std::uint32_t offset;
  std::uint32_t size;
};

constexpr std::uint64_t linux_64_bit_flags = 0x11;
constexpr std::uint64_t lz4_flag = 1 << 13;
constexpr std::uint64_t specific_flag = 1 << 20;
constexpr std::uint64_t family_flag = 1 << 21;

std::string padded(std::string bytes) {
  bytes.resize((bytes.size() + 7) / 8 * 8);
  return bytes;
}

std::string image_bytes(const Image& image) {
  const bool is_ptx = image.arch.is_ptx();
  const std::string code = padded(image.code);
  ImageHeader header{.kind = is_ptx ? ImageHeader::Kind::ptx : ImageHeader::Kind::cubin,
                     .code_size = code.size(),
                     .capability = image.arch.capability,
                     .flags = linux_64_bit_flags};
  if (image.arch.features == Arch::Features::specific) header.flags |= specific_flag;
  if (image.arch.features == Arch::Features::family) header.flags |= family_flag;
  std::string options;
  if (is_ptx) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the driver judges the PTX
    std::sscanf(code.c_str() + std::min(code.find(".version"), code.size()), ".version %hu.%hu",
                &header.code_major, &header.code_minor);
    header.options_offset = sizeof header;
    const Options where{sizeof header + sizeof where,
                        static_cast<std::uint32_t>(image.jit_options.size())};
    options = padded(std::string(bytes_of(where)) + image.jit_options + '\0');
    header.header_size += options.size();
  } else {
    constexpr std::size_t abi_version_at = 8;  // in the ELF header
    header.code_major = 1;
    header.code_minor = static_cast<unsigned char>(code[abi_version_at]);
  }
  return std::string(bytes_of(header)) + options + code;
}

Arch arch_of(const ImageHeader& header) {
  Arch arch{header.kind == ImageHeader::Kind::ptx ? Arch::Code::ptx : Arch::Code::cubin,
            static_cast<std::uint16_t>(header.capability)};
  if ((header.flags & specific_flag) != 0) arch.features = Arch::Features::specific;
  if ((header.flags & family_flag) != 0) arch.features = Arch::Features::family;
  return arch;
}

}  // namespace

bool is_fatbin(std::string_view bytes) { return bytes.starts_with(bytes_of(fatbin_magic)); }

std::string write_fatbin(std::span<const Image> images) {
  std::string all;
  for (const Image& image : images) all += image_bytes(image);
  return std::string(bytes_of(FatbinHeader{.images_size = all.size()})) + all;
}

std::optional<StoredFatbin> StoredFatbin::read(std::string_view bytes) {
  const auto holds = [&](std::uint64_t offset, std::uint64_t length) {
    return offset <= bytes.size() && length <= bytes.size() - offset;
  };
  if (!is_fatbin(bytes) || !holds(0, sizeof(FatbinHeader))) return std::nullopt;
  const auto top = read_at<FatbinHeader>(bytes, 0);
  if (!holds(top.header_size, top.images_size)) return std::nullopt;
  StoredFatbin fatbin{{}, top.header_size + top.images_size};
  for (bytes = bytes.substr(top.header_size, top.images_size); !bytes.empty();) {
    if (!holds(0, sizeof(ImageHeader))) return std::nullopt;
    const auto header = read_at<ImageHeader>(bytes, 0);
    if (header.header_size < sizeof header || !holds(header.header_size, header.code_size))
      return std::nullopt;
    if (header.kind == ImageHeader::Kind::ptx || header.kind == ImageHeader::Kind::cubin) {
      using enum Image::Compression;
      const bool is_plain = header.uncompressed_size == 0;
      const std::string_view code = bytes.substr(header.header_size, header.code_size);
      fatbin.images.push_back({arch_of(header),
                               is_plain ? code : code.substr(0, header.compressed_size),
                               is_plain ? none : ((header.flags & lz4_flag) != 0 ? lz4 : zstd),
                               header.uncompressed_size});
    }
    bytes.remove_prefix(header.header_size + header.code_size);
  }
  return fatbin;
}

std::optional<std::vector<Image>> read_fatbin(std::string_view bytes) {
  const auto fatbin = StoredFatbin::read(bytes);
  if (!fatbin) return std::nullopt;
  std::vector<Image> images;
  for (const StoredFatbin::Image& stored : fatbin->images)
    images.push_back({stored.arch, {}, std::string(stored.plain_size == 0 ? stored.bytes : "")});
  return images;
}

}  // namespace kbuild::artifacts
