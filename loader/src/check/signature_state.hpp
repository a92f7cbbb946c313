#pragma once

// A signature and its contract, worked out ahead so that checking a call reads a few flat tables.

#include <array>
#include <string>
#include <vector>

#include "artifacts/contract.hpp"
#include "artifacts/metadata.hpp"
#include "artifacts/program.hpp"
#include "check/numbers.hpp"
#include "kbuild/signature.hpp"

namespace kbuild::detail {

/// One of the contract's expressions, or none.
struct Formula {
  static constexpr std::uint32_t none = UINT32_MAX;

  artifacts::Program::Cell cell = none;
  std::uint32_t source = 0;  ///< its place in `SignatureState::sources`

  explicit operator bool() const { return cell != none; }
};

/// The contract's grid, block or cluster.
struct StatedSizes {
  std::uint32_t axes = 0;
  std::array<Formula, 3> along;
};

/// A parameter.
struct Slot {
  artifacts::ParamKind kind;
  bool takes_any_element = false;  ///< `void*`
  bool writable = false;
  bool nullable = false;
  bool extent_is_exact = false;
  std::uint32_t align = 1;  ///< of the elements
  const Type* type;         ///< of the elements, for a pointer
  Formula extent, alignment;
  std::int64_t lowest = 0;  ///< for an integer
  std::uint64_t highest = 0;
  const Type* also = nullptr;          ///< `T*` elements, where the kernel reads `const T*` ones
  const NumberType* number = nullptr;  ///< for a number passed by value
};

struct SignatureState {
  SignatureState(artifacts::KernelInfo kernel, artifacts::Contract its_contract);
  SignatureState(const SignatureState&) = delete;
  SignatureState& operator=(const SignatureState&) = delete;
  ~SignatureState() = default;

  std::string text() const;

  std::vector<Slot> slots;
  artifacts::Program program;
  std::vector<Formula> requirements;
  StatedSizes grid, block, cluster;
  Formula shared;

  // A right launch reads none of these.
  artifacts::KernelInfo info;
  artifacts::Contract contract;
  std::vector<const artifacts::Expression*> sources;
  std::vector<Parameter> parameters;

 private:
  Formula compile(const artifacts::Expression& expression);
  StatedSizes compile(const std::vector<artifacts::Expression>& sizes);
};

}  // namespace kbuild::detail
