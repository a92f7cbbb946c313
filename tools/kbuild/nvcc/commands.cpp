#include "nvcc/commands.hpp"

#include <llvm/Support/Program.h>

#include "compile/compiler.hpp"
#include "support/machine.hpp"

namespace kbuild::tool::nvcc {
namespace {

using llvm::StringRef;
using Arguments = std::vector<std::string>;

/// Removes a flag and its value, and gives whether they were there. An empty `value` is any.
bool remove_pair(Arguments& arguments, std::string_view flag, std::string_view value = {}) {
  for (auto at = arguments.begin(); arguments.end() - at > 1; ++at) {
    if (*at != flag || (!value.empty() && at[1] != value)) continue;
    arguments.erase(at, at + 2);
    return true;
  }
  return false;
}

bool resolve_program(std::string& program, const Commands& commands) {
  if (StringRef rest = program; rest.consume_front("$"))
    program = cat(commands.variable(rest.split('/').first), '/', rest.split('/').second.str());
  const std::string path = commands.variable("PATH");
  llvm::SmallVector<StringRef> folders;
  StringRef(path).split(folders, ':', -1, false);
  const auto found = llvm::sys::findProgramByName(program, folders);
  if (found) program = *found;
  return found && program.starts_with('/');
}

/// nvcc hands its commands to a shell, and we have none.
bool needs_shell(const Arguments& arguments) {
  return llvm::any_of(arguments, [](StringRef argument) {
    return argument.find_first_of("$`*?|;&<>~") != StringRef::npos;
  });
}

/// What is worth remembering of a machine, as asking takes several processes.
struct Findings {
  /// The answer is nvcc's own. A wrapper's may depend on anything, so it is asked in every build.
  bool succeeded = false;
  std::optional<Commands> commands;
  std::string real_nvcc;

  static void fields(auto& self, auto& visit) {
    visit(self.succeeded, self.commands, self.real_nvcc);
  }
};

Expected<Findings> ask(const Context& context, Arguments arguments) {
  const std::string folder = KBUILD_TRY(context.workspace.scratch_path());
  KBUILD_CHECK(make_folders(folder));
  // nvcc runs the host compiler once even so, with this file among its arguments.
  KBUILD_CHECK(write_scratch(in_folder(folder, Commands::users_flags.substr(1)), ""));
  const std::vector<std::string>& named = context.plan.flags.named.folders;
  for (std::size_t i = 0; i < named.size(); ++i)
    KBUILD_CHECK(make_link(named[i], in_folder(folder, NamedPaths::link_name(i))));
  const Exit plan = KBUILD_TRY(context.workspace.run(std::move(arguments), folder));
  const std::string nvcc = nvcc_behind(plan.output);
  return Findings{plan.status == 0 && real_path(nvcc) == real_path(context.plan.toolkit.nvcc),
                  plan.status == 0 ? Commands::parse(plan.output) : std::nullopt, nvcc};
}

Hash identity_of(Steps& steps, const HostCompiler& host) {
  return Hash::of(artifacts::encode(steps.program(host.front_end), host.command));
}

}  // namespace

std::string Commands::variable(std::string_view name) const {
  for (const StringRef setting : llvm::reverse(environment)) {
    if (setting.split('=').first == StringRef(name)) return setting.split('=').second.str();
  }
  return {};
}

std::optional<Commands> Commands::parse(std::string_view dry_run) {
  Commands commands;
  std::vector<Arguments> lines;
  for (StringRef line : artifacts::split(dry_run, "\n")) {
    if (!line.consume_front("#$ ")) {
      commands.warnings += line.str() + '\n';
    } else if (std::string_view(line.drop_while(artifacts::is_word_char)).starts_with('=')) {
      commands.environment.push_back(line.str());
    } else if (Arguments words = shell_words(line.str()); !words.empty()) {
      lines.push_back(std::move(words));
    }
  }
  // Some releases have ptxas check the PTX.
  if (lines.size() == 3 && file_name_of(lines[2][0]) == "ptxas") lines.pop_back();
  if (lines.size() != 2) return std::nullopt;
  Arguments& preprocessor = commands.preprocessor = std::move(lines[0]);
  Arguments& compiler = commands.compiler = std::move(lines[1]);
  const auto output = llvm::find(preprocessor, "-o");
  const std::string between = preprocessor.end() - output > 1 ? output[1] : "";
  if (std::erase(compiler, between) != 1 || std::erase(preprocessor, source_name) != 1 ||
      !remove_pair(preprocessor, "-o") || !remove_pair(compiler, "-o")) {
    return std::nullopt;
  }
  for (const char* flag : {"--orig_src_file_name", "--orig_src_path_name", "--include_file_name",
                           "--module_id_file_name"}) {
    remove_pair(compiler, flag);
  }
  std::erase(compiler, "--gen_module_id_file");
  const bool is_understood =
      llvm::is_contained(preprocessor, "-E") && llvm::count(preprocessor, users_flags) == 1 &&
      remove_pair(preprocessor, "-include", implicit_header) &&
      resolve_program(preprocessor[0], commands) && resolve_program(compiler[0], commands) &&
      file_name_of(compiler[0]) == "cicc" && !needs_shell(preprocessor) && !needs_shell(compiler) &&
      llvm::none_of(compiler, [](StringRef argument) { return argument.contains("tmpxft_"); });
  return is_understood ? std::optional(std::move(commands)) : std::nullopt;
}

Expected<Toolchain> Toolchain::find(const Context& context, const HostCompiler& host,
                                    artifacts::Arch target) {
  const Plan& plan = context.plan;
  Steps& steps = context.steps;
  const Hash drivers = Hash::of(
      artifacts::encode(steps.program(plan.toolkit.nvcc), steps.program(plan.host_compiler),
                        identity_of(steps, host), plan.flags.named.contents));
  Arguments arguments = nvcc_arguments(plan, target, "-ptx");
  arguments.insert(arguments.end(), {"--dryrun", "-Xcompiler", std::string(Commands::users_flags),
                                     std::string(Commands::source_name), "-o", "kbuild.ptx"});
  // The answer names places on this machine, so this key alone has some too.
  Key key;
  key.add("programs", drivers, steps.program(parent_of(plan.toolkit.nvcc) + "/nvcc.profile"))
      .add("arguments", arguments, plan.host_compiler)
      .add("environment", compiler_environment());
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) key.add(name, environment_variable(name));
  Findings found = KBUILD_TRY(steps.run<Findings>({"ask-nvcc", target.name(), key}, [&] {
                     return ask(context, arguments);
                   })).value;

