#include "backend/nvcc/commands.hpp"

#include "support/machine.hpp"

namespace kbuild::tool::nvcc {
namespace {

using llvm::StringRef;
using Arguments = std::vector<std::string>;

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
  const Exit exit = KBUILD_TRY(context.workspace.run(std::move(arguments), folder));
  const DryRun plan = DryRun::parse(exit.output);
  return Findings{
      exit.status == 0 && real_path(plan.nvcc()) == real_path(context.plan.toolkit.nvcc),
      exit.status == 0 ? Commands::of(plan) : std::nullopt, plan.nvcc()};
}

Hash identity_of(Steps& steps, const HostCompiler& host) {
  return Hash::of(artifacts::encode(steps.program(host.front_end), host.command));
}

}  // namespace

std::optional<Commands> Commands::of(DryRun plan) {
  std::vector<DryRun::Command>& commands = plan.commands;
  // Some releases have ptxas check the PTX.
  if (commands.size() == 3 && file_name_of(commands[2].arguments[0]) == "ptxas")
    commands.pop_back();
  if (commands.size() != 2 || commands[0].needs_shell || commands[1].needs_shell)
    return std::nullopt;
  DryRun::Command &first = commands[0], &second = commands[1];
  const std::optional<std::string> between = first.take("-o");
  const bool are_chained = between && std::erase(first.arguments, source_name) == 1 &&
                           std::erase(second.arguments, *between) == 1 && second.take("-o");
  for (const char* flag : {"--orig_src_file_name", "--orig_src_path_name", "--include_file_name",
                           "--module_id_file_name"}) {
    second.take(flag);
  }
  std::erase(second.arguments, "--gen_module_id_file");
  const bool first_preprocesses = llvm::is_contained(first.arguments, "-E") &&
                                  llvm::count(first.arguments, users_flags) == 1 &&
                                  first.take("-include", implicit_header);
  const auto is_temporary = [](StringRef argument) { return argument.contains("tmpxft_"); };
  const bool second_compiles =
      file_name_of(second.arguments[0]) == "cicc" && llvm::none_of(second.arguments, is_temporary);
  if (!are_chained || !first_preprocesses || !second_compiles) return std::nullopt;
  return Commands{std::move(plan.environment), std::move(first.arguments),
                  std::move(second.arguments), std::move(plan.warnings)};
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

std::vector<std::string> preprocessor_flags(const Plan& plan, const View& view) {
  // nvcc is asked about one architecture at a time, and so would list only that.
  Arguments flags{"-D__KBUILD__", "-U__CUDA_ARCH_LIST__",
                  "-D__CUDA_ARCH_LIST__=" + plan.arch_list()};
  llvm::append_range(flags, plan.flags.macros);
  // `__FILE__` is then what it is where nvcc is run in the root.
  flags.emplace_back("-fmacro-prefix-map=src/=");
  for (const std::string& dir : view.include_dirs) flags.push_back("-I" + dir);
  for (const std::string& dir : view.system_include_dirs)
    flags.insert(flags.end(), {"-isystem", dir});
  return flags;
}

}  // namespace kbuild::tool::nvcc
