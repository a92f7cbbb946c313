#pragma once

// Finds the members of a kernel's parameters, at any depth.

#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "artifacts/metadata.hpp"
#include "artifacts/result.hpp"

namespace kbuild::artifacts {

/// In structs, bases and dimensions of arrays. A type that is nested deeper gets no definition.
inline constexpr int max_member_depth = 64;

/// A parameter, or a member of one. Its name is its path, as in `job.sizes[1]`, and its offset
/// counts from the parameter's start.
struct Field : Member {
  std::uint32_t param = 0;
  bool is_in_union = false;

  static Field whole(const Param& param, std::uint32_t position, std::string_view name);

  const std::string& path() const { return item.name; }
  bool is_pointer() const { return lengths.empty() && item.kind == ParamKind::pointer; }
  /// The caller has checked that it is an array, and that long.
  Field element(std::uint64_t index) const;
};

bool size_suits_kind(const Param& param);
bool is_possible(const Member& member, const Definition& holder);

using Definitions = std::span<const Definition>;

/// The members that `field.name` can reach: with those of bases, and of anonymous structs and
/// unions. CUDA's vector types have theirs too.
std::vector<Field> members_of(const Field& field, Definitions definitions);

Result<Field> member_named(const Field& field, std::string_view name, Definitions definitions);
/// `path` is as in `sizes[1].x`.
Result<Field> member_at(Field field, std::string_view path, Definitions definitions);

/// All that a field holds and that has no members or elements itself. Empty if the field has none.
std::vector<Field> leaves_of(const Field& field, Definitions definitions);

/// The members of a struct that describes one strided array, as PyTorch's `PackedTensorAccessor`.
struct Accessor {
  Field data, sizes, strides;
};
std::optional<Accessor> accessor_of(const Field& field, Definitions definitions);

/// An integer of `width` bits, which begins at `first_bit` of the first byte.
[[gnu::always_inline]] inline Integer read_integer(const void* bytes, unsigned first_bit,
                                                   unsigned width, bool is_signed) {
  __extension__ unsigned __int128 bits = 0;
  std::memcpy(&bits, bytes, (first_bit + width + 7) / 8);
  const unsigned spare = 128 - width;
  bits = bits >> first_bit << spare;
  return is_signed ? static_cast<Integer>(bits) >> spare : static_cast<Integer>(bits >> spare);
}

/// Stores `value`, which has the size of the field's type, in the bytes of its parameter.
void write_field(const Field& field, const void* value, void* param_bytes);

}  // namespace kbuild::artifacts
