#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "call/plan.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

/// A call as the command line gives it. Buffers are only described until they are asked for, so a
/// wrong call allocates nothing.
class CallArguments {
 public:
  /// With `ignored`, a buffer is only so many elements, as it is in C++.
  enum class Shapes : std::uint8_t { kept, ignored };
  static constexpr std::string_view variable_prefix = "variable:";

  static Expected<CallArguments> parse(const Signature& signature,
                                       const std::vector<std::string>& words, std::uint64_t seed,
                                       Shapes shapes = Shapes::kept);

  /// Adds the grid's sizes that words have named, unless `options` have a grid.
  LaunchOptions with_grid(LaunchOptions options = {}) const;
  /// Gives the names of those that the kernel does not have.
  std::vector<std::string> write_variables(const Kernel& kernel, StreamView stream) const;

  /// With each buffer as an `Output` of its shape and type.
  const HostArguments& described() const { return described_; }
  HostArguments with_data(const detail::CallPlan& plan) const;

 private:
  /// The words for a parameter or a member: `job=...`, and `job.n=...` by what follows the dot.
  struct Words {
    std::optional<std::string_view> own;
    std::map<std::string, std::string_view> parts;
  };
  /// Makes an argument: with its data, if there is a plan.
  using Maker = std::function<HostArgument(const detail::CallPlan* plan)>;

  CallArguments(const Signature& signature, std::uint64_t seed, Shapes shapes)
      : state_(&detail::state_of(signature)), seed_(seed), shapes_(shapes) {}

  /// Whether it is a variable's or the grid's, and so no argument's.
  Expected<bool> take_other_word(std::string_view word);

  Expected<Maker> read(const artifacts::Field& field, const Words& words);
  Expected<Maker> read_placed(const artifacts::Field& field, Words words);
  Expected<Maker> read_struct(const artifacts::Field& field, const Words& words);
  Expected<Maker> read_map(const artifacts::Field& field, const Words& words);
  Expected<Maker> read_buffer(const artifacts::Field& field, const Type& element,
                              std::string_view text) const;
  Expected<Argument> read_value(const artifacts::Param& item, std::string_view text);

  const detail::SignatureState* state_;
  std::uint64_t seed_;
  Shapes shapes_;
  Dim3 grid_;
  std::vector<std::pair<std::string, Tensor>> variables_;
  std::vector<Maker> makers_;
  HostArguments described_;
  std::list<Tensor> values_;  // large values are borrowed by their arguments
};

/// By its name, or as "arg1" for the first.
Expected<std::size_t> find_parameter(const Signature& signature, std::string_view name);

}  // namespace kbuild::tool
