#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backend/nvcc/cicc.hpp"
#include "backend/nvcc/explainer.hpp"

namespace kbuild::tool::nvcc {

/// Compiles a preprocessed source as slices, and joins their PTX.
class SlicedBuild {
 public:
  /// Why the slices cannot stand for the source.
  struct Refusal {
    std::string why;
  };
  using Result = std::variant<Compilation, Refusal>;

  SlicedBuild(const Context& context, const Toolchain& toolchain, const Job& job,
              slice::Slicer& slicer, ptx::IsUsers is_users);

  Expected<Result> run(const Wanted& wanted);

 private:
  /// One slice, compiled.
  struct Part {
    Compilation compilation;
    Origin origin = Origin::run_here;
  };

  Expected<Part> compile(const slice::Slice& slice, Purpose purpose) const;
  Expected<Part> compile_alone(const std::string& title, const slice::Slice& slice,
                               Purpose purpose);
  Expected<Result> in_groups(const Wanted& wanted, bool takes_state);
  Expected<std::vector<Part>> compile_groups(const std::vector<slice::Slice>& groups);
  Result joined(std::vector<Part> parts, const Wanted& wanted);

  const Context& context_;
  const Toolchain& toolchain_;
  const Job& job_;
  slice::Slicer& slicer_;
  ptx::IsUsers is_users_;
  Explainer explainer_;
  std::vector<std::string> explanation_;
};

}  // namespace kbuild::tool::nvcc
