#pragma once

// The frameworks' dtypes, and which of a kernel's element types each can stand for.

#include <dlpack/dlpack.h>

#include <span>
#include <string>
#include <string_view>

#include "call/arguments.hpp"

namespace kbuild::python {

/// Why a Python value cannot be an argument. The call adds which argument that is.
struct Refusal {
  ErrorCode code;
  std::string reason;
};

struct Dtype {
  static std::span<const Dtype> all();
  /// These two throw a `Refusal` for one that kbuild has no name for.
  static const Dtype& of(DLDataType code);
  static const Dtype& named(std::string_view name);
  /// That of a new array of such elements. Bytes serve where there is no other.
  static const Dtype& holding(const Type& element);

  std::size_t size() const { return code.bits * code.lanes / 8U; }
  /// No framework has vectors or structs. Their lanes stand for vectors, and bytes for structs.
  bool stands_for(const Type& wanted) const;

  std::string_view name;  ///< the same in PyTorch, JAX and NumPy
  DLDataType code;
  const Type* type;
};

/// The dtype that a struct such as `c10::Half` holds just one of; else null.
const Dtype* wrapped_by(std::string_view type);

}  // namespace kbuild::python
