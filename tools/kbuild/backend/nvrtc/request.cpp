#include "backend/nvrtc/request.hpp"

#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

std::vector<std::string> options_for(const Job& job, const IncludeGraph& graph, const Plan& plan) {
  const View& view = plan.view_of(job.source);
  const Flags& flags = plan.flags;
  std::vector<std::string> options{"--gpu-architecture=" + job.target.name(), "--device-int128",
                                   "-D__KBUILD__", "-D__KBUILD_ARCH_LIST__=" + plan.arch_list(),
                                   cat("--pre-include=", stand_ins, "/kbuild_prelude.h")};
  if (graph.has_cccl) options.emplace_back("-D__KBUILD_CCCL__");
  // The number is fixed because the PTX may depend on it, and artifacts must not depend on -j.
  if (plan.cuda_version >= 12030 && !flags.debug) options.emplace_back("--split-compile=16");
  if (plan.cuda_version >= first_with_precompiled_headers)
    options.emplace_back("--pch-messages=false");
  if (plan.cuda_version >= 12090) options.insert(options.end(), {"--frandom-seed=1", "--no-cache"});
  if (flags.debug) options.emplace_back("--device-debug");
  if (flags.line_info && !flags.debug) options.emplace_back("--generate-line-info");
  if (flags.relocatable) options.emplace_back("--relocatable-device-code=true");
  // The nearest that NVRTC has. It also takes what nvcc refuses.
  if (flags.relaxed_constexpr) options.emplace_back("--device-as-default-execution-space");
  for (const std::string& dir : nvrtc_search_dirs(view)) options.push_back("-I" + dir);
  for (const std::string& name : view.pre_includes) options.push_back("--pre-include=" + name);
  for (const auto* list : {&flags.macros, &flags.portable}) llvm::append_range(options, *list);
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

NvrtcRequest request_for(const Job& job, const IncludeGraph& graph, const Plan& plan,
                         std::string folder) {
  const IncludeGraph::File& source = graph.users[0];
  NvrtcRequest request{std::move(folder), source.path,
                       cat(without_mark(source.contents->text), "\n\n", job.appendix),
                       options_for(job, graph, plan)};
  // The source is a C string to NVRTC; to a preprocessor, a stray NUL is a space.
  std::replace(request.text.begin(), request.text.end(), '\0', ' ');
  add_marked_headers(graph, request);
  return request;
}

}  // namespace kbuild::tool
