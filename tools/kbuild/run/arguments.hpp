#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "kbuild/invoke.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

/// A call as the command line gives it. Buffers are only described until they are asked for, so a
/// wrong call allocates nothing.
class CallArguments {
 public:
  static Expected<CallArguments> parse(const Signature& signature,
                                       const std::vector<std::string>& words, std::uint64_t seed);

  /// With each buffer as an `Output` of its shape and type.
  const HostArguments& described() const { return described_; }
  HostArguments with_data(const ValidatedCall& call) const;

 private:
  using Fill = std::function<Tensor(const Output& layout)>;

  llvm::Error add(const Signature& signature, std::size_t position, std::string_view text,
                  std::uint64_t seed);
  llvm::Error add_buffer(const Type& element, std::string_view text, std::uint64_t seed);
  llvm::Error add_value(const Type& type, bool is_enum, std::string_view text);

  HostArguments described_;
  std::vector<Fill> fills_;   // empty for scalars and outputs
  std::list<Tensor> values_;  // large values are borrowed by their arguments
};

/// A .npy file or a list, as elements of `wanted` where it can be that.
Expected<Tensor> read_tensor(std::string_view text, const Type& wanted);

/// The contract's name for a parameter, else "arg1" for the first.
std::string parameter_name(const Signature& signature, std::size_t position);
Expected<std::size_t> find_parameter(const Signature& signature, std::string_view name);

}  // namespace kbuild::tool
