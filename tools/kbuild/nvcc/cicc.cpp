#include "nvcc/cicc.hpp"

#include <array>
#include <cstdio>

#include "ptx/normalize.hpp"

namespace kbuild::tool::nvcc {

std::vector<std::string> stub_flags(const std::string& stem) {
  return {"--orig_src_path_name",   std::string(Commands::source_name),
          "--stub_file_name",       stem + ".stub",
          "--gen_c_file_name",      stem + ".c",
          "--gen_device_file_name", stem + ".gpu"};
}

Expected<CiccOutput> take_output(bool succeeded, std::string_view log, const std::string& view,
                                 const std::string& stem) {
  const std::string base = in_folder(view, stem);
  CiccOutput output{succeeded, parse_diagnostics(log)};
  for (const char* unused : {".ii", ".c", ".gpu"}) std::remove((base + unused).c_str());
  if (!succeeded) return output;
  output.ptx = ptx::without_file_ids(KBUILD_TRY(take_file(base + ".ptx")));
  if (output.ptx.find("\t.file") != std::string::npos)
    output.ptx = with_view_paths(output.ptx, view);
  output.stub = HostStub::parse(KBUILD_TRY(take_file(base + ".stub")));
  return output;
}

Expected<Done<CiccOutput>> run_cicc(const Context& context, const Toolchain& toolchain,
                                    const Source& source, std::string_view text, Purpose purpose) {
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
  static constexpr std::array kinds{"compile-whole", "compile", "census", "probe", "layouts"};
  Step step{kinds[static_cast<std::size_t>(purpose)], source.relative};
  step.inputs.add("programs", toolchain.compiler, compiler_environment())
      .add("flags", std::vector(arguments.begin() + 1, arguments.end()))
      .add("text", Hash::of(text));
  return context.steps.run<CiccOutput>(step, [&]() -> Expected<CiccOutput> {
    const std::string view = KBUILD_TRY(context.workspace.view(context.plan.mounts_of(source)));
    const std::string stem = context.workspace.scratch_name();
    KBUILD_CHECK(write_file(cat(view, '/', stem, ".ii"), text));
    llvm::append_range(arguments, stub_flags(stem));
    arguments.insert(arguments.end(),
                     {"--orig_src_file_name", std::string(Commands::source_name),
                      "--include_file_name", "kbuild.fatbin.c", stem + ".ii", "-o", stem + ".ptx"});
    const Exit exit = KBUILD_TRY(context.workspace.run(arguments, view, commands.environment));
    return take_output(exit.status == 0, exit.output, view, stem);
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
