#include "assemble/assemble.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/Regex.h>

#include <cstdio>

#include "artifacts/container.hpp"
#include "artifacts/mangled.hpp"
#include "ptx/words.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

void read_figure(StringRef line, StringRef label, std::uint32_t& figure) {
  const std::size_t end = line.find(label);
  if (end != StringRef::npos) line.take_front(end).rsplit(' ').second.getAsInteger(10, figure);
}

/// Without the name of our temporary file, and with symbols as the source has them.
std::string for_people(StringRef line) {
  static const llvm::Regex place("^(ptxas|nvlink) [^;]*, line [0-9]+; ");
  return ptx::rename_all(place.sub("\\1 ", line), [](std::string_view name) {
    return llvm::demangle(std::string(artifacts::without_static_prefix(name)));
  });
}

/// Reads what `-v` makes ptxas and nvlink say.
void read_report(std::string_view log, bool show_all, Assembly& assembly) {
  for (const StringRef line : artifacts::split(log, "\n")) {
    const bool is_info = line.contains(" info ") || line.contains("bytes stack frame");
    if (!is_info || (show_all && !line.contains("Compile time")))
      assembly.messages.push_back(for_people(line));
    if (!is_info) continue;
    const StringRef symbol = line.split("Function properties for ").second.trim("':");
    if (!symbol.empty()) assembly.kernels.push_back({symbol.str()});
    if (!symbol.empty() || assembly.kernels.empty()) continue;
    artifacts::Resources& resources = assembly.kernels.back().resources;
    read_figure(line, " registers", resources.registers);
    read_figure(line, " bytes smem", resources.shared);
    read_figure(line, " bytes stack frame", resources.stack);
    read_figure(line, " stack,", resources.stack);
    read_figure(line, " bytes spill stores", resources.spill_stores);
    read_figure(line, " bytes spill loads", resources.spill_loads);
  }
}

/// Files have fixed names in a folder of their own, since debug information records them.
Expected<Assembly> run_tool(const Context& context, std::vector<std::string> arguments,
                            const std::vector<std::string>& inputs, const char* extension,
                            const std::string& library = "") {
  const std::string folder = KBUILD_TRY(context.workspace.scratch_path());
  KBUILD_CHECK(make_folders(folder));
  const bool show_all =
      llvm::is_contained(arguments, "-v") || llvm::is_contained(arguments, "--verbose");
  arguments.insert(arguments.end(), {"-v", "-o", "unit.cubin"});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back(cat("unit", i, extension));
    KBUILD_CHECK(write_file(cat(folder, '/', arguments.back()), inputs[i]));
  }
  // A linker takes from a library only what the files before it call.
  if (!library.empty()) arguments.push_back(library);
  const Exit exit = KBUILD_TRY(context.workspace.run(std::move(arguments), folder));
  Assembly assembly;
  read_report(exit.output, show_all, assembly);
  if (exit.status != 0) return failure(join(assembly.messages, "\n"));
  assembly.cubin = KBUILD_TRY(read_file(folder + "/unit.cubin"));
  // ptxas does not notice a full disk.
  if (!artifacts::is_whole_image(assembly.cubin))
    return failure("the cubin in ", folder, " is cut short; is that disk full?");
  for (const std::string& name : list_folder(folder)) std::remove(cat(folder, '/', name).c_str());
  std::remove(folder.c_str());
  return assembly;
}

Key key_of(const Context& context, const std::vector<std::string>& command) {
  return Key()
      .add("program", context.steps.program(command[0]))
      .add("flags", std::vector(command.begin() + 1, command.end()),
           context.plan.flags.named.contents);
}

}  // namespace

artifacts::Resources Assembly::resources_of(const std::string& symbol) const {
  const auto found =
      llvm::find_if(kernels, [&](const Usage& usage) { return usage.symbol == symbol; });
  return found != kernels.end() ? found->resources : artifacts::Resources{};
}

Expected<Assembly> assemble(const Context& context, const std::string& ptx, artifacts::Arch arch,
                            const std::string& subject) {
  const Flags& flags = context.plan.flags;
  std::vector<std::string> arguments{context.plan.toolkit.ptxas, "-arch=" + arch.name(), "-m64"};
  if (flags.relocatable) arguments.emplace_back("--compile-only");
  llvm::append_range(arguments, flags.for_ptxas());
  Step step{"ptxas", subject, key_of(context, arguments).add("text", ptx)};
  return KBUILD_TRY(context.steps.run<Assembly>(
                        step, [&] { return run_tool(context, arguments, {ptx}, ".ptx"); }))
      .value;
}

Expected<Assembly> link(const Context& context, const std::vector<std::string>& objects,
                        artifacts::Arch arch) {
  const Plan& plan = context.plan;
  if (plan.toolkit.nvlink.empty())
    return failure("relocatable code needs nvlink, which the toolkit at ", plan.toolkit.root,
                   " does not have");
  std::vector<std::string> arguments{plan.toolkit.nvlink, "-arch=" + arch.name(), "-m64"};
  if (plan.flags.debug) arguments.emplace_back("-g");

  arguments.insert(arguments.end(), plan.flags.nvlink.begin(), plan.flags.nvlink.end());
  Step step{"nvlink", arch.name(), key_of(context, arguments)};
  step.inputs.add("objects", objects, context.steps.program(plan.toolkit.device_runtime));
  return KBUILD_TRY(context.steps.run<Assembly>(step,
                                                [&] {
                                                  return run_tool(context, arguments, objects,
                                                                  ".cubin",
                                                                  plan.toolkit.device_runtime);
                                                }))
      .value;
}

}  // namespace kbuild::tool
