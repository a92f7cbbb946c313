#pragma once

// Canonical types: the same text for a type whichever compiler, architecture or side it came from.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "artifacts/mangled.hpp"
#include "artifacts/metadata.hpp"

namespace kbuild::artifacts {

/// `const f32*`, `thrust::complex<f32>`. An entity gives its qualified name.
std::string canonical(const Term& term);

/// A name as a person writes it, with its numbers' types made canonical and no spaces: both
/// `::bias<unsigned int, 4u>` and `bias<u32, 4>` give `bias<u32,4>`.
std::string canonical_spelling(std::string_view name);

/// Whether a scope is one that the source does not spell: anonymous, or an ABI namespace.
bool is_hidden_scope(std::string_view identifier);

/// The qualified name of any symbol, up to its first template arguments.
std::string symbol_stem(std::string_view symbol);

struct Layout {
  std::uint64_t size = 0;
  std::uint32_t align = 0;
};

/// `f32` for `float4`, and nothing for what is not one of CUDA's vector types.
std::string vector_lane(std::string_view type);

/// The layout of a scalar or of one of CUDA's vector types, by canonical name.
std::optional<Layout> known_layout(std::string_view type);

/// How a by-value parameter of this canonical type is matched.
ParamKind kind_of(std::string_view type);

/// Takes `const` and `volatile` off a type, and off the elements of an array.
TermPtr unqualified(const TermPtr& type, bool& was_const);

}  // namespace kbuild::artifacts
