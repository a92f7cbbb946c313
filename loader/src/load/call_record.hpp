#pragma once

// Reads from a launch all that a saved call holds, but for the buffers' contents.
// docs/format.md has the format.

#include "kbuild/tensor.hpp"
#include "load/kernel_state.hpp"

namespace kbuild::detail {

/// A launch that has passed its checks.
struct CheckedLaunch {
  KernelState& kernel;
  const Binding& binding;
  const StreamView& stream;
  std::span<const Argument> args;
  Call& call;
  const LaunchOptions* options;
  const Geometry& geometry;
};

/// Why a call cannot be saved whole. It completes "... is not saved: ".
struct Unsaveable {
  std::string reason;
};

struct CallRecord {
  struct Buffer {
    std::size_t bytes() const;

    std::string name;
    std::uintptr_t address;
    const Type* type;
    Shape shape;
    bool is_writable;
    std::string facts;                              ///< further members of its JSON object
    const artifacts::Variable* variable = nullptr;  ///< null for an argument
  };
  /// Bytes of a type that does not say whether they hold addresses.
  struct Opaque {
    std::string name;
    std::string bytes;
  };

  /// Throws `Unsaveable`.
  static CallRecord of(const CheckedLaunch& launch, std::span<const ArgumentData> in_structs);

  std::string heading;              ///< the JSON's members, but for arguments and variables
  std::vector<std::string> values;  ///< the JSON's members for the arguments that are no buffers
  std::vector<Buffer> buffers;
  std::vector<Opaque> opaque;
  std::string shape;  ///< the same for two calls that differ only in their data
};

/// Whether any aligned 8 of these bytes are an address that the driver knows.
bool holds_address(std::string_view bytes, const StreamView& stream);

/// `"name": value`, where `value` is JSON already.
std::string json_member(std::string_view name, std::string_view value);
std::string json_text(std::string_view text);

}  // namespace kbuild::detail
