#include "engine/remote/work.hpp"

#include "engine/workspace.hpp"

namespace kbuild::tool::remote {

Work work_of(const ProgramRun& run) {
  Work work{.outputs = {"log", "folder"}, .expected_milliseconds = run.expected_milliseconds};
  llvm::append_range(work.outputs, run.outputs);
  for (const auto& [name, bytes] : run.inputs) work.inputs.push_back({name, std::string(bytes)});

  std::vector<std::string> settings = Workspace::fixed_environment();
  llvm::append_range(settings, compiler_environment());
  for (const auto& [variable, path] : run.libraries) {
    work.toolkit.push_back({file_name_of(path), path});
    settings.push_back(cat(variable, '=', toolkit_folder));
  }
  for (const llvm::StringRef setting : settings) {
    const auto [name, value] = setting.split('=');
    work.command += cat(name.str(), '=', shell_quoted(value), ' ');
  }
  std::vector<std::string> arguments = run.arguments;
  work.toolkit.push_back({file_name_of(arguments[0]), arguments[0]});
  arguments[0] = cat(toolkit_folder, '/', work.toolkit.back().name);
  // Only a run that succeeds leaves `folder`.
  work.command += join(arguments, " ", shell_quoted) + " >log 2>&1 && pwd -P >folder";
  return work;
}

std::vector<std::string> outputs_of(const ProgramOutput& output) {
  std::vector<std::string> outputs{output.log, output.folder + '\n'};
  llvm::append_range(outputs, output.files);
  return outputs;
}

ProgramOutput output_from(std::vector<std::string> outputs) {
  ProgramOutput output{true, std::move(outputs[0]), llvm::StringRef(outputs[1]).rtrim('\n').str()};
  outputs.erase(outputs.begin(), outputs.begin() + 2);
  output.files = std::move(outputs);
  return output;
}

}  // namespace kbuild::tool::remote
