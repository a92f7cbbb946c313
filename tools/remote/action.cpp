#include "action.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "artifacts/text.hpp"

namespace kbuild::tool::remote {
namespace {

using artifacts::cat;
/// The API wants names in order, so that equal folders have one digest.
using Listing = std::map<std::string, api::Digest>;

api::Digest add_folder(Blobs& blobs, const Listing& files, const Listing& folders = {},
                       bool are_programs = false) {
  api::Directory folder;
  for (const auto& [name, digest] : files) {
    api::FileNode& node = *folder.add_files();
    node.set_name(name);
    *node.mutable_digest() = digest;
    node.set_is_executable(are_programs);
  }
  for (const auto& [name, digest] : folders) {
    api::DirectoryNode& node = *folder.add_directories();
    node.set_name(name);
    *node.mutable_digest() = digest;
  }
  return blobs.add(folder.SerializeAsString());
}

api::Digest add_input_root(Blobs& blobs, std::span<const Work* const> steps) {
  Listing toolkit, folders;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Work::ToolkitFile& file : steps[i]->toolkit)
      toolkit[file.name] = to_api(file.digest);
    Listing files;
    for (const Work::Input& input : steps[i]->inputs) files[input.name] = blobs.add(input.bytes);
    folders[cat(i)] = add_folder(blobs, files);
  }
  folders["toolkit"] = add_folder(blobs, toolkit, {}, true);
  return add_folder(blobs, {}, folders);
}

}  // namespace

std::string output_path(std::size_t step, const std::string& name) { return cat(step, '/', name); }

Action Action::of(std::span<const Work* const> steps, const Server* server, std::uint64_t seconds) {
  Action made;
  std::string script;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    script += cat("(cd ", i, " && ", steps[i]->command, ")\n");
    for (const std::string& name : steps[i]->outputs) made.outputs.push_back(output_path(i, name));
  }
  api::Command command;
  for (const char* word : {"/bin/sh", "-c", script.c_str()}) command.add_arguments(word);
  for (const std::string& path : std::set(made.outputs.begin(), made.outputs.end())) {
    command.add_output_paths(path);
    command.add_output_files(path);
  }

  api::Action action;
  if (server != nullptr) {
    action.set_do_not_cache(true);
    if (seconds != 0) action.mutable_timeout()->set_seconds(static_cast<std::int64_t>(seconds));
    for (const Property& property : server->platform) {
      api::Platform::Property& added = *action.mutable_platform()->add_properties();
      added.set_name(property.name);
      added.set_value(property.value);
    }
    *command.mutable_platform() = action.platform();
  }
  *action.mutable_command_digest() = made.description.add(command.SerializeAsString());
  *action.mutable_input_root_digest() = add_input_root(made.inputs, steps);
  made.digest = made.description.add(action.SerializeAsString());
  return made;
}

Action Action::key_of(const Work& step) {
  Action key = of(std::array{&step}, nullptr);
  key.inputs.clear();
  return key;
}

Action Action::key_of(const std::string& text) {
  return key_of(Work{.command = "false", .inputs = {{"key", text}}, .outputs = {"value"}});
}

std::optional<api::OutputFile> output_in(const api::ActionResult& result, const std::string& path) {
  const auto found = std::ranges::find(result.output_files(), path, &api::OutputFile::path);
  return found != result.output_files().end() ? std::optional(*found) : std::nullopt;
}

}  // namespace kbuild::tool::remote
