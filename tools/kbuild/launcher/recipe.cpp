#include "launcher/recipe.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Regex.h>

#include "backend/nvcc/host_compiler.hpp"
#include "support/replace.hpp"
#include "toolchain/dry_run.hpp"

namespace kbuild::tool::launcher {
namespace {

using llvm::StringRef;
using Role = Stage::Role;

std::string file_start() { return cat("./", Stage::name_start); }

/// The name of the file that an argument ends in, as in `--image3=kind=elf,file=./tmpxft-1.cubin`.
std::string file_in(StringRef argument) {
  const std::size_t at = argument.find(file_start());
  return at == StringRef::npos ? "" : argument.substr(at + 2).str();
}

/// nvcc names its files after its process.
std::string with_fixed_names(const std::string& plan, const std::string& folder) {
  static const llvm::Regex process("tmpxft_[0-9a-f]{8}_[0-9a-f]{8}-");
  llvm::SmallVector<StringRef> found;
  if (!process.match(plan, &found)) return plan;
  return replaced(replaced(plan, cat(folder, '/', found[0].str()), file_start()), found[0],
                  Stage::name_start);
}

std::optional<Role> role_of(const std::vector<std::string>& arguments) {
  static const std::map<std::string, Role> toolkits{{"cudafe++", Role::front_end},
                                                    {"cicc", Role::cicc},
                                                    {"ptxas", Role::ptxas},
                                                    {"fatbinary", Role::fatbinary}};
  if (const auto known = toolkits.find(file_name_of(arguments[0])); known != toolkits.end())
    return known->second;
  if (arguments.size() < 5 || arguments.end()[-2] != "-o") return std::nullopt;
  if (llvm::is_contained(arguments, "-E")) return Role::preprocess;
  if (llvm::is_contained(arguments, "-c")) return Role::host_compiler;
  return std::nullopt;
}

/// Gives the path that the result would be written to, and has it written to a file of ours.
std::string redirect_result(std::vector<Stage>& stages) {
  // After `-ptx`, ptxas may check the result, and write nothing.
  const bool is_checked = stages.back().role == Role::ptxas && stages.back().value_of("-o").empty();
  Stage& last = is_checked ? stages.end()[-2] : stages.back();
  const std::string ours = cat("./", Recipe::result_name);
  for (std::size_t i = 1; i < last.arguments.size(); ++i) {
    std::string& argument = last.arguments[i];
    if (constexpr std::string_view flag = "--create="; argument.starts_with(flag))
      return std::exchange(argument, cat(flag, ours)).substr(flag.size());
    if (last.arguments[i - 1] != "-o") continue;
    std::string path = std::exchange(argument, ours);
    if (is_checked) std::ranges::replace(stages.back().arguments, path, ours);
    return path;
  }
  return "";
}

/// A file is written by the first stage that has its path. One that a stage gives by its bare name
/// is included by the host's text.
void connect(std::vector<Stage>& stages) {
  NameSet written, included, needed{Recipe::result_name};
  for (Stage& stage : stages) {
    for (const std::string& argument : stage.arguments) {
      if (argument.starts_with(Stage::name_start)) included.insert(argument);
      if (const std::string name = file_in(argument); !name.empty())
        (written.insert(name).second ? stage.outputs : stage.inputs).push_back(name);
    }
    if (stage.role == Role::host_compiler) llvm::append_range(stage.inputs, included);
    needed.insert(stage.inputs.begin(), stage.inputs.end());
  }
  for (Stage& stage : stages)
    std::erase_if(stage.outputs, [&](const std::string& name) { return !needed.contains(name); });
}

/// Whether one of NVIDIA's programs is given a file that no stage writes.
bool names_other_file(const Stage& stage) {
  for (std::size_t i = 1; i < stage.arguments.size(); ++i) {
    const StringRef argument = stage.arguments[i];
    if (starts_with(stage.arguments[i - 1], "--orig_src_") || starts_with(argument, "--ident=") ||
        !file_in(argument).empty())
      continue;
    if (stage.arguments[i - 1] == "-o" || starts_with(argument, "@") ||
        llvm::sys::fs::is_regular_file(argument.contains('=') ? argument.split('=').second
                                                              : argument))
      return true;
  }
  return false;
}

bool has_known_shape(const Recipe& recipe) {
  NameSet written;
  for (const Stage& stage : recipe.stages) {
    const auto is_written = [&](const std::string& name) { return written.contains(name); };
    const bool is_hosts = stage.role == Role::preprocess || stage.role == Role::host_compiler;
    if (!llvm::all_of(stage.inputs, is_written) ||
        stage.inputs.empty() != (stage.role == Role::preprocess) ||
        (is_hosts ? stage.arguments[0] != recipe.stages[0].arguments[0] : names_other_file(stage)))
      return false;
    if (stage.role == Role::preprocess &&
        (stage.arguments.end()[-3] != recipe.source || file_in(stage.arguments.back()).empty()))
      return false;
    written.insert(stage.outputs.begin(), stage.outputs.end());
  }
  const std::size_t hosts = recipe.stages.back().role == Role::host_compiler ? 1 : 0;
  return recipe.first(Role::cicc) != nullptr && recipe.all(Role::host_compiler).size() == hosts &&
         recipe.all(Role::front_end).size() == hosts && recipe.all(Role::fatbinary).size() <= 1 &&
         !recipe.output.empty() && file_in(recipe.output).empty();
}

struct Printout {
  /// It is nvcc's own, and asks no GPU. Any other may change with anything.
  bool succeeded = false;
  std::string text;

