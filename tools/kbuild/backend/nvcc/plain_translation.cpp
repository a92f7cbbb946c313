#include <cstdio>

#include "backend/nvcc/cicc.hpp"
#include "backend/nvcc/translations.hpp"
#include "backend/users_names.hpp"

namespace kbuild::tool::nvcc {
namespace {

class PlainTranslation final : public Translation {
 public:
  PlainTranslation(Job job, Preprocessor preprocessor)
      : job_(std::move(job)),
        preprocessor_(preprocessor),
        context_(preprocessor.context),
        reads_{InputRecorder(context_.snapshot, preprocessor.view)} {}

  Expected<Compilation> compile(const Wanted& /*wanted*/) override {
    // Only to learn what the result depends on. Its faults show again below.
    if (!KBUILD_TRY(preprocessor_.run_source(job_, reads_)).succeeded)
      reads_.give_up("nvcc does not say which files it reads");
    CiccOutput output = KBUILD_TRY(run("nvcc", "", {}));
    Compilation compilation{output.succeeded, std::move(output.diagnostics)};
    compilation.why_whole = "'nvcc --dryrun' shows steps that kbuild does not know";
    compilation.explanation = {"compiled whole by nvcc, because " + compilation.why_whole};
    if (!output.succeeded) return compilation;
    UsersNames spelt(reads_.files, context_.snapshot, preprocessor_.view);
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

  std::string view_path_of(const std::string& file) const override {
    return preprocessor_.view_path_of(file);
  }

  const Reads& reads() const override { return reads_; }

 private:
  Expected<CiccOutput> run(const char* phase, const std::string& more_text,
                           std::vector<std::string> cicc_flags) {
    const Trace::Span span(context_.steps.trace(), phase, job_.source.relative);
    const std::string folder = KBUILD_TRY(context_.workspace.folder_of(preprocessor_.view));
    const std::string stem = stem_of(job_);
    Preprocessor::Run run =
        KBUILD_TRY(preprocessor_.nvcc_run(job_, "-ptx", job_.appendix + more_text));
    if (reads_.asks_for_main_file && more_text.empty() &&
        run.main_file != job_.source.view_path()) {
      return failure(
          "with this nvcc and these flags, kbuild must include the source from another file, "
          "which changes __INCLUDE_LEVEL__ and __BASE_FILE__; do without those, or without exports "
          "and families");
    }
    llvm::append_range(cicc_flags, stub_flags(stem));
    for (const std::string& flag : cicc_flags)
      run.arguments.insert(run.arguments.end(), {"-Xcicc", flag});
    Exit exit = KBUILD_TRY(
        context_.workspace.run(std::move(run.arguments), folder, {}, bytes_of_whole_compiler));
    ProgramOutput raw{exit.status == 0, std::move(exit.output), real_path(folder)};
    for (const std::string& name : {run.output, stem + ".stub"}) {
      if (raw.succeeded) raw.files.push_back(KBUILD_TRY(take_file(in_folder(folder, name))));
    }
    for (const char* unused : {".c", ".gpu"}) std::remove(cat(folder, '/', stem, unused).c_str());
    return read_cicc_output(raw);
  }

  Job job_;
  Preprocessor preprocessor_;
  const Context& context_;
  Reads reads_;
};

}  // namespace

std::unique_ptr<Translation> translate_plainly(Job job, Preprocessor preprocessor) {
  return std::make_unique<PlainTranslation>(std::move(job), preprocessor);
}

}  // namespace kbuild::tool::nvcc