  const std::string nvvm = plan.toolkit.root + "/nvvm";
  const std::string cicc = found.commands ? found.commands->compiler[0] : nvvm + "/bin/cicc";
  const std::string libdevice =
      found.commands ? found.commands->libdevice() : nvvm + "/libdevice/libdevice.10.bc";
  // A wrapper around nvcc, or a flag that kbuild does not read, may name another host compiler.
  const bool has_other_host =
      found.commands && found.commands->preprocessor[0] != plan.host_compiler;
  HostCompiler used = host;
  if (has_other_host) used = KBUILD_TRY(HostCompiler::at(context, found.commands->preprocessor[0]));
  const auto wrapped = found.succeeded ? std::nullopt : found.commands;
  const Hash preprocessor = Hash::of(artifacts::encode(
      drivers, identity_of(steps, used), steps.program(found.real_nvcc),
      wrapped ? wrapped->preprocessor : Arguments(), wrapped ? wrapped->compiler : Arguments()));
  const Hash compiler = Hash::of(
      artifacts::encode(steps.program(cicc), steps.program(libdevice), plan.flags.named.contents));
  return Toolchain{target,
                   std::move(found.commands),
                   preprocessor,
                   compiler,
                   {plan.toolkit.nvcc, plan.host_compiler, used.front_end, cicc, libdevice},
                   used};
}

std::vector<std::string> nvcc_arguments(const Plan& plan, artifacts::Arch target,
                                        const char* phase) {
  const Flags& flags = plan.flags;
  Arguments arguments{plan.toolkit.nvcc, phase, "-arch=" + target.name(),
                      "-Wno-deprecated-gpu-targets"};
  if (!flags.ccbin.empty()) arguments.insert(arguments.end(), {"-ccbin", plan.host_compiler});
  llvm::append_range(arguments, flags.nvcc);
  // The names of static entities are otherwise made from a random number.
  if (plan.cuda_version >= 12070) arguments.emplace_back("-frandom-seed=1");
  if (flags.debug) arguments.emplace_back("-G");
  if (flags.line_info && !flags.debug) arguments.emplace_back("-lineinfo");
  if (flags.relocatable) arguments.emplace_back("-rdc=true");
  return arguments;
}

std::vector<std::string> preprocessor_flags(const Plan& plan, const Mounts& mounts) {
  // nvcc is asked about one architecture at a time, and so would list only that.
  Arguments flags{"-D__KBUILD__", "-U__CUDA_ARCH_LIST__",
                  "-D__CUDA_ARCH_LIST__=" + plan.arch_list()};
  llvm::append_range(flags, plan.flags.macros);
  // `__FILE__` is then what it is where nvcc is run in the root.
  flags.emplace_back("-fmacro-prefix-map=src/=");
  for (const std::string& dir : mounts.include_dirs()) flags.push_back("-I" + dir);
  for (const std::string& dir : mounts.system_include_dirs())
    flags.insert(flags.end(), {"-isystem", dir});
  return flags;
}

}  // namespace kbuild::tool::nvcc
