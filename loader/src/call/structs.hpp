#pragma once

// Builds a struct from its members. Each member becomes an input of its own, so that it is checked
// and converted as a parameter would be, while a buffer's length is still known.

#include <map>

#include "call/arguments.hpp"
#include "check/dry_check.hpp"

namespace kbuild::detail {

/// A kernel's signature with these members as inputs too.
class MemberInputs {
 public:
  MemberInputs(const SignatureState& own, std::span<const artifacts::Field> members);

  const SignatureState& signature() const { return *signature_; }
  std::optional<std::size_t> input_of(const artifacts::Field& member) const;
  /// Whether a caller need not give it, and it is then zero.
  bool may_be_left_out(const artifacts::Field& member) const;

 private:
  std::map<std::string, std::size_t> inputs_;  // by path
  std::unique_ptr<const SignatureState> signature_;
};

/// The members that one call gives, and the structs that are made of them.
class StructArguments {
 public:
  bool is_empty() const { return members_.empty(); }
  /// Gives an argument that stands for a struct until `write`.
  Argument begin(const SignatureState& signature, std::size_t param);
  void set(const SignatureState& signature, std::size_t input, const Argument& member) {
    members_[input - signature.parameter_count] = member;
  }
  std::span<std::optional<Argument>> members() { return members_; }
  Inputs with(std::span<const Argument> args, Misfit* misfit = nullptr) const {
    return {args, members_, misfit};
  }

  /// Puts the structs among `args`, from the members as `checked` has converted them. A launch
  /// checks a struct's pointers again, unless `are_final` says that `checked` had its stream.
  void write(Call& checked, std::span<Argument> args, bool are_final = false);

 private:
  void note_buffers() const;

  std::vector<std::optional<Argument>> members_;
  std::map<std::size_t, std::vector<std::byte>> structs_;  // by parameter
};

}  // namespace kbuild::detail
