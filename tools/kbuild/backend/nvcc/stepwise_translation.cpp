#include "backend/nvcc/sliced_build.hpp"
#include "backend/nvcc/translations.hpp"
#include "backend/users_names.hpp"

namespace kbuild::tool::nvcc {
namespace {

class StepwiseTranslation final : public Translation {
 public:
  StepwiseTranslation(Job job, Preprocessor preprocessor, SharedOpenings& openings)
      : job_(std::move(job)),
        preprocessor_(preprocessor),
        context_(preprocessor.context),
        openings_(openings),
        reads_{InputRecorder(context_.snapshot, preprocessor.view)},
        why_whole_(job_.why_whole.empty() ? why_never_sliced(context_.plan) : job_.why_whole),
        slices_failed_(!job_.why_whole.empty()) {}

  Expected<Compilation> compile(const Wanted& wanted) override {
    if (!text_) KBUILD_CHECK(preprocess());
    Compilation compilation = text_ ? KBUILD_TRY(compile_text(wanted)) : Compilation{};
    const auto messages = parse_diagnostics(preprocessor_.toolchain.commands->warnings + log_);
    compilation.diagnostics.insert(compilation.diagnostics.begin(), messages.begin(),
                                   messages.end());
    if (!compilation.succeeded) return compilation;
    compilation.headings =
        slicer_ ? slicer_->headings()
                : UsersNames(reads_.files, context_.snapshot, preprocessor_.view).all().headings;
    return compilation;
  }

  Expected<Answer> ask(const Question& question) override {
    const std::string text = probe_text(question);
    const Purpose purpose = question.wants_debug_info ? Purpose::layouts : Purpose::probe;
    if (slicer_ && !slices_failed_)
      return answer_from(KBUILD_TRY(cicc(slicer_->before(text).printed.text, purpose)).value);
    return answer_from(KBUILD_TRY(cicc(*text_ + text, purpose)).value);
  }

  Expected<std::string> with_macros(std::string text) override {
    constexpr std::string_view mark = "\nkbuild_question_begins\n";
    const Job job{job_.source, job_.target, cat(job_.appendix, mark, text)};
    std::optional<std::string> all;
    if (is_text_pieced_) all = KBUILD_TRY(openings_.preprocess(job, preprocessor_, reads_));
    if (!all) all = KBUILD_TRY(preprocess_after_source(job.appendix)).text;
    const std::size_t at = all->rfind(mark);
    if (at == std::string::npos)
      return failure("the preprocessor refuses a term in a contract; check its macros");
    return all->substr(at + mark.size());
  }

  std::string view_path_of(const std::string& file) const override {
    return preprocessor_.view_path_of(file);
  }

  const Reads& reads() const override { return reads_; }

 private:
  static std::string why_never_sliced(const Plan& plan) {
    if (plan.compiles_whole) return "--whole asks for it";
    if (plan.flags.relocatable) return "other sources may call any function of relocatable code";
    return plan.flags.debug ? "debug information describes all of it" : "";
  }

  Expected<Done<CiccOutput>> cicc(std::string_view text, Purpose purpose) const {
    return run_cicc(context_, preprocessor_.toolchain, job_.source, text, purpose);
  }

  /// The source must be the main file, as it is under nvcc. So what follows it is a run of its own,
  /// which starts with the source's macros and redefines the predefined ones.
  Expected<Preprocessed> preprocess_after_source(const std::string& text) {
    if (!macros_) macros_ = KBUILD_TRY(preprocessor_.macros_after(job_));
    if (!macros_->succeeded) return *macros_;
    return preprocessor_.run_text(stem_of(job_), macros_->text + text, {"-w"}, reads_);
  }

