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

/// How an array's elements may lie in memory.
enum class Order : std::uint8_t { row_major, channels_last, without_gaps, strided };

/// An input: a parameter, or a member of one that the contract covers.
struct Slot {
  artifacts::ParamKind kind;
  bool takes_any_element = false;  ///< `void*`, or `untyped`
  bool writable = false;
  bool nullable = false;
  bool extent_is_exact = false;
  Order order = Order::row_major;
  bool is_dimension = false;  ///< an integer that is a whole dimension or extent of a buffer
  std::uint32_t align = 1;    ///< of the elements
  const Type* type;           ///< of the elements, for a pointer
  Formula extent, alignment;
  std::int64_t lowest = 0;  ///< for an integer
  std::uint64_t highest = 0;
  const Type* also = nullptr;          ///< `T*` elements, where the kernel reads `const T*` ones
  const NumberType* number = nullptr;  ///< for a number passed by value
  std::uint16_t param = 0;             ///< itself, or the one that it is a member of
  std::uint16_t offset = 0;
  std::uint8_t first_bit = 0;
  std::uint8_t width = 0;          ///< of an integer or a pointer, in bits
  std::uint64_t element_size = 0;  ///< what its extent counts
  /// The last of the host's own descriptions of `type` that agreed with the kernel's.
  mutable const Type* agreed = nullptr;
};

struct SignatureState {
  SignatureState(artifacts::KernelInfo kernel, artifacts::Contract its_contract);
  SignatureState(const SignatureState&) = delete;
  SignatureState& operator=(const SignatureState&) = delete;
  ~SignatureState() = default;

  std::string text() const;

  /// An input as a member or parameter, with its path for a name: "arg1" where there is none.
  artifacts::Field field_of(std::size_t input) const;
  bool reads(artifacts::LaunchFact fact) const;

  std::vector<Slot> slots;  ///< by input
  std::size_t parameter_count;
  /// The contract's block. A size is 0 where the program works it out, and -1 where none is given.
  std::array<int, 3> default_block{-1, -1, -1};
  int block_axes_read = 0;
  bool has_disjoint_sets;
  bool has_grid_names;              ///< see `Contract::grid_names`
  bool grid_assumes_block = false;  ///< see `fixed_divisors_of_grid`
  artifacts::Program program;
  std::vector<Formula> requirements;
  StatedSizes grid, block, cluster;
  Formula shared;

  // A right launch reads none of these.
  artifacts::KernelInfo info;
  artifacts::Contract contract;
  std::vector<const artifacts::Expression*> sources;
  std::vector<Parameter> parameters;
  std::vector<artifacts::Integer> grid_divisors;

 private:
  Formula compile(const artifacts::Expression& expression);
  StatedSizes compile(const std::vector<artifacts::Expression>& sizes);
};

}  // namespace kbuild::detail
