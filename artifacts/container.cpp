#include "artifacts/container.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "artifacts/elf.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/format2.hpp"
#include "artifacts/names.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

constexpr std::array<char, 8> magic{'K', 'B', 'U', 'I', 'L', 'D', 'K', 'N'};

struct Footer {
  std::uint64_t metadata_size;
  std::uint64_t version;
  Hash checksum;
  std::array<char, 8> magic;
};
constexpr std::size_t unsummed_bytes = sizeof(Footer) - offsetof(Footer, checksum);

/// `holder` is the position of the struct that has it, or for a parameter the number of structs.
bool has_right_definition(const Param& item, std::size_t holder, const KernelInfo& kernel) {
  if (!item.definition) return true;
  if (item.kind == ParamKind::pointer) return *item.definition < kernel.definitions.size();
  return *item.definition < holder && kernel.definitions[*item.definition].size == item.size;
}

/// Launches read and write members by these numbers.
std::optional<Problem> check_definitions(const KernelInfo& kernel) {
  for (std::size_t i = 0; i < kernel.definitions.size(); ++i) {
    const Definition& definition = kernel.definitions[i];
    for (const Member& member : definition.members) {
      if (!is_possible(member, definition) || !has_right_definition(member.item, i, kernel)) {
        return malformed(cat("a member of ", definition.name, " has an impossible layout"));
      }
    }
  }
  return std::nullopt;
}

std::optional<Problem> check(const KernelInfo& kernel, Contract& parsed) {
  if (!artifact_path(kernel.name)) return malformed("the kernel's name is not pkg::mod::fn");
  if (kernel.entries.empty()) return malformed("the kernel has no image");
  for (const Entry& entry : kernel.entries) {
    for (const auto* sizes : {&entry.bounds.cluster, &entry.bounds.block}) {
      if (!sizes->empty() && sizes->size() != 3)
        return malformed("a block or a cluster does not have three dimensions");
    }
  }
  std::uint64_t total = 0;
  for (const Param& param : kernel.params) {
    if (!size_suits_kind(param) || !std::has_single_bit(param.align) ||
        !has_right_definition(param, kernel.definitions.size(), kernel)) {
      return malformed(cat("a parameter of type ", param.type, " has an impossible layout"));
    }
    total += param.size;
  }
  if (total > max_parameter_bytes) return malformed("the parameters pass CUDA's limit");
  if (auto problem = check_definitions(kernel)) return problem;
  auto contract = parse_contract(kernel);
  if (!contract && contract.problem().kind == Problem::Kind::newer_format) {
    return Problem{"a newer kbuild wrote its contract: " + contract.problem().message,
                   Problem::Kind::newer_format};
  }
  if (!contract) return malformed(contract.problem().message);
  parsed = std::move(*contract);
  return std::nullopt;
}

std::optional<Problem> check(const Unit& unit) {
  if (unit.images.empty()) return malformed("the unit has no image");
  for (const Image& image : unit.images) {
    if (!is_whole_image(image.code) || image.arch.is_ptx() == image.code.starts_with(ELFMAG)) {
      return malformed(cat("the image for ", image.arch.name(), " is not whole"));
    }
  }
  return std::nullopt;
}

Result<Metadata> decode_metadata(std::string_view bytes, std::uint64_t version) {
  if (version > 1) return decode_format2(bytes);
  auto metadata = decode_format1(bytes);
  if (!metadata) return malformed("the metadata cannot be decoded");
  return std::move(*metadata);
}

}  // namespace

Problem malformed(std::string_view what) {
  return {cat("its checksum is right but its contents are not valid: ", what)};
}

void Container::attach(Unit its_unit) {
  unit = std::move(its_unit);
  if (kernel && version == 1) migrate_format1(*kernel, *unit);
}

bool is_whole_image(std::string_view code) {
  if (!code.starts_with(ELFMAG)) return code.ends_with('\0');
  const auto elf = ElfFile::open(code);
  for (std::size_t i = 0; elf && i < elf->header().e_shnum; ++i) {
    // NVIDIA's own section types include some that, like NOBITS, take no room in the file.
    const Elf64_Shdr section = elf->section(i);
    if (section.sh_type < SHT_LOPROC && !elf->holds(section)) return false;
  }
  return elf.has_value();
}

