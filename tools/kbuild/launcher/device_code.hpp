#pragma once

#include "backend/nvcc/sliced_build.hpp"
#include "launcher/work.hpp"

namespace kbuild::tool::launcher {

/// A source's code for one architecture, from slices. It stands in for one stage of cicc.
class DeviceCode {
 public:
  using HostCode = nvcc::SlicedBuild::HostCode;

  /// The error says why the text cannot be sliced.
  static Expected<std::unique_ptr<DeviceCode>> of(Work& work, const Stage& stage,
                                                  std::string_view text);

  /// A guess at whether host code launches kernels of CUB's or Thrust's. A wrong one costs only
  /// time.
  bool may_launch_toolkit_kernels() const;
  /// The error says why slices cannot stand for the source.
  llvm::Error compile(HostCode host_code);

  // After that.
  const Compilation& compilation() const { return compilation_; }
  const std::vector<slice::Instance>& instances() const { return instances_; }
  /// What cicc would have said of the whole source.
  Expected<std::string> log(std::string_view front_end_log);

 private:
  DeviceCode(Work& work, const Stage& stage, std::string text)
      : work_(work), stage_(stage), text_(std::move(text)) {}

  Expected<nvcc::Toolchain> toolchain() const;

  Work& work_;
  const Stage& stage_;
  std::string text_;  // with view paths
  std::optional<slice::Slicer> slicer_;
  Compilation compilation_;
  std::vector<slice::Instance> instances_;
  llvm::BitVector compiled_entries_;
};

}  // namespace kbuild::tool::launcher
