#include "launcher/work.hpp"

#include "backend/nvcc/cicc.hpp"
#include "support/replace.hpp"

namespace kbuild::tool::launcher {

Expected<Outcome> Work::run(const Stage& stage, const Files& files, const std::string& part,
                            const Key& more) {
  const std::string& program = stage.arguments[0];
  const bool compiles = stage.role == Stage::Role::cicc;
  const char* kind = compiles                               ? "compile-whole"
                     : stage.role == Stage::Role::ptxas     ? "ptxas"
                     : stage.role == Stage::Role::front_end ? "cudafe++"
                                                            : "fatbinary";
  const auto arch = llvm::find_if(
      stage.arguments, [](const std::string& word) { return word.starts_with("-arch="); });
  std::string title =
      cat(kind, ' ', arch != stage.arguments.end() ? arch->substr(6) : stage.value_of("-arch"));
  title = cat(llvm::StringRef(title).rtrim().str(), part.empty() ? "" : ", ", part);
  Step step{kind, absolute_path(recipe.source), more, title};
  step.inputs.add("program", context.steps.program(program), compiler_environment())
      .add("flags", std::vector(stage.arguments.begin() + 1, stage.arguments.end()));
  ProgramRun run{.arguments = stage.arguments,
                 .environment = recipe.environment,
                 .outputs = stage.outputs,
                 .expected_milliseconds = compiles ? UINT32_MAX : 15};
  for (const std::string& name : stage.inputs) {
    const std::string& bytes = files.at(name);
    step.inputs.add("a file", Hash::of(bytes));
    run.inputs.push_back({name, bytes});
    if (stage.role == Stage::Role::fatbinary) continue;
    run.expected_bytes = std::max(run.expected_bytes, nvcc::bytes_to_compile(bytes));
    if (stage.role == Stage::Role::ptxas) run.expected_milliseconds += bytes.size() / 700;
  }
  if (compiles) {
    const std::string libdevice = nvcc::Commands{recipe.environment}.libdevice();
    run.libraries = {{nvcc::Commands::libdevice_variable, libdevice}};
    step.inputs.add("libdevice", context.steps.program(libdevice));
  }
  // Workers have only cicc and ptxas, and line information has the times of this machine's files.
  run.reads_other_files = recipe.has_lines() || (!compiles && stage.role != Stage::Role::ptxas);

  const auto in_place = [&]() -> Expected<Outcome> {
    return run_in_place(stage, KBUILD_TRY(folder_for(stage, files)), run.expected_bytes);
  };
  const auto read = [](const ProgramOutput& output) {
    return Outcome{output.succeeded, output.status, output.log, output.files};
  };
  // cicc records the folder that it runs in.
  const bool records_folder = compiles && recipe.has_lines();
  if (records_folder) step.inputs.add("folder", real_path("."), environment_variable("PWD"));
  Done<Outcome> done =
      KBUILD_TRY(records_folder ? context.steps.run<Outcome>(step, in_place)
                                : context.steps.run<Outcome>(step, run, context.workspace, read));
  if (stage.role != Stage::Role::fatbinary) explain(title, done.origin);
  return std::move(done.value);
}

Expected<Exit> Work::run_in_place(std::vector<std::string> arguments,
                                  std::uint64_t expected_bytes) {
  // What a killed compiler leaves is then cleared with our own files.
  const std::string folder = KBUILD_TRY(context.workspace.scratch_path());
  KBUILD_CHECK(make_folders(folder));
  Command command{std::move(arguments), "", recipe.environment};
  command.environment.push_back("TMPDIR=" + folder);
  return context.workspace.run(command, expected_bytes);
}

Expected<Outcome> Work::run_in_place(const Stage& stage, const std::string& folder,
                                     std::uint64_t expected_bytes) {
  const Exit exit = KBUILD_TRY(run_in_place(stage.arguments_for(folder), expected_bytes));
  Outcome outcome{exit.status == 0, exit.status, replaced(exit.output, folder + '/', "")};
  for (const std::string& name : stage.outputs) {
    if (outcome.succeeded) outcome.files.push_back(KBUILD_TRY(take_file(in_folder(folder, name))));
  }
  return outcome;
}

Expected<std::string> Work::folder_for(const Stage& stage, const Files& files) {
  std::string folder = KBUILD_TRY(context.workspace.scratch_path());
  KBUILD_CHECK(make_folders(folder));
  for (const std::string& name : stage.inputs)
    KBUILD_CHECK(write_scratch(in_folder(folder, name), files.at(name)));
  return folder;
}

Expected<slice::Slicer> Work::slicer_of(std::string_view text) const {
  const Trace::Span span(context.steps.trace(), "outline", recipe.source);
  std::vector<std::string> standard = host.standard_folders;
  for (std::string& folder : standard) folder = places.view_path(folder);
  return slice::Slicer::of(
      text, recipe.has_lines() ? slice::Layout::by_lines : slice::Layout::by_words, standard);
}

void Work::add_reads(const Reads& reads) {
  const std::lock_guard lock(mutex_);
  reads_.add(reads);
}

void Work::explain(std::string line) {
  const std::lock_guard lock(mutex_);
  explanation_.push_back(std::move(line));
}

void Work::explain(const std::string& step, Origin origin) {
  static constexpr std::array fates{"run", "cached", "found in the remote cache", "run remotely"};
  explain(cat(step, ": ", fates[static_cast<std::size_t>(origin)]));
}

std::string locale_of_messages() {
  return join(std::array{"LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LANG", "LANGUAGE", "GCC_COLORS"},
              " ", environment_variable);
}

}  // namespace kbuild::tool::launcher
