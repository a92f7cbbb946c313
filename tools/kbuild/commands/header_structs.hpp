#pragma once

#include <map>
#include <string>

#include "artifacts/metadata.hpp"

namespace kbuild::tool {

/// The name that detail/typed.hpp compares, as a literal: empty where compilers would not agree.
std::string short_name(const std::string& type);

/// The part of a typed header that holds the host's structs against the kernels'.
class StructChecks {
 public:
  /// `scope` is a namespace that no other header has.
  explicit StructChecks(std::string scope) : scope_(std::move(scope)) {}

  /// The class that checks what a parameter is or points to; empty where there is nothing to check.
  std::string checker_of(const artifacts::Param& param, const artifacts::KernelInfo& kernel);
  std::string text() const;

 private:
  std::string member_checks(const artifacts::Definition& definition,
                            const artifacts::KernelInfo& kernel, std::string& probes);

  std::string scope_;
  std::map<std::string, std::string> classes_;  // by name
};

}  // namespace kbuild::tool
