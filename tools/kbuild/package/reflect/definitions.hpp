#pragma once

#include "artifacts/metadata.hpp"
#include "package/reflect/records.hpp"
#include "package/reflect/type_graph.hpp"

namespace kbuild::tool {

/// The structs and enums of one kernel, as its artifact holds them.
struct KernelTypes {
  std::vector<artifacts::Definition> definitions;
  std::vector<std::optional<std::uint32_t>> by_param;

  friend bool operator==(const KernelTypes&, const KernelTypes&) = default;
};

/// The struct or enum that a parameter is or leads to; null if it has none, or one of CUDA's own.
artifacts::TermPtr defined_type_of(const ParamType& param);

KernelTypes types_of(std::span<const ParamType> params, const TypeGraph& graph);

}  // namespace kbuild::tool
