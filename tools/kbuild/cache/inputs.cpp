#include "cache/inputs.hpp"

namespace kbuild::tool {

using Kind = FileState::Kind;

std::string in_folder(std::string_view folder, std::string_view name) {
  return folder.empty() || name.starts_with('/') ? std::string(name) : cat(folder, '/', name);
}

const Snapshot::File* InputRecorder::look_up(const std::string& folder, std::string_view name) {
  const std::string path = in_folder(folder, name);
  if (Mounts::is_built_in(path)) {
    const Snapshot::File& file = snapshot_->get(mounts_->real(path));
    return file.exists() ? &file : nullptr;
  }
  for (std::size_t end = path.size() - name.size();;) {
    end = path.find('/', end + 1);
    std::string part = path.substr(0, end);
    const Snapshot::File& file = snapshot_->get(mounts_->real(part));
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
                                        const Mounts& mounts) {
  for (const Input& input : inputs) {
    const std::string path = mounts.real(input.path);
    const FileState& now = snapshot.get(path).state;
    if (now == input.state) continue;
    if (input.state.kind == Kind::missing) return display_path(path) + " has appeared";
    return display_path(path) + (now.kind == Kind::missing ? " has gone" : " changed");
  }
  return std::nullopt;
}

std::optional<std::string> first_unsettled(const std::vector<Input>& inputs, Snapshot& snapshot,
                                           const Mounts& mounts, std::int64_t since) {
  for (const Input& input : inputs) {
    std::string path = mounts.real(input.path);
    if (!snapshot.held_still(path, since)) return path;
  }
  return std::nullopt;
}

}  // namespace kbuild::tool
