#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/snapshot.hpp"
#include "engine/view.hpp"
#include "support/files.hpp"

namespace kbuild::tool {

struct Input {
  std::string path;  ///< a view path
  FileState state;
  std::int64_t modified_at = 0;  ///< only where the result records it, as line information does

  static void fields(auto& self, auto& visit) { visit(self.path, self.state, self.modified_at); }
};

/// Gathers what a compilation depends on: the files it read, and the places where a new file would
/// change what it reads.
class InputRecorder {
 public:
  InputRecorder(Snapshot& snapshot, const View& view) : snapshot_(&snapshot), view_(&view) {}

  /// Records `folder/name`, and gives it if it is a file. An absence is recorded at the first part
  /// of the path that is missing, which one record then covers for every header below it.
  const Snapshot::File* look_up(const std::string& folder, std::string_view name);

  void add(const std::vector<Input>& inputs);
  std::vector<Input> inputs() const;

 private:
  Snapshot* snapshot_;
  const View* view_;
  std::map<std::string, FileState> states_;
};

/// How the first of the inputs that is no longer as recorded has changed.
std::optional<std::string> first_change(const std::vector<Input>& inputs, Snapshot& snapshot,
                                        const View& view);

/// Two headers with the same contents count as one under `#pragma once`, if their times agree or
/// they are links. So contents alone do not tell what was read. This names such a pair.
std::optional<std::string> first_twins(const std::vector<Input>& inputs, Snapshot& snapshot,
                                       const View& view);

/// Whether any name on the way to an input may have been made, moved or removed after `since`. A
/// file that is gone, or that came in a moved folder, has no time of its own to tell that.
bool have_paths_moved(const std::vector<Input>& inputs, const View& view, std::int64_t since);

/// The first of the inputs that a program which started at `since` may have seen otherwise.
std::optional<std::string> first_unsettled(const std::vector<Input>& inputs, Snapshot& snapshot,
                                           const View& view, std::int64_t since);

std::string in_folder(std::string_view folder, std::string_view name);

}  // namespace kbuild::tool