  Expected<std::optional<std::string>> preprocess_whole() {
    const Trace::Span span(context_.steps.trace(), "preprocess-whole", job_.source.relative);
    Preprocessed run = KBUILD_TRY(preprocessor_.run_source(job_, reads_));
    log_ = std::move(run.log);
    if (run.succeeded && !job_.appendix.empty()) {
      const Preprocessed rest = KBUILD_TRY(preprocess_after_source(job_.appendix));
      run.succeeded = rest.succeeded;
      run.text += rest.text;
      log_ += rest.log;
    }
    return run.succeeded ? std::optional(std::move(run.text)) : std::nullopt;
  }

  llvm::Error preprocess() {
    if (why_whole_.empty()) text_ = KBUILD_TRY(openings_.preprocess(job_, preprocessor_, reads_));
    is_text_pieced_ = text_.has_value();
    if (!text_) text_ = KBUILD_TRY(preprocess_whole());
    if (!text_) return llvm::Error::success();

    const Trace::Span span(context_.steps.trace(), "outline", job_.source.relative);
    const auto layout =
        context_.plan.flags.line_info ? slice::Layout::by_lines : slice::Layout::by_words;
    if (auto slicer =
            slice::Slicer::of(*text_, layout, preprocessor_.toolchain.host.standard_folders)) {
      slicer_.emplace(std::move(*slicer));
      for (std::string& name : slicer_->own_names()) own_names_.insert(std::move(name));
    } else {
      why_whole_ = toString(slicer.takeError());
    }
    return llvm::Error::success();
  }

  Expected<Compilation> compile_text(const Wanted& wanted) {
    UsersNames spelt(reads_.files, context_.snapshot, preprocessor_.view);
    const auto is_users = [&](const std::string& name) {
      return slicer_ ? own_names_.contains(name) : spelt.may_declare(name);
    };
    if (why_whole_.empty()) {
      auto result =
          SlicedBuild(context_, preprocessor_.toolchain, job_, *slicer_, is_users).run(wanted);
      if (result.errorIsA<Hindered>()) return result.takeError();
      if (result && std::holds_alternative<Compilation>(*result))
        return std::get<Compilation>(std::move(*result));
      why_whole_ = result ? std::get<SlicedBuild::Refusal>(*result).why
                          : "on a slice, " + toString(result.takeError());
      slices_failed_ = true;
    }
    // What is shown and built from here on owes nothing to kbuild's own reading of the source.
    const auto exact = is_text_pieced_ ? KBUILD_TRY(preprocess_whole()) : std::nullopt;
    if (is_text_pieced_ && !exact) return Compilation{};
    auto [output, origin] = KBUILD_TRY(cicc(exact ? *exact : *text_, Purpose::whole));
    Compilation compilation{output.succeeded, std::move(output.diagnostics)};
    compilation.why_whole = why_whole_;
    compilation.explanation = {
        cat("compiled whole, because ", why_whole_,
            origin == Origin::remote_cache ? "; found in the remote cache" : "",
            origin == Origin::remote_worker ? "; compiled remotely" : "")};
    if (!output.succeeded) return compilation;
    compilation.module =
        KBUILD_TRY(read_ptx(std::move(output.ptx), context_.plan, job_.source, is_users));
    compilation.stub = std::move(output.stub);
    return compilation;
  }

  Job job_;
  Preprocessor preprocessor_;
  const Context& context_;
  SharedOpenings& openings_;
  Reads reads_;
  std::string why_whole_;  // empty while slices may do
  bool slices_failed_;
  std::string log_;
  std::optional<Preprocessed> macros_;
  std::optional<std::string> text_;
  bool is_text_pieced_ = false;  // from a shared opening and the rest
  std::optional<slice::Slicer> slicer_;
  NameSet own_names_;
};

}  // namespace

std::unique_ptr<Translation> translate_in_steps(Job job, Preprocessor preprocessor,
                                                SharedOpenings& openings) {
  return std::make_unique<StepwiseTranslation>(std::move(job), preprocessor, openings);
}

}  // namespace kbuild::tool::nvcc
