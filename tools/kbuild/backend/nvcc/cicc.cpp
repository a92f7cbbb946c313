#include "backend/nvcc/cicc.hpp"

#include <array>

#include "backend/ptx/normalize.hpp"

namespace kbuild::tool::nvcc {

std::uint64_t bytes_to_compile(std::string_view text) {
  // Heavy templates come to this, and most text takes a third of it.
  constexpr std::uint64_t bytes_per_byte_of_text = 300;
  return ProgramRun::least_bytes + bytes_per_byte_of_text * text.size();
}

std::vector<std::string> stub_flags(const std::string& stem) {
  return {"--orig_src_path_name",   std::string(Commands::source_name),
          "--stub_file_name",       stem + ".stub",
          "--gen_c_file_name",      stem + ".c",
          "--gen_device_file_name", stem + ".gpu"};
}

CiccOutput read_cicc_output(const ProgramOutput& raw) {
  CiccOutput output{raw.succeeded, parse_diagnostics(raw.log)};
  if (!raw.succeeded) return output;
  output.ptx = ptx::without_file_ids(raw.files[0]);
  if (output.ptx.find("\t.file") != std::string::npos)
    output.ptx = with_view_paths(output.ptx, raw.folder);
  output.stub = HostStub::parse(raw.files[1]);
  return output;
}

Step cicc_step(const Toolchain& toolchain, const Source& source, Purpose purpose,
               const std::string& part) {
  static constexpr std::array kinds{"compile-whole", "compile", "census",
                                    "stubs",         "probe",   "layouts"};
  return {kinds[static_cast<std::size_t>(purpose)],
          source.relative,
          {},
          cat(source.root, ' ', toolchain.target.name(), ' ', part)};
}

Expected<Done<CiccOutput>> run_cicc(const Context& context, const Toolchain& toolchain,
                                    const Source& source, std::string_view text, Purpose purpose,
                                    const std::string& part) {
  const Commands& commands = *toolchain.commands;
  std::vector<std::string> arguments = commands.compiler;
  if (purpose != Purpose::whole) std::erase(arguments, "--promote_warnings");
  if (purpose >= Purpose::probe) {
    std::erase_if(arguments, [](const std::string& flag) {
      return flag.size() == 3 && flag.starts_with("-O");
    });
    arguments.emplace_back("-O0");
  }
  if (purpose == Purpose::layouts && !llvm::is_contained(arguments, "-g")) {
    std::erase(arguments, "-generate-line-info");
    arguments.insert(arguments.end(), {"--debug_mode", "-g"});
  }
  Step step = cicc_step(toolchain, source, purpose, part);
  step.inputs.add("programs", toolchain.compiler, compiler_environment())
      .add("flags", std::vector(arguments.begin() + 1, arguments.end()))
      .add("text", Hash::of(text));
  llvm::append_range(arguments, stub_flags("unit"));
  arguments.insert(arguments.end(),
                   {"--orig_src_file_name", std::string(Commands::source_name),
                    "--include_file_name", "kbuild.fatbin.c", "unit.ii", "-o", "unit.ptx"});
  const auto copies_sources = [](llvm::StringRef flag) { return ends_with(flag, "-show-src"); };
  const ProgramRun run{
      .arguments = arguments,
      .environment = commands.environment,
      .libraries = {{Commands::libdevice_variable, commands.libdevice()}},
      .inputs = {{"unit.ii", text}},
      .outputs = {"unit.ptx", "unit.stub"},
      // The optimizer's time does not show in the text, and a probe has none.
      .expected_milliseconds = purpose <= Purpose::group || purpose == Purpose::stubs
                                   ? UINT32_MAX
                                   : 30 + static_cast<std::uint32_t>(text.size() / 2000),
      .expected_bytes = bytes_to_compile(text),
      .reads_other_files =
          !context.plan.flags.named.contents.empty() || llvm::any_of(arguments, copies_sources),
      .view = &context.plan.view_of(source)};
  return context.steps.run<CiccOutput>(step, run, context.workspace, [&](const ProgramOutput& raw) {
    CiccOutput output = read_cicc_output(raw);
    if (raw.succeeded && purpose == Purpose::stubs)
      output.stub_text = ptx::without_file_ids(raw.files[1]);
    return output;
  });
}

Answer answer_from(CiccOutput output) {
  Answer answer{output.succeeded, std::move(output.diagnostics)};
  for (const llvm::StringRef line : artifacts::split(output.ptx, "\n")) {
    if (line.contains(" kbuild_kept_") && line.contains("generic("))
      answer.symbols.push_back(line.split("generic(").second.split(')').first.str());
  }
  answer.ptx = std::move(output.ptx);
  return answer;
}

}  // namespace kbuild::tool::nvcc
