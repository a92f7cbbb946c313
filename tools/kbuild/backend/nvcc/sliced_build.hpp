#pragma once

#include <functional>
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

  /// How much of the host's code is compiled to find the kernels that it instantiates.
  enum class HostCode : std::uint8_t {
    census,  ///< only what may lead to the user's kernel templates
    all,
  };
  /// Gives a text the paths by which the user's own command knows its files.
  using OwnPaths = std::function<std::string(std::string_view)>;

  Expected<Result> run(const Wanted& wanted);
  /// For an object that launches its kernels itself. It needs their stubs, and the toolkit's
  /// kernels too.
  Expected<Result> run_for_object(HostCode host_code, OwnPaths with_own_paths);
  /// After that, the instances of kernel templates that text can name.
  const std::vector<slice::Instance>& instances() const { return instances_; }
  /// The entries that the slices with kernels' code have held.
  const llvm::BitVector& compiled_entries() const { return compiled_entries_; }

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
  Expected<Result> in_groups_for_object(HostCode host_code);
  Result joined(std::vector<Part> parts, const Wanted& wanted);

  const Context& context_;
  const Toolchain& toolchain_;
  const Job& job_;
  slice::Slicer& slicer_;
  ptx::IsUsers is_users_;
  Explainer explainer_;
  std::vector<std::string> explanation_;
  std::vector<slice::Instance> instances_;
  llvm::BitVector compiled_entries_;
  OwnPaths with_own_paths_;  // null unless it is for an object
};

}  // namespace kbuild::tool::nvcc
