#include "engine/inputs.hpp"

#include <llvm/ADT/StringSet.h>

namespace kbuild::tool {

using Kind = FileState::Kind;

std::string in_folder(std::string_view folder, std::string_view name) {
  return folder.empty() || name.starts_with('/') ? std::string(name) : cat(folder, '/', name);
}

const Snapshot::File* InputRecorder::look_up(const std::string& folder, std::string_view name) {
  const std::string path = in_folder(folder, name);
  if (View::is_built_in(path)) {
    const Snapshot::File& file = snapshot_->get(view_->real(path));
    return file.exists() ? &file : nullptr;
  }
  for (std::size_t end = path.size() - name.size();;) {
    end = path.find('/', end + 1);
    std::string part = path.substr(0, end);
    const Snapshot::File& file = snapshot_->get(view_->real(part));
    if (end != std::string::npos && file.state.kind == Kind::folder) continue;
    states_.emplace(std::move(part), file.state);
    return end == std::string::npos && file.exists() ? &file : nullptr;
  }
}

void InputRecorder::add(const std::vector<Input>& inputs) {
  for (const Input& input : inputs) states_.emplace_hint(states_.end(), input.path, input.state);
}

std::vector<Input> InputRecorder::inputs() const {
  std::vector<Input> list;
  list.reserve(states_.size());
  for (const auto& [path, state] : states_) list.push_back({path, state});
  return list;
}

std::optional<std::string> first_change(const std::vector<Input>& inputs, Snapshot& snapshot,
                                        const View& view) {
  for (const Input& input : inputs) {
    const std::string path = view.real(input.path);
    const Snapshot::File& file = snapshot.get(path);
    const FileState& now = file.state;
    if (now == input.state && (input.modified_at == 0 || input.modified_at == file.modified_at))
      continue;
    if (input.state.kind == Kind::missing) return display_path(path) + " has appeared";
    return display_path(path) + (now.kind == Kind::missing ? " has gone" : " changed");
  }
  return first_twins(inputs, snapshot, view);
}

std::optional<std::string> first_twins(const std::vector<Input>& inputs, Snapshot& snapshot,
                                       const View& view) {
  std::map<Hash, const Input*> firsts;
  for (const Input& input : inputs) {
    if (input.state.kind != Kind::file || View::is_built_in(input.path)) continue;
    const Input& first = *firsts.emplace(input.state.contents, &input).first->second;
    // Thrust has many such, none of which declares anything.
    if (&first == &input || (View::is_toolkit(first.path) && View::is_toolkit(input.path)))
      continue;
    const std::string one = view.real(first.path), other = view.real(input.path);
    if (snapshot.get(one).stamp == snapshot.get(other).stamp) continue;
    const auto text = llvm::expectedToOptional(read_file(one));
    if (!text || llvm::StringRef(*text).contains_insensitive("once")) {
      return cat(display_path(one), " and ", display_path(other),
                 " are equal, which '#pragma once' may or may not notice");
    }
  }
  return std::nullopt;
}

bool have_paths_moved(const std::vector<Input>& inputs, const View& view, std::int64_t since) {
  const auto is_recent = [&](const std::string& path) {
    return Snapshot::last_change(path).value_or(since) >= since;
  };
  llvm::StringMap<bool> recent_folders;
  llvm::StringSet<> seen;
  std::vector<std::string> paths;
  for (const Input& input : inputs) {
    if (!View::is_built_in(input.path)) paths.push_back(view.real(input.path));
  }
  while (!paths.empty()) {
    const std::string path = std::move(paths.back());
    paths.pop_back();
    const std::string folder = parent_of(path);
    if (folder.empty() || !seen.insert(path).second) continue;
    const auto [recent, is_new] = recent_folders.try_emplace(folder);
    if (is_new) {
      // Where a folder is missing, the change shows in the last that is there.
      recent->second = Snapshot::last_change(folder + "/.").value_or(0) >= since;
      paths.insert(paths.end(), {folder, real_path(folder)});
    }
    // Such a change touches both the folder and what it names.
    if (recent->second && is_recent(path)) return true;
  }
  return false;
}

std::optional<std::string> first_unsettled(const std::vector<Input>& inputs, Snapshot& snapshot,
                                           const View& view, std::int64_t since) {
  for (const Input& input : inputs) {
    std::string path = view.real(input.path);
    if (!snapshot.held_still(path, since)) return path;
  }
  return std::nullopt;
}

}  // namespace kbuild::tool
