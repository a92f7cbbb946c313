#include <cstdio>

#include "compile/users_names.hpp"
#include "nvcc/cicc.hpp"
#include "nvcc/translations.hpp"

namespace kbuild::tool::nvcc {
namespace {

/// One argument in a response file of the host compiler's.
std::string response_line(std::string_view argument) {
  std::string line;
  for (const char c : argument) {
    if (!artifacts::is_word_char(c)) line += '\\';
    line += c;
  }
  return line + '\n';
}

class PlainTranslation final : public Translation {
 public:
  PlainTranslation(Job job, Preprocessor preprocessor)
      : job_(std::move(job)),
        preprocessor_(preprocessor),
        context_(preprocessor.context),
        sources_{InputRecorder(context_.snapshot, preprocessor.mounts)} {}

  Expected<Compilation> compile(const Wanted& /*wanted*/) override {
    CiccOutput output = KBUILD_TRY(run("nvcc", "", {}));
    Compilation compilation{output.succeeded, std::move(output.diagnostics)};
    compilation.explanation = {
        "compiled whole by nvcc, because 'nvcc --dryrun' shows steps that kbuild does not know"};
    if (!output.succeeded) return compilation;
    UsersNames spelt(sources_.files, context_.snapshot, preprocessor_.mounts);
    compilation.module =
        KBUILD_TRY(read_ptx(std::move(output.ptx), context_.plan, job_.source,
                            [&](const std::string& name) { return spelt.may_declare(name); }));
    compilation.stub = std::move(output.stub);
    compilation.headings = spelt.all().headings;
    return compilation;
  }

  Expected<Answer> ask(const Question& question) override {
    std::vector<std::string> flags{"-O0"};
    if (question.wants_debug_info && !context_.plan.flags.debug)
      flags.insert(flags.end(), {"--debug_mode", "-g"});
    return answer_from(KBUILD_TRY(run("probe", probe_text(question), flags)));
  }

  const Sources& sources() const override { return sources_; }

 private:
  Expected<CiccOutput> run(const char* phase, const std::string& more_text,
                           std::vector<std::string> cicc_flags) {
    const Trace::Span span(context_.steps.trace(), phase, job_.source.relative);
    const Mounts& mounts = preprocessor_.mounts;
    const std::string view = KBUILD_TRY(context_.workspace.view(mounts));
    const std::string stem = stem_of(job_);
    // nvcc hands its arguments to a shell, and splits them at commas. So the user's definitions go
    // past it, in a file that only the preprocessor reads.
    std::vector<std::string> flags = preprocessor_flags(context_.plan, mounts);
    llvm::append_range(flags, listing_flags(stem));
    KBUILD_CHECK(write_file(cat(view, '/', stem, ".flags"), join(flags, "", response_line)));
    KBUILD_CHECK(write_file(cat(view, '/', stem, ".cu"), wrapper_text(job_, mounts) + more_text));

    std::vector<std::string> arguments = nvcc_arguments(context_.plan, job_.target);
    arguments.insert(arguments.begin() + 1, {"-Xcompiler", cat('@', stem, ".flags")});
    llvm::append_range(cicc_flags, stub_flags(stem));
    for (const std::string& flag : cicc_flags) arguments.insert(arguments.end(), {"-Xcicc", flag});
    arguments.insert(arguments.end(), {stem + ".cu", "-o", stem + ".ptx"});
    const Preprocessed run = KBUILD_TRY(
        read_listings(KBUILD_TRY(context_.workspace.run(std::move(arguments), view)), view, stem));
    preprocessor_.record(run, sources_);
    ProgramOutput raw{run.succeeded, run.log, real_path(view)};
    for (const char* ending : {".ptx", ".stub"}) {
      if (run.succeeded) raw.files.push_back(KBUILD_TRY(take_file(cat(view, '/', stem, ending))));
    }
    for (const char* unused : {".c", ".gpu"}) std::remove(cat(view, '/', stem, unused).c_str());
    return read_cicc_output(raw);
  }

  Job job_;
  Preprocessor preprocessor_;
  const Context& context_;
  Sources sources_;
};

}  // namespace

std::unique_ptr<Translation> translate_plainly(Job job, Preprocessor preprocessor) {
  return std::make_unique<PlainTranslation>(std::move(job), preprocessor);
}

}  // namespace kbuild::tool::nvcc