std::string write_container(const KernelInfo* kernel, const Hash& unit_hash, const Unit* unit) {
  std::string out;
  Metadata metadata;
  metadata.container.unit_hash = unit_hash;
  if (kernel != nullptr) {
    metadata.container.kernel = *kernel;
    if (auto contract = parse_contract(*kernel)) metadata.container.contract = std::move(*contract);
  }
  if (unit != nullptr) {
    metadata.container.unit = Unit{unit->scope, unit->cuda_version, {}};
    for (const Image& image : unit->images) {
      metadata.container.unit->images.push_back(
          {image.arch, image.variables, {}, image.jit_options});
      metadata.code_sizes.push_back(image.code.size());
      out += image.code;
    }
  }
  const std::string encoded = encode_format2(metadata);
  out += encoded;
  out += bytes_of(std::uint64_t{encoded.size()});
  out += bytes_of(format_version);
  const Hash checksum = Hash::of(out);
  out += bytes_of(checksum);
  out += bytes_of(magic);
  return out;
}

Problem newer_format_problem(std::uint64_t version, std::uint64_t newest_known) {
  return {cat("it has format version ", version, ", newer than the version ", newest_known,
              " that this program reads"),
          Problem::Kind::newer_format};
}

Result<Container> read_container(std::string_view bytes) {
  if (bytes.size() < sizeof(Footer) || !bytes.ends_with(bytes_of(magic))) {
    return Problem{"it has no kbuild footer, so it is truncated or not a kbuild artifact",
                   Problem::Kind::no_footer};
  }
  if (bytes.size() > max_container_bytes) {
    return Problem{cat("it is larger than the limit of ", byte_size(max_container_bytes))};
  }
  const auto footer = read_at<Footer>(bytes, bytes.size() - sizeof(Footer));
  if (Hash::of(bytes.substr(0, bytes.size() - unsummed_bytes)) != footer.checksum) {
    return Problem{"its checksum does not match, so it was damaged after it was built",
                   Problem::Kind::bad_checksum};
  }
  if (footer.version > format_version) return newer_format_problem(footer.version, format_version);
  bytes.remove_suffix(sizeof(Footer));
  if (footer.metadata_size > std::min<std::uint64_t>(bytes.size(), max_metadata_bytes)) {
    return malformed(
        cat("the metadata passes the file, or the limit of ", byte_size(max_metadata_bytes)));
  }
  auto metadata =
      decode_metadata(bytes.substr(bytes.size() - footer.metadata_size), footer.version);
  if (!metadata) return metadata.problem();
  bytes.remove_suffix(footer.metadata_size);

  Container& container = metadata->container;
  if (metadata->code_sizes.size() != (container.unit ? container.unit->images.size() : 0)) {
    return malformed("the images and their sizes differ in number");
  }
  for (std::size_t i = 0; i < metadata->code_sizes.size(); ++i) {
    if (metadata->code_sizes[i] > bytes.size()) return malformed("an image passes the file's end");
    container.unit->images[i].code = bytes.substr(0, metadata->code_sizes[i]);
    bytes.remove_prefix(metadata->code_sizes[i]);
  }
  if (!bytes.empty()) return malformed("some bytes belong to no image");
  if (auto problem = container.kernel ? check(*container.kernel, container.contract) : std::nullopt)
    return *problem;
  if (auto problem = container.unit ? check(*container.unit) : std::nullopt) return *problem;
  container.version = footer.version;
  if (container.unit) container.attach(std::move(*container.unit));
  return std::move(container);
}

Result<Container> read_artifact(std::string_view bytes) {
  auto container = read_container(bytes);
  if (container && !container->kernel) {
    return Problem{"it is a unit that kernels share, not a kernel; use a .bin file beside it"};
  }
  return container;
}

Result<Unit> read_unit(std::string_view bytes, const Hash& expected) {
  auto container = read_container(bytes);
  if (!container) return container.problem();
  if (!container->unit || container->unit_hash != expected) {
    return Problem{"it is not the unit that its name says"};
  }
  return std::move(*container->unit);
}

}  // namespace kbuild::artifacts
