#pragma once

// The container of `.bin` and `.unit` files:
//
//   the images' code, best first    so the driver and cuobjdump open the file as a plain cubin
//   metadata                        see format2.hpp
//   footer, 40 bytes                u64 metadata size, u64 format version,
//                                   XXH3-128 of all that precedes it, "KBUILDKN"
//
// A fatbin would have let the driver pick the image, but cuobjdump rejects bytes after one.
// Every later version keeps the footer, so damage is told apart from a newer format.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "artifacts/contract.hpp"
#include "artifacts/metadata.hpp"
#include "artifacts/result.hpp"

namespace kbuild::artifacts {

inline constexpr std::uint64_t format_version = 2;
inline constexpr std::uint64_t max_container_bytes = std::uint64_t{2} << 30;
inline constexpr std::uint64_t max_metadata_bytes = std::uint64_t{8} << 20;
inline constexpr std::uint32_t max_parameter_bytes = 32764;

/// An artifact has a kernel, and either holds its unit or refers to a `.unit` file, which has none.
struct Container {
  std::optional<KernelInfo> kernel;
  Hash unit_hash;
  std::optional<Unit> unit;
  Contract contract;  ///< the kernel's, as verifying it has parsed it
  std::uint64_t version = format_version;

  /// Takes the unit that the kernel refers to.
  void attach(Unit its_unit);
};

std::string write_container(const KernelInfo* kernel, const Hash& unit_hash, const Unit* unit);

/// Verifies the footer, the checksum, the structure and then the meaning.
Result<Container> read_container(std::string_view bytes);

/// As `read_container`, for a file that must hold a kernel.
Result<Container> read_artifact(std::string_view bytes);

/// Reads the `.unit` file that an artifact refers to.
Result<Unit> read_unit(std::string_view bytes, const Hash& expected);

/// Whether the driver, whose load calls take no length, would stay inside this cubin or PTX.
bool is_whole_image(std::string_view code);

Problem newer_format_problem(std::uint64_t version, std::uint64_t newest_known);
Problem malformed(std::string_view what);

}  // namespace kbuild::artifacts