  static void fields(auto& self, auto& visit) { visit(self.succeeded, self.text); }
};

Expected<Printout> ask_nvcc(const Context& context, const std::string& nvcc,
                            std::vector<std::string> words, const Request& request) {
  const std::string folder = KBUILD_TRY(context.workspace.scratch_path());
  KBUILD_CHECK(make_folders(folder));
  words.insert(words.begin(), {nvcc, "--dryrun"});
  Command command{std::move(words), "", {"TMPDIR=" + folder}};
  // With threads, the plan's order varies, and some releases cannot print it.
  const bool has_threads = !request.threads.empty() && request.threads != "1";
  if (has_threads) {
    command.environment.push_back(
        cat("NVCC_APPEND_FLAGS=", environment_variable("NVCC_APPEND_FLAGS"), " --threads=1"));
  }
  Exit exit = KBUILD_TRY(context.workspace.supervisor().run(command));
  static const llvm::Regex about_threads("nvcc warning : [^\n]* option 'threads'[^\n]*\n");
  if (has_threads) exit.output = about_threads.sub("", exit.output);
  if (exit.status != 0) return failure("nvcc refuses it");
  const bool is_own = real_path(DryRun::parse(exit.output).nvcc()) == real_path(nvcc);
  return Printout{is_own && !request.asks_for_gpu, with_fixed_names(exit.output, folder)};
}

Key key_of_question(Steps& steps, const std::string& nvcc, const std::vector<std::string>& words,
                    const Request& request) {
  Key key;
  key.add("nvcc", nvcc, steps.program(nvcc),
          steps.program(parent_of(real_path(nvcc)) + "/nvcc.profile"))
      .add("arguments", words, request.arguments, real_path("."))
      .add("environment", compiler_environment());
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "NVCC_CCBIN", "PTXAS_FLAGS", "OCG_FLAGS"})
    key.add(name, environment_variable(name));
  // The plan has the source's real path.
  return key.add("the source", real_path(request.source));
}

}  // namespace

std::string Stage::value_of(std::string_view flag) const {
  const auto at = llvm::find(arguments, flag);
  return arguments.end() - at > 1 ? at[1] : "";
}

