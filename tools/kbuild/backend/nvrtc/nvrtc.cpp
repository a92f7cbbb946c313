#include "backend/nvrtc/nvrtc.hpp"

#include <functional>

#include "backend/nvrtc/precompiled.hpp"
#include "backend/nvrtc/request.hpp"
#include "backend/nvrtc/workers.hpp"
#include "backend/ptx/normalize.hpp"
#include "backend/users_names.hpp"

namespace kbuild::tool {
namespace {

constexpr unsigned uses_that_pay = 3;

/// What the jobs of one build share.
struct Shared {
  const Context& context;
  NvrtcWorkers workers{context};
  PrecompiledHeaders precompiled{context};
  std::map<Hash, unsigned> prefix_uses;
};

class NvrtcTranslation final : public Translation {
 public:
  NvrtcTranslation(Shared& shared, Job job, std::shared_ptr<const IncludeGraph> graph)
      : shared_(shared),
        context_(shared.context),
        plan_(context_.plan),
        job_(std::move(job)),
        graph_(std::move(graph)),
        reads_{graph_->inputs} {
    for (const IncludeGraph::File& file : graph_->users) {
      reads_.note(*file.facts);
      if (file.facts->computes_include)
        reads_.give_up("it names a header by a macro, so it is never cached");
    }
  }
  ~NvrtcTranslation() override { shared_.workers.end_job(); }

  Expected<Compilation> compile(const Wanted& /*wanted*/) override {
    NvrtcReply reply = KBUILD_TRY(run({}));
    Compilation compilation{reply.succeeded, parse_diagnostics(reply.log)};
    apply_warning_rules(compilation);
    compilation.explanation = {"compiled whole by NVRTC"};
    if (!compilation.succeeded) return compilation;
    const View& view = plan_.view_of(job_.source);
    if (plan_.flags.records_paths())
      reply.ptx =
          with_view_paths(reply.ptx, real_path(KBUILD_TRY(context_.workspace.folder_of(view))));
    UsersNames spelt(reads_.files, context_.snapshot, view);
    compilation.module =
        KBUILD_TRY(read_ptx(ptx::without_file_ids(reply.ptx), plan_, job_.source,
                            [&](const std::string& name) { return spelt.may_declare(name); }));
    compilation.namespaces = spelt.all().namespaces;
    compilation.headings = spelt.all().headings;
    return compilation;
  }

  Expected<Answer> ask(const Question& question) override {
    NvrtcReply reply = KBUILD_TRY(run(question));
    return Answer{reply.succeeded, parse_diagnostics(reply.log), std::move(reply.symbols),
                  std::move(reply.ptx)};
  }

  const Reads& reads() const override { return reads_; }

 private:
  /// Those of nvcc, which NVRTC lacks.
  void apply_warning_rules(Compilation& compilation) const {
    std::erase_if(compilation.diagnostics, std::mem_fn(&Diagnostic::is_toolkit_warning));
    for (Diagnostic& diagnostic : compilation.diagnostics) {
      if (!plan_.flags.warnings_are_errors || !diagnostic.is_warning()) continue;
      diagnostic.message.replace(0, std::string_view("warning").size(), "error");
      compilation.succeeded = false;
    }
  }

  Expected<NvrtcReply> run(const Question& question) {
    const MemoryBudget::Claim claim(context_.workspace.memory(), bytes_of_whole_compiler);
    NvrtcWorkers::Loan worker = KBUILD_TRY(shared_.workers.borrow());
    auto reply = run_on(worker.front(), question);
    if (!reply) return failure(toString(reply.takeError()), "\n--backend nvcc avoids NVRTC");
    shared_.workers.give_back(std::move(worker));
    return reply;
  }

  /// Paths and the names of static entities would be those of the source that made the header.
  bool can_precompile() const {
    return plan_.cuda_version >= first_with_precompiled_headers && !plan_.flags.records_paths() &&
           !plan_.flags.relocatable && !reads_.why_unrepeatable;
  }

