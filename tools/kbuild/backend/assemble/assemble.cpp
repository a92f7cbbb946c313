#include "backend/assemble/assemble.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/Regex.h>

#include "artifacts/container.hpp"
#include "artifacts/mangled.hpp"
#include "backend/assemble/line_numbers.hpp"
#include "backend/ptx/normalize.hpp"
#include "backend/ptx/words.hpp"
#include "source/slice/lexer.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

/// Of memory.
constexpr std::uint64_t bytes_per_byte_of_ptx = 500;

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
    // ptxas says this also without `-v`.
    const bool is_advice = line.contains("Potential Performance Loss");
    if (!is_info || is_advice || (show_all && !line.contains("Compile time")))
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

/// Adds the files to a command that has only flags so far.
ProgramRun run_of(std::vector<std::string> command, llvm::ArrayRef<std::string> inputs,
                  const char* extension) {
  ProgramRun run{.arguments = std::move(command), .outputs = {"unit.cubin"}};
  run.arguments.insert(run.arguments.end(), {"-v", "-o", run.outputs[0]});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    run.inputs.push_back({cat("unit", i, extension), inputs[i]});
    run.arguments.push_back(run.inputs.back().name);
  }
  return run;
}

Expected<Assembly> run_step(const Context& context, const Step& step, const ProgramRun& run) {
  const bool show_all =
      llvm::count(run.arguments, "-v") > 1 || llvm::is_contained(run.arguments, "--verbose");
  const auto read = [&](const ProgramOutput& output) -> Expected<Assembly> {
    Assembly assembly;
    read_report(output.log, show_all, assembly);
    if (!output.succeeded) return failure(join(assembly.messages, "\n"));
    assembly.cubin = output.files[0];
    // ptxas does not notice a full disk.
    if (!artifacts::is_whole_image(assembly.cubin))
      return failure("the cubin in ", output.folder, " is cut short; is that disk full?");
    return assembly;
  };
  return KBUILD_TRY(context.steps.run<Assembly>(step, run, context.workspace, read)).value;
}

Key key_of(const Context& context, const std::vector<std::string>& command) {
  return Key()
      .add("program", context.steps.program(command[0]), context.plan.ptxas_version)
      .add("flags", std::vector(command.begin() + 1, command.end()),
           context.plan.flags.named.contents);
}

Expected<Assembly> run_ptxas(const Context& context, const std::string& ptx, artifacts::Arch arch,
                             const std::string& subject, const Key& sources) {
  const Flags& flags = context.plan.flags;
  std::vector<std::string> arguments{context.plan.toolkit.ptxas, "-arch=" + arch.name(), "-m64"};
  if (flags.relocatable) arguments.emplace_back("--compile-only");
  llvm::append_range(arguments, flags.ptxas);
  ProgramRun run = run_of(arguments, ptx, ".ptx");
  run.expected_milliseconds = 15 + static_cast<std::uint32_t>(ptx.size() / 700);
  run.expected_bytes += bytes_per_byte_of_ptx * ptx.size();
  run.reads_other_files = !flags.named.contents.empty() || flags.records_paths();
  const Key key = key_of(context, arguments).add("text", ptx).add("sources", sources);
  const StringRef first_kernel = StringRef(ptx).split(".entry ").second.split('(').first;
  return run_step(context, {"ptxas", subject, key, cat(arch.name(), ' ', first_kernel.str())}, run);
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
  if (flags.line_info && !flags.keeps_whole()) {
    LineNumbers numbers;
    Assembly assembly = KBUILD_TRY(
        run_ptxas(context, numbers.take_from(ptx, context.snapshot), arch, subject, Key()));
    if (numbers.write_into(assembly.cubin)) return assembly;
  }
  return run_ptxas(context, ptx, arch, subject,
                   flags.records_paths() ? key_of_sources(ptx, context.snapshot) : Key());
}

Key key_of_sources(std::string_view ptx, Snapshot& snapshot) {
  Key sources;
  ptx::with_paths(ptx, [&](std::string_view path) {
    const Snapshot::File& file = snapshot.get(slice::unescaped(path));
    sources.add("a source", file.text.size(), file.modified_at);
    return std::string();
  });
  return sources;
}

Expected<Assembly> link(const Context& context, const std::vector<std::string>& objects,
                        artifacts::Arch arch) {
  const Plan& plan = context.plan;
  if (plan.toolkit.nvlink.empty())
    return failure("relocatable code needs nvlink, which the toolkit at ", plan.toolkit.root,
                   " does not have");
  std::vector<std::string> arguments{plan.toolkit.nvlink, "-arch=" + arch.name(), "-m64"};
  if (plan.flags.debug) arguments.emplace_back("-g");
  llvm::append_range(arguments, plan.flags.nvlink);
  Step step{"nvlink", arch.name(), key_of(context, arguments)};
  step.inputs.add("objects", objects);
  ProgramRun run = run_of(arguments, objects, ".cubin");
  // A linker takes from a library only what the files before it call.
  for (const std::string& library : plan.device_libraries()) {
    step.inputs.add("a library", context.steps.program(library));
    run.arguments.push_back(library);
  }
  run.reads_other_files = true;
  return run_step(context, step, run);
}

}  // namespace kbuild::tool
