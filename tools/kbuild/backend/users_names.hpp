#pragma once

#include <mutex>
#include <string>

#include "engine/inputs.hpp"
#include "source/scan/names.hpp"

namespace kbuild::tool {

/// What the user's files spell, for a back end that has no preprocessed text to read. The files are
/// scanned only when it is first asked, which is seldom.
class UsersNames {
 public:
  UsersNames(const InputRecorder& files, Snapshot& snapshot, const View& view)
      : files_(files), snapshot_(snapshot), view_(view) {}

  /// Whether they open the namespace of this qualified name, and spell its last part.
  bool may_declare(const std::string& name);
  const FileNames& all();

 private:
  const InputRecorder& files_;
  Snapshot& snapshot_;
  const View& view_;
  std::once_flag scanned_;
  FileNames all_;
};

}  // namespace kbuild::tool
