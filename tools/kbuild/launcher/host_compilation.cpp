#include "launcher/host_compilation.hpp"

#include <llvm/Support/Program.h>

#include "backend/nvcc/cicc.hpp"
#include "launcher/preprocess.hpp"
#include "support/replace.hpp"

namespace kbuild::tool::launcher {
namespace {

/// Keeps of the markers only whether text is a system header's, which silences its warnings.
std::string without_places(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  bool is_system = false, was_system = false;
  for_each_line(text, [&](llvm::StringRef line, bool is_marker) {
    if (is_marker) {
      is_system = line.rsplit('"').second.contains('3');
    } else if (!line.trim().empty()) {
      if (std::exchange(was_system, is_system) != is_system) out += "#\n";
      (out += line) += '\n';
    }
  });
  return out;
}

bool asks_for_places(llvm::StringRef text) {
  return llvm::any_of(std::array{"__builtin_LINE", "__builtin_FILE", "__builtin_source_location"},
                      [&](const char* name) { return text.contains(name); });
}

struct Compiled {
  bool succeeded = false;
  Outcome outcome;
  Hash places;  ///< of the run that made it

  static void fields(auto& self, auto& visit) { visit(self.succeeded, self.outcome, self.places); }
};

}  // namespace

Key& add_host_compiler(Key& key, const Work& work) {
  Steps& steps = work.context.steps;
  const auto assembler = llvm::sys::findProgramByName("as");
  return key
      .add("the host compiler", steps.program(work.recipe.stages[0].arguments[0]),
           steps.program(work.host.front_end), work.host.command,
           steps.program(assembler ? *assembler : ""))
      .add("the compilers' environment", compiler_environment(), environment_variable("CPATH"),
           environment_variable("CPLUS_INCLUDE_PATH"))
      .add("the processor", work.recipe.host_flags.asks_for_processor ? processor_features() : "");
}

Expected<Outcome> compile_host(Work& work, const Files& files) {
  Stage stage = work.recipe.stages.back();
  const std::string folder = KBUILD_TRY(work.folder_for(stage, files));
  PreprocessedText preprocessed = KBUILD_TRY(preprocess(work, stage, folder));
  if (!preprocessed.outcome.succeeded) return std::move(preprocessed.outcome);
  const std::string text = replaced(preprocessed.outcome.files[0], folder, "");
  const bool records_places = work.recipe.host_flags.records_places;
  const Hash places = Hash::of(artifacts::encode(
      Hash::of(text), stage.arguments, locale_of_messages(),
      records_places ? cat(real_path("."), ' ', environment_variable("PWD")) : ""));

  Step step{"host-compiler", absolute_path(work.recipe.source)};
  add_host_compiler(step.inputs, work).add("flags", work.places.portable(stage));
  if (records_places) stage.arguments.push_back(cat("-ffile-prefix-map=", folder, "=/tmp"));
  const auto compile = [&]() -> Expected<Compiled> {
    Outcome outcome = KBUILD_TRY(work.run_in_place(stage, folder, nvcc::bytes_to_compile(text)));
    return Compiled{outcome.succeeded, std::move(outcome), places};
  };
  std::optional<Done<Compiled>> done;
  if (records_places || asks_for_places(text)) {
    work.note_own_place();
  } else {
    Step loose = step;
    loose.inputs.add("text", Hash::of(without_places(text)));
    done = KBUILD_TRY(work.context.steps.run<Compiled>(loose, compile));
    // Its warnings are for other lines.
    if (!done->value.outcome.log.empty() && done->value.places != places) done.reset();
  }
  step.inputs.add("text with places", places);
  if (!done) done = KBUILD_TRY(work.context.steps.run<Compiled>(step, compile));
  work.explain("host compiler", done->origin);
  return std::move(done->value.outcome);
}

}  // namespace kbuild::tool::launcher
