#pragma once

#include <array>
#include <atomic>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "call/kernels.hpp"
#include "load/kernel_state.hpp"

namespace kbuild::detail {

/// Where an integer or a pointer lies among a call's arguments.
struct Reading {
  static Reading of(const SignatureState& signature, std::size_t input);
  /// 0 where the argument is not of that form.
  std::uint64_t in(std::span<const Argument> args) const;

  std::uint16_t param;
  bool is_member;
  std::uint16_t offset;
  std::uint8_t first_bit;
  std::uint8_t width;
  bool is_signed;

  friend bool operator==(const Reading&, const Reading&) = default;
};

/// A family's variants, and tables for choosing among them.
///
/// A selection is a value along each `select` axis. It is held as bits, in which each axis has a
/// field for its value's position. The variants that share a selection make a branch.
struct FamilyState {
  using Index = std::uint16_t;

  struct Axis {
    std::vector<artifacts::AxisValue> values;
    unsigned shift = 0;
    std::uint64_t mask = 0;

    const std::string& name() const { return values.front().axis; }
    const artifacts::AxisValue& value_in(std::uint64_t bits) const {
      return values[(bits & mask) >> shift];
    }
  };
  /// The fields that a call has named.
  struct Named {
    std::uint64_t bits = 0;
    std::uint64_t mask = 0;

    bool allows(std::uint64_t selection) const { return (selection & mask) == bits; }
  };
  struct Timing {
    Index variant;
    float time;  ///< its logarithm
    float blocks;
  };
  /// One shape on one GPU.
  struct Ranking {
    std::string gpu;
    int capability;
    std::vector<float> place;  ///< the logarithm of each of its branch's sizes
    std::vector<Timing> fastest_first;
  };
  struct Branch {
    std::uint64_t selection;
    std::vector<Index> variants;
    std::vector<Reading> sizes;  ///< those in which its rankings differ
    std::vector<Ranking> rankings;
    bool has_telling_grids = true;  ///< see `grow_alike`
  };
  struct Outcome {
    std::optional<Index> variant;
    /// The branches that have the call's types, and meet their `requires`.
    const Branch* fitting = nullptr;
    const Branch* rival = nullptr;
  };

  explicit FamilyState(std::vector<Kernel> kernels);

  /// Throws where no variant fits. It allocates nothing and takes no lock, unless it records calls.
  Index choose(const Request& request) const;
  /// It still throws for a named value that the family lacks.
  std::optional<Index> try_choose(const Request& request) const;

  Named resolve(std::span<const NamedValue> named) const;
  /// Chooses without looking at earlier choices.
  Outcome search(const Request& request, const Named& named) const;
  const SignatureState& signature(Index variant) const {
    return *state_of(variants[variant]).signature;
  }
  const artifacts::Variant& about(Index variant) const { return *signature(variant).info.variant; }
  const std::string& name() const { return about(0).family; }

  std::vector<Kernel> variants;
  std::vector<std::uint64_t> selections;  ///< by variant
  std::vector<Axis> axes;
  std::vector<Branch> branches;

 private:
  void find_axes();
  void rank(Branch& branch);
  void watch(const Reading& reading, std::uint64_t bits);
  void watch_contract(const SignatureState& signature);
  std::uint64_t hash_of(const Request& request, const Named& named) const;

  // The bits of a call that can change the choice: of each argument, and of members.
  std::vector<std::uint64_t> watched_bits_;
  std::vector<std::pair<Reading, std::uint64_t>> watched_members_;
  /// Earlier choices. Each is a call's hash, with the variant's index plus one in its low 16 bits.
  mutable std::array<std::atomic<std::uint64_t>, 1024> choices_{};
  std::string record_path_;
};

inline const FamilyState& state_of(const Family& family) {
  return require(Access::state(family), "the family");
}

/// What a variant may ask of a device, as far as that is known before it is loaded.
LaunchLimits limits_for(const KernelState& kernel, const Context* context);

inline bool is_value(const NamedValue& named, const artifacts::AxisValue& value) {
  if (!named.text.empty()) return named.text == value.label.name || named.text == value.spelling;
  return !value.is_type && value.label.bits == static_cast<std::uint64_t>(named.number);
}

/// Sizes are compared by their ratio.
inline float logarithm_of(std::int64_t size) {
  return std::copysign(std::log2(1 + std::fabs(static_cast<float>(size))),
                       static_cast<float>(size));
}

[[noreturn]] void fail_named_value(const FamilyState& family, const NamedValue& named);
[[noreturn]] void fail_ambiguous(const FamilyState& family, std::uint64_t selection,
                                 std::uint64_t other);
[[noreturn]] void fail_choice(const FamilyState& family, const Request& request);

/// Appends the call to a file, as words that `kbuild tune` reads.
void record_call(const std::string& path, const SignatureState& variant,
                 std::span<const Argument> args);

}  // namespace kbuild::detail
