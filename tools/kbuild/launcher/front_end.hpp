#pragma once

// cudafe++ reads every header, and so takes most of an edit's time. But it puts the bodies of
// device code under `#if 0`, where the host compiler never sees them. So after an edit inside such
// bodies that moves no line, its last output still serves. All that it could then add is a message
// about those bodies, and it is asked for that on a slice. If it has one, it is run on the whole
// after all.

#include "launcher/work.hpp"
#include "source/slice/device_only.hpp"

namespace kbuild::tool::launcher {

/// The stage of cudafe++. Its files are the host's C++ and the id of the source.
class FrontEnd {
 public:
  FrontEnd(Work& work, const Files& texts);

  llvm::Error start();
  /// After that, and once the device's side has found the instances of kernel templates.
  llvm::Error finish(const std::vector<slice::Instance>& instances);

  const Outcome& outcome() const { return outcome_; }

 private:
  llvm::Error run_on_whole();

  Work& work_;
  const Files& texts_;
  Stage stage_;
  Outcome outcome_;
  std::string text_;  // with view paths
  std::optional<slice::Slicer> slicer_;
  std::vector<slice::EntryId> edited_;  // since `outcome_` was made
};

}  // namespace kbuild::tool::launcher
