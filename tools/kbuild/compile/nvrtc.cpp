#include "compile/nvrtc.hpp"

#include "compile/diagnostics.hpp"
#include "scan/tokens.hpp"

namespace kbuild::tool {
namespace {

constexpr std::uint32_t first_with_precompiled_headers = 12080;
constexpr unsigned uses_that_pay = 3;

Hash prefix_identity(const IncludeGraph& graph) {
  const IncludeGraph::File& source = graph.users[0];
  return Hash::of(
      artifacts::encode(parent_of(source.path), source.facts->prefix_tokens, graph.prefix_inputs));
}

std::vector<std::string> options_for(const Job& job, const Plan& plan, const Mounts& mounts) {
  const Flags& flags = plan.flags;
  std::vector<std::string> options{"--gpu-architecture=" + job.target.name(), "--device-int128",
                                   "-D__KBUILD__",
                                   cat("--pre-include=", Mounts::stand_ins, "/kbuild_prelude.h")};
  if (job.graph.has_cccl) options.emplace_back("-D__KBUILD_CCCL__");
  // The number is fixed because the PTX may depend on it, and artifacts must not depend on -j.
  if (plan.cuda_version >= 12030 && !flags.debug) options.emplace_back("--split-compile=16");
  if (plan.cuda_version >= first_with_precompiled_headers)
    options.emplace_back("--pch-messages=false");
  if (plan.cuda_version >= 12090) options.insert(options.end(), {"--frandom-seed=1", "--no-cache"});
  if (flags.debug) options.emplace_back("--device-debug");
  if (flags.line_info && !flags.debug) options.emplace_back("--generate-line-info");
  if (flags.relocatable) options.emplace_back("--relocatable-device-code=true");
  // The nearest that NVRTC has, but it also takes what nvcc refuses, so `auto` does without.
  if (flags.relaxed_constexpr && plan.backend)
    options.emplace_back("--device-as-default-execution-space");
  for (const std::string& dir : mounts.nvrtc_search_dirs()) options.push_back("-I" + dir);
  for (const std::string& name : mounts.pre_includes()) options.push_back("--pre-include=" + name);
  options.insert(options.end(), flags.macros.begin(), flags.macros.end());
  options.insert(options.end(), flags.nvrtc.begin(), flags.nvrtc.end());
  return options;
}

/// NVRTC stops at a byte-order mark, so such headers come from memory without it. It finds those by
/// their spelling; a second one under the full path keeps their own includes working.
void add_marked_headers(const IncludeGraph& graph, NvrtcRequest& request) {
  const auto add = [&](const std::string& name, std::string_view text) {
    request.header_names.push_back(name);
    request.header_texts.emplace_back(text);
  };
  for (const IncludeGraph::File& file : llvm::drop_begin(graph.users)) {
    if (!file.contents->text.starts_with(byte_order_mark)) continue;
    add(file.path, without_mark(file.contents->text));
    for (const auto& [spelling, paths] : graph.spellings) {
      if (paths == std::set{file.path} && spelling != file.path)
        add(spelling, cat("#include \"", file.path, "\"\n"));
    }
  }
}

}  // namespace

void Nvrtc::expect(const IncludeGraph& graph, bool was_built_before) {
  const std::lock_guard lock(mutex_);
  prefix_uses_[prefix_identity(graph)] += was_built_before ? uses_that_pay : 1;
  ++sources_left_;
}

void Nvrtc::warm_up() {
  std::call_once(warmed_up_, [&] {
    // A failure shows again when a worker is needed.
    auto worker = llvm::expectedToOptional(start_worker());
    const std::lock_guard lock(mutex_);
    if (worker) idle_.push_back(std::move(*worker));
  });
}

void Nvrtc::end_source() {
  const std::lock_guard lock(mutex_);
  if (--sources_left_ > 0) return;
  // They end while the last units are assembled.
  for (NvrtcWorker& worker : idle_) worker.stop();
  stopped_.splice(stopped_.end(), idle_);
}

Expected<NvrtcWorker> Nvrtc::start_worker() {
  const Trace::Span span(session_.trace, "start-worker", "");
  const Toolkit& toolkit = session_.plan().toolkit;
  return NvrtcWorker::start(session_.supervisor, toolkit.nvrtc, toolkit.nvrtc_builtins);
}

bool Nvrtc::precompiling_pays(const Hash& prefix) {
  const std::lock_guard lock(mutex_);
  return prefix_uses_[prefix] >= uses_that_pay;
}

Expected<Nvrtc::Workers> Nvrtc::borrow_worker() {
  Workers borrowed;
  {
    const std::lock_guard lock(mutex_);
    if (!idle_.empty()) borrowed.splice(borrowed.end(), idle_, idle_.begin());
  }
  if (borrowed.empty()) borrowed.push_back(KBUILD_TRY(start_worker()));
  return borrowed;
}

Expected<NvrtcRequest> Nvrtc::request_for(const Job& job) {
  const IncludeGraph::File& source = job.graph.users[0];
  NvrtcRequest request{KBUILD_TRY(session_.view(job.source)), source.path,
                       cat(without_mark(source.contents->text), "\n\n", job.appendix),
                       options_for(job, session_.plan(), session_.mounts(job.source))};
  // The source is a C string to NVRTC; to a preprocessor, a stray NUL is a space.
  std::replace(request.text.begin(), request.text.end(), '\0', ' ');
  add_marked_headers(job.graph, request);
  request.expressions = job.probes;
  return request;
}

Expected<NvrtcReply> Nvrtc::compile_on(NvrtcWorker& worker, const Job& job) {
  const Plan& plan = session_.plan();
  NvrtcRequest request = KBUILD_TRY(request_for(job));
  KBUILD_CHECK(worker.wait_until_ready());
  const std::size_t prefix_size = job.graph.users[0].facts->prefix_size;
  // Paths and the names of static entities would be those of the source that made the header.
  const bool can_precompile = plan.cuda_version >= first_with_precompiled_headers &&
                              !plan.flags.records_paths() && !plan.flags.relocatable &&
                              llvm::none_of(job.graph.users, [](const IncludeGraph::File& file) {
                                return file.facts->computes_include || file.facts->computes_test ||
                                       file.facts->tells_time();
                              });
  std::optional<PrecompiledHeaders::Header> header;
  Key key = session_.key("precompiled header");
  if (can_precompile) {
    const Hash prefix = prefix_identity(job.graph);
    key.add("prefix", prefix).add("options", request.options).add("layout", worker.layout());
    NvrtcRequest alone = request;
    alone.text = request.text.substr(0, prefix_size) + "\n;";
    alone.expressions.clear();
    header = KBUILD_TRY(precompiled_.get(key, worker, std::move(alone), precompiling_pays(prefix)));
  }
  if (!job.probes.empty() && plan.cuda_version >= 12080)
    request.options.emplace_back("--fdevice-syntax-only");
  const Trace::Span span(session_.trace, job.probes.empty() ? "nvrtc" : "nvrtc-probe",
                         job.source.relative);
  if (!header) return worker.compile(request);

  NvrtcRequest with_header = request;
  with_header.options.push_back("--use-pch=" + header->path);
  auto reply = worker.compile(with_header);
  const bool was_refused = reply && reply->log.find("precompiled header") != std::string::npos;
  if (header->is_intact.get() && !was_refused) return reply;
  precompiled_.discard(key);
  llvm::consumeError(reply.takeError());
  // The worker may have mapped the damaged bytes.
  worker.retire();
  return KBUILD_TRY(start_worker()).compile(request);
}

Expected<Compilation> Nvrtc::compile(const Job& job) {
  if (!is_available()) {
    return failure("the toolkit at ", session_.plan().toolkit.root,
                   " has no NVRTC library; use --backend nvcc");
  }
  Workers worker = KBUILD_TRY(borrow_worker());
  auto reply = compile_on(worker.front(), job);
  if (!reply) return failure(toString(reply.takeError()), "\n--backend nvcc avoids NVRTC");
  if (!worker.front().is_worn_out()) {
    const std::lock_guard lock(mutex_);
    idle_.splice(idle_.begin(), worker);
  }
  return Compilation{reply->succeeded, std::move(reply->log), std::move(reply->ptx),
                     std::move(reply->symbols)};
}

}  // namespace kbuild::tool