  Expected<NvrtcReply> run_on(NvrtcWorker& worker, const Question& question) {
    NvrtcRequest request = request_for(
        job_, *graph_, plan_, KBUILD_TRY(context_.workspace.folder_of(plan_.view_of(job_.source))));
    KBUILD_CHECK(worker.wait_until_ready());
    std::optional<StepFile> header;
    Key key;
    if (question.wants_debug_info) {
      std::erase_if(request.options, [](const std::string& option) {
        return option.starts_with("--split-compile") || option == "--generate-line-info" ||
               option == "--device-debug";
      });
      request.options.emplace_back("--device-debug");
    } else if (can_precompile()) {
      key.add("NVRTC", context_.steps.program(plan_.toolkit.nvrtc), worker.layout())
          .add("prefix", graph_->prefix)
          .add("options", request.options);
      NvrtcRequest alone = request;
      alone.text = request.text.substr(0, graph_->prefix_size) + "\n;";
      const bool pays = shared_.prefix_uses.at(graph_->prefix) >= uses_that_pay;
      header = KBUILD_TRY(shared_.precompiled.get(key, worker, std::move(alone), pays));
    }
    request.text += question.wants_debug_info ? probe_text(question) : question.text;
    if (!question.wants_debug_info) request.expressions = question.addresses;
    if (!request.expressions.empty() && plan_.cuda_version >= 12080)
      request.options.emplace_back("--fdevice-syntax-only");
    const Trace::Span span(context_.steps.trace(),
                           question.addresses.empty() ? "nvrtc" : "nvrtc-probe",
                           job_.source.relative);
    if (!header) return worker.compile(request);

    NvrtcRequest with_header = request;
    with_header.options.push_back("--use-pch=" + header->path);
    auto reply = worker.compile(with_header);
    // NVRTC has no status for this.
    const bool was_refused = reply && reply->log.find("precompiled header") != std::string::npos;
    if (header->is_intact.get() && !was_refused) return reply;
    shared_.precompiled.discard(key);
    llvm::consumeError(reply.takeError());
    // The worker may have mapped the damaged bytes.
    worker.retire();
    return KBUILD_TRY(shared_.workers.start()).compile(request);
  }

  Shared& shared_;
  const Context& context_;
  const Plan& plan_;
  Job job_;
  std::shared_ptr<const IncludeGraph> graph_;
  Reads reads_;
};

class Nvrtc final : public Compiler {
 public:
  explicit Nvrtc(const Context& context) : context_(context), shared_{context} {}

  const char* name() const override { return "nvrtc"; }

  llvm::Error identify(Key& key) override {
    const Toolkit& toolkit = context_.plan.toolkit;
    if (toolkit.nvrtc.empty())
      return failure("the toolkit at ", toolkit.root, " has no NVRTC library; use --backend nvcc");
    key.add("the compiler", context_.steps.program(toolkit.nvrtc))
        .add("NVRTC's built-in headers", context_.steps.program(toolkit.nvrtc_builtins))
        .add("--whole", context_.plan.compiles_whole);
    return llvm::Error::success();
  }

  /// Precompiling pays where several sources begin alike, or where one is being edited.
  void prepare(std::span<const Notice> sources) override {
    if (sources.empty()) return;
    shared_.workers.expect_jobs(sources.size() * context_.plan.targets().size());
    // The first worker loads NVRTC while the sources are scanned. A failure shows again later.
    if (auto worker = llvm::expectedToOptional(shared_.workers.borrow()))
      shared_.workers.give_back(std::move(*worker));
    std::mutex mutex;
    context_.scheduler.for_each(sources.size(), [&](std::size_t i) {
      const auto graph = scan(*sources[i].source);
      const std::lock_guard lock(mutex);
      shared_.prefix_uses[graph->prefix] += sources[i].is_being_edited ? uses_that_pay : 1;
      // Only a few are kept, so that memory does not grow with the number of sources.
      if (graphs_.size() < context_.scheduler.jobs()) graphs_.emplace(sources[i].source, graph);
    });
  }

  Expected<std::unique_ptr<Translation>> take(Job job) override {
    const auto known = graphs_.find(&job.source);
    auto graph = known != graphs_.end() ? known->second : scan(job.source);
    return std::make_unique<NvrtcTranslation>(shared_, std::move(job), std::move(graph));
  }

 private:
  std::shared_ptr<const IncludeGraph> scan(const Source& source) const {
    const Trace::Span span(context_.steps.trace(), "scan", source.relative);
    return std::make_shared<const IncludeGraph>(follow_includes(
        source.view_path(), context_.plan.view_of(source), context_.snapshot, context_.facts));
  }

  const Context& context_;
  Shared shared_;
  std::map<const Source*, std::shared_ptr<const IncludeGraph>> graphs_;
};

}  // namespace

std::unique_ptr<Compiler> make_nvrtc(const Context& context) {
  return std::make_unique<Nvrtc>(context);
}

}  // namespace kbuild::tool