std::vector<std::string> Stage::arguments_for(const std::string& folder) const {
  std::vector<std::string> moved;
  moved.reserve(arguments.size());
  for (const std::string& argument : arguments)
    moved.push_back(replaced(argument, file_start(), cat(folder, '/', name_start)));
  return moved;
}

Expected<Recipe> Recipe::parse(std::string_view plan) {
  Recipe recipe;
  std::string commands;
  for (StringRef line : artifacts::split(plan, "\n")) {
    if (line.consume_front("#$ -- Filter Dependencies -- > ")) {
      recipe.depfile = line.str();
    } else if (!starts_with(line, "#$ rm " + file_start())) {
      commands += line.str() + '\n';
    }
  }
  DryRun run = DryRun::parse(commands);
  recipe.environment = std::move(run.environment);
  recipe.warnings = std::move(run.warnings);
  for (DryRun::Command& command : run.commands) {
    if (command.needs_shell) return failure("one of nvcc's commands needs a shell");
    const std::optional<Role> role = role_of(command.arguments);
    if (!role) return failure("nvcc would run ", file_name_of(command.arguments[0]));
    const Stage& stage = recipe.stages.emplace_back(Stage{*role, std::move(command.arguments)});
    if (role == Role::preprocess || role == Role::host_compiler)
      KBUILD_CHECK(recipe.host_flags.add({stage.arguments.begin() + 1, stage.arguments.end() - 3}));
  }
  if (recipe.stages.empty() || recipe.stages[0].role != Role::preprocess)
    return failure("it is no CUDA source");
  recipe.source = recipe.stages[0].arguments.end()[-3];
  recipe.output = redirect_result(recipe.stages);
  connect(recipe.stages);
  if (!has_known_shape(recipe)) return failure("nvcc's plan has a form that kbuild does not know");
  return recipe;
}

Expected<Recipe> Recipe::of(const Context& context, const std::string& nvcc,
                            const std::vector<std::string>& words, const Request& request) {
  std::optional<Printout> fresh;
  const auto ask = [&]() -> Expected<Printout> {
    if (!fresh) fresh = KBUILD_TRY(ask_nvcc(context, nvcc, words, request));
    return *fresh;
  };
  // The plan depends on the host compiler's version, and only a plan tells which compiler that is.
  Step step{"ask-nvcc", request.source, key_of_question(context.steps, nvcc, words, request)};
  const std::string first = KBUILD_TRY(context.steps.run<Printout>(step, ask)).value.text;
  Recipe recipe = KBUILD_TRY(parse(first));
  const std::string& path = recipe.stages[0].arguments[0];
  const nvcc::HostCompiler host = KBUILD_TRY(nvcc::HostCompiler::at(context, path));
  step.inputs.add("the host compiler", context.steps.program(path),
                  context.steps.program(host.front_end));
  const std::string second = KBUILD_TRY(context.steps.run<Printout>(step, ask)).value.text;
  if (second != first) recipe = KBUILD_TRY(parse(second));
  for (const std::string& flag : request.unknown_flags) {
    if (!llvm::is_contained(recipe.stages[0].arguments, flag) &&
        !llvm::is_contained(recipe.stages.back().arguments, flag))
      return failure("kbuild does not know the flag ", flag);
  }
  return recipe;
}

std::vector<const Stage*> Recipe::all(Role role) const {
  std::vector<const Stage*> found;
  for (const Stage& stage : stages) {
    if (stage.role == role) found.push_back(&stage);
  }
  return found;
}

const Stage* Recipe::first(Role role) const {
  const std::vector<const Stage*> found = all(role);
  return found.empty() ? nullptr : found[0];
}

bool Recipe::has_lines() const {
  const std::vector<std::string>& flags = first(Role::cicc)->arguments;
  return llvm::is_contained(flags, "-generate-line-info") || llvm::is_contained(flags, "-g");
}

}  // namespace kbuild::tool::launcher
