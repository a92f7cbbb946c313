#pragma once

#include <string>
#include <vector>

#include "artifacts/contract.hpp"
#include "artifacts/metadata.hpp"
#include "check/numbers.hpp"
#include "check/quick.hpp"
#include "kbuild/signature.hpp"

namespace kbuild::detail {

/// A parameter, worked out ahead so that checking an argument is a few comparisons.
struct Slot {
  artifacts::ParamKind kind;
  const Type* type;                    ///< of the elements, for a pointer
  const Type* also = nullptr;          ///< `T*` elements, where the kernel reads `const T*` ones
  const NumberType* number = nullptr;  ///< for a number passed by value
  bool takes_any_element = false;      ///< `void*`
  bool writable = false;
};

struct SignatureState {
  SignatureState(artifacts::KernelInfo kernel, artifacts::Contract its_contract);

  std::string text() const;

  artifacts::KernelInfo info;
  artifacts::Contract contract;
  std::vector<Slot> slots;
  std::vector<Parameter> parameters;
  QuickCheck quick;
};

}  // namespace kbuild::detail
