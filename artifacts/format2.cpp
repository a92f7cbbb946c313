#include "artifacts/format2.hpp"

#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

// Each of these gives a section's layout: what `visit` sees is stored, in that order.

struct Core {
  static constexpr std::uint64_t tag = 1;
  static constexpr bool is_required = true;
  static void fields(auto& metadata, auto& visit) { visit(metadata); }
};

struct LaunchRules {
  static constexpr std::uint64_t tag = 2;
  static constexpr bool is_required = true;
  static void fields(auto& metadata, auto& visit) {
    if (!metadata.container.kernel) return;
    for (auto& entry : metadata.container.kernel->entries) {
      visit(entry.bounds.block, entry.bounds.max_cluster_blocks, entry.bounds.needs_cluster,
            entry.bounds.grid_counts_clusters);
    }
  }
};

struct JitOptions {
  static constexpr std::uint64_t tag = 3;
  static constexpr bool is_required = true;
  static void fields(auto& metadata, auto& visit) {
    if (!metadata.container.unit) return;
    for (auto& image : metadata.container.unit->images) visit(image.jit_options);
  }
};

struct SourceNames {
  static constexpr std::uint64_t tag = 4;
  static constexpr bool is_required = false;
  static void fields(auto& metadata, auto& visit) {
    if (!metadata.container.kernel) return;
    for (auto& param : metadata.container.kernel->params)
      visit(param.source_name, param.is_restrict);
  }
};

struct TypeDefinitions {
  static constexpr std::uint64_t tag = 5;
  static constexpr bool is_required = false;
  static void fields(auto& metadata, auto& visit) {
    if (!metadata.container.kernel) return;
    visit(metadata.container.kernel->definitions);
    for (auto& param : metadata.container.kernel->params) visit(param.definition);
  }
};

struct Constants {
  static constexpr std::uint64_t tag = 6;
  static constexpr bool is_required = true;
  static void fields(auto& metadata, auto& visit) {
    if (metadata.container.kernel) visit(metadata.container.kernel->constants);
  }
};

struct Family {
  static constexpr std::uint64_t tag = 7;
  static constexpr bool is_required = false;
  static void fields(auto& metadata, auto& visit) {
    if (metadata.container.kernel) visit(metadata.container.kernel->variant);
  }
};

struct MemoryUse {
  static constexpr std::uint64_t tag = 8;
  static constexpr bool is_required = false;
  static void fields(auto& metadata, auto& visit) {
    if (!metadata.container.kernel) return;
    for (auto& entry : metadata.container.kernel->entries)
      visit(entry.bounds.needs_shared_size, entry.bounds.only_loads_from_maps);
  }
};

/// A reader that knows no shapes would call such a contract malformed, where it is newer.
struct Shapes {
  static constexpr std::uint64_t tag = 9;
  static constexpr bool is_required = true;
  static void fields(auto& metadata, auto& visit) { visit(metadata.container.contract.has_shapes); }
};

void for_each_section(auto use) {
  use(Core());
  use(LaunchRules());
  use(JitOptions());
  use(SourceNames());
  use(TypeDefinitions());
  use(Constants());
  use(Family());
  use(MemoryUse());
  use(Shapes());
}

}  // namespace

std::string encode_format2(const Metadata& metadata) {
  std::string out;
  for_each_section([&]<class Section>(Section) {
    Encoder<Format2> encoder;
    Section::fields(metadata, encoder);
    const std::string bytes = encoder.take();
    // Whatever is empty, zero or false is stored as a zero byte.
    const bool says_nothing = bytes.find_first_not_of('\0') == std::string::npos;
    if (!says_nothing) out += encode(Section::tag, Section::is_required, bytes);
  });
  return out;
}

Result<Metadata> decode_format2(std::string_view bytes) {
  Metadata metadata;
  Decoder<OwnLayout> sections(bytes);
  bool is_valid = true;
  for (std::uint64_t previous = 0; sections.has_more();) {
    std::uint64_t tag = 0;
    bool is_required = false;
    std::string_view contents;
    sections(tag, is_required, contents);
    bool is_known = false;
    for_each_section([&]<class Section>(Section) {
      if (tag != Section::tag) return;
      Decoder<Format2> decoder(contents);
      Section::fields(metadata, decoder);
      is_known = true;
      is_valid = is_valid && decoder.finished();
    });
    if (is_required && !is_known) {
      return Problem{cat("a newer kbuild wrote it, with a section (", tag,
                         ") that this program does not know"),
                     Problem::Kind::newer_format};
    }
    is_valid = is_valid && tag > previous;
    previous = tag;
  }
  if (!is_valid || !sections.finished()) return malformed("the metadata cannot be decoded");
  return metadata;
}

}  // namespace kbuild::artifacts
