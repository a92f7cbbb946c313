#include "launcher/device_code.hpp"

#include "backend/nvcc/slice_output.hpp"
#include "launcher/messages.hpp"

namespace kbuild::tool::launcher {
namespace {

bool is_about_complex_numbers(const slice::Outline& outline, slice::Word name) {
  return llvm::any_of(outline.named(name), [&](slice::EntryId id) {
    const slice::Token& first = outline.tokens.at(outline.entries[id].begin);
    return llvm::StringRef(outline.tokens.marker_at(first.offset).file).contains("complex");
  });
}

}  // namespace

Expected<std::unique_ptr<DeviceCode>> DeviceCode::of(Work& work, const Stage& stage,
                                                     std::string_view text) {
  std::unique_ptr<DeviceCode> code(new DeviceCode(work, stage, work.places.with_view_paths(text)));
  code->slicer_.emplace(KBUILD_TRY(work.slicer_of(code->text_)));
  return code;
}

bool DeviceCode::may_launch_toolkit_kernels() const {
  const slice::Outline& outline = slicer_->outline();
  const slice::Tokens& tokens = outline.tokens;
  // Even CUB's headers for blocks have this one.
  const slice::Word trivial = tokens.dictionary.find("EmptyKernel");
  if (llvm::none_of(outline.entries, [&](const slice::Entry& entry) {
        return entry.is_kernel && entry.is_toolkits && !llvm::is_contained(entry.names, trivial);
      }))
    return false;
  const slice::Word thrust = tokens.dictionary.find("thrust");
  const auto is_algorithm = [&](slice::Index at) {
    if (tokens[at] == thrust && thrust != slice::word::none)
      return tokens[at + 1] != slice::word::scope ||
             !is_about_complex_numbers(outline, tokens[at + 2]);
    return tokens.spelling(at).starts_with("Device") && tokens[at + 1] == slice::word::scope &&
           llvm::any_of(outline.named(tokens[at]),
                        [&](slice::EntryId id) { return outline.entries[id].is_toolkits; });
  };
  for (const slice::Entry& entry : outline.entries) {
    if (entry.is_library || entry.is_toolkits) continue;
    for (slice::Index at = entry.begin; at < entry.end; ++at) {
      if (is_algorithm(at)) return true;
    }
  }
  return false;
}

Expected<nvcc::Toolchain> DeviceCode::toolchain() const {
  DryRun::Command command{stage_.arguments};
  for (const char* flag :
       {"-o", "--orig_src_file_name", "--orig_src_path_name", "--include_file_name",
        "--module_id_file_name", "--gen_c_file_name", "--stub_file_name", "--gen_device_file_name"})
    command.take(flag);
  std::erase(command.arguments, "--gen_module_id_file");
  std::erase(command.arguments, "./" + stage_.inputs.back());
  const auto target = artifacts::parse_arch(stage_.value_of("-arch"));
  const auto names_file = [](llvm::StringRef word) { return word.contains(Stage::name_start); };
  if (!target || llvm::any_of(command.arguments, names_file))
    return failure("cicc gets flags that kbuild does not know");
  nvcc::Toolchain toolchain{*target,
                            nvcc::Commands{work_.recipe.environment, {}, command.arguments}};
  Steps& steps = work_.context.steps;
  toolchain.compiler = Hash::of(artifacts::encode(steps.program(stage_.arguments[0]),
                                                  steps.program(toolchain.commands->libdevice())));
  return toolchain;
}

llvm::Error DeviceCode::compile(HostCode host_code) {
  const nvcc::Toolchain tools = KBUILD_TRY(toolchain());
  const std::vector<std::string> names = slicer_->own_names();
  const NameSet own_names(names.begin(), names.end());
  const auto is_users = [&](const std::string& name) { return own_names.contains(name); };
  const Job job{work_.context.plan.sources[0], tools.target};
  nvcc::SlicedBuild build(work_.context, tools, job, *slicer_, is_users);
  auto result = KBUILD_TRY(build.run_for_object(host_code, [&](std::string_view text) {
    work_.note_own_place();
    return work_.places.with_own_paths(text);
  }));
  if (const auto* refusal = std::get_if<nvcc::SlicedBuild::Refusal>(&result))
    return failure(refusal->why);
  compilation_ = std::get<Compilation>(std::move(result));
  instances_ = build.instances();
  compiled_entries_ = build.compiled_entries();
  for (const std::string& line : compilation_.explanation)
    work_.explain(cat(tools.target.name(), ": ", line));
  return llvm::Error::success();
}

Expected<std::string> DeviceCode::log(std::string_view front_end_log) {
  const Context& context = work_.context;
  const bool warnings_are_errors = context.plan.flags.warnings_are_errors;
  const CiccLog log(front_end_log, compilation_.diagnostics, slicer_->outline(), compiled_entries_,
                    work_.places, warnings_are_errors);
  if (log.suspects().empty()) return log.text({});
  const slice::Slice slice = slicer_->with_bodies_of(log.suspects());
  // The first marker tells cicc which file is the source, where it minds more than in a header.
  const std::string text = text_.substr(0, text_.find('\n') + 1) + slice.printed.text;
  const nvcc::Toolchain tools = KBUILD_TRY(toolchain());
  auto [output, origin] = KBUILD_TRY(
      nvcc::run_cicc(context, tools, context.plan.sources[0], text, nvcc::Purpose::probe));
  work_.explain(tools.target.name() + ": check of code that no kernel reaches", origin);
  if (!output.succeeded) return failure("code that no kernel reaches does not compile alone");
  return log.text(nvcc::placed_in_source(std::move(output.diagnostics), slice, slicer_->outline()));
}

}  // namespace kbuild::tool::launcher
