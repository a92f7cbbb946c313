#pragma once

// Writes a tuning into the variants' artifacts, so that the loader needs no other file.

#include <map>
#include <set>

#include "artifacts/metadata.hpp"
#include "package/tuning/tuning_file.hpp"

namespace kbuild::tool {

/// `mod::fn`, from `pkg::mod::fn`.
std::string without_package(const std::string& name);
/// What a tuning calls a variant: the last part of its name.
std::string row_name(const std::string& kernel_name);

/// A hash of the instructions that such a GPU would run, and of the contract. Empty if it has none.
std::string code_of(const artifacts::KernelInfo& kernel, const artifacts::Unit& unit,
                    int capability);

/// The words whose values are integers.
std::vector<artifacts::Constant> sizes_in(const CallWords& words);

class Baker {
 public:
  explicit Baker(const Tuning& tuning) : tuning_(tuning) {}

  /// `name` is the variant's own, and `family` is `mod::fn`. A time for other code is still a
  /// better guide than none, and a rejection stands until the new code has been checked.
  void bake(const std::string& family, const std::string& name, artifacts::KernelInfo& kernel,
            const artifacts::Unit& unit);
  /// After all are baked: fails where a rejected variant seems to be back under another name.
  llvm::Error require_rejections_in_force() const;
  /// What is outdated. With `has_seen_all`, also the tables that nothing has used.
  std::vector<std::string> notes(bool has_seen_all) const;

 private:
  const Tuning& tuning_;
  std::set<const TuningTable*> used_;
  std::map<const TuningTable*, std::vector<std::string>> outdated_;
  /// The variants that have no row, by the end of their names, which gives their values.
  std::map<std::string, std::string> unchecked_;
};

}  // namespace kbuild::tool
