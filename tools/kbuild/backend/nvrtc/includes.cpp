#include "backend/nvrtc/includes.hpp"

#include <deque>
#include <unordered_set>

#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

bool is_users(const std::string& path) {
  return !View::is_toolkit(path) && !View::is_built_in(path);
}

class Walker {
 public:
  Walker(const View& view, Snapshot& snapshot, FactsCache& facts)
      : view_(view),
        facts_(facts),
        graph_{.inputs = InputRecorder(snapshot, view)},
        snapshot_(snapshot) {}

  IncludeGraph run(const std::string& source) {
    const Snapshot::File& contents = snapshot_.get(view_.real(source));
    const IncludeGraph::File root{source, &contents, &facts_.get(contents, true)};
    graph_.users.push_back(root);
    for (const std::string& name : view_.pre_includes) {
      // Those that were given as paths are view paths already.
      resolve(view_.real(name) != name ? "" : "src", {name, view_.real(name) != name});
    }
    std::string directives, prefix;
    std::size_t prefix_end = 0;
    for (const FileFacts::Leading& line : root.facts->leading) {
      directives += contents.text.substr(line.begin, line.end - line.begin);
      if (!line.header) continue;
      resolve(parent_of(source), root.facts->headers[*line.header]);
      prefix = directives;
      prefix_end = line.end - (contents.text.size() - without_mark(contents.text).size());
    }
    drain();
    graph_.prefix = Hash::of(artifacts::encode(parent_of(source), prefix, graph_.inputs.inputs()));
    graph_.prefix_size = prefix_end;
    for (const HeaderUse& header : root.facts->headers) resolve(parent_of(source), header);
    drain();
    graph_.inputs.look_up("", source);
    return std::move(graph_);
  }

 private:
  void drain() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const std::string folder = parent_of(pending_.front().path);
      for (const HeaderUse& header : pending_.front().facts->headers) {
        // The stand-in defers to CCCL only where something else brings that in.
        if (!View::is_built_in(folder) || !header.name.starts_with("cuda/") || graph_.has_cccl) {
          resolve(folder, header);
        }
      }
    }
  }

  void resolve(const std::string& beside, const HeaderUse& header) {
    if (!resolved_
             .insert(cat(header.quoted ? beside : "", header.next ? '+' : ' ',
                         header.only_tested ? '?' : ' ', header.name))
             .second)
      return;
    if (header.quoted && visit(beside, header) && !header.next) return;
    for (const std::string& folder : search_dirs_) {
      if (visit(folder, header) && !header.next) return;
    }
  }

  bool visit(const std::string& folder, const HeaderUse& header) {
    const Snapshot::File* contents = graph_.inputs.look_up(folder, header.name);
    if (contents == nullptr || header.only_tested) return contents != nullptr;
    const std::string path = in_folder(folder, header.name);
    const bool users = is_users(path);
    if (users) graph_.spellings[header.name].insert(path);
    // `..` gives one file endless names. Its real folder decides what its own includes find.
    const bool climbs = path.find("./") != std::string::npos;
    const std::string identity =
        climbs ? cat(real_path(view_.real(parent_of(path))), '/', file_name_of(path)) : path;
    if (!seen_.insert(identity).second) return true;

    pending_.push_back({path, contents, &facts_.get(*contents, users)});
    if (users) graph_.users.push_back(pending_.back());
    const std::string_view name = header.name;
    graph_.has_cccl = graph_.has_cccl || name.starts_with("cuda/std/") ||
                      name == "cuda_pipeline_helpers.h" || name == "cuda_awbarrier_helpers.h";
    return true;
  }

  const View& view_;
  std::vector<std::string> search_dirs_ = nvrtc_search_dirs(view_);
  FactsCache& facts_;
  IncludeGraph graph_;
  Snapshot& snapshot_;
  std::deque<IncludeGraph::File> pending_;
  std::unordered_set<std::string> seen_;
  std::unordered_set<std::string> resolved_;
};

}  // namespace

std::vector<std::string> nvrtc_search_dirs(const View& view) {
  std::vector<std::string> dirs = view.search_dirs;
  dirs.emplace_back(stand_ins);
  return dirs;
}

IncludeGraph follow_includes(const std::string& source, const View& view, Snapshot& snapshot,
                             FactsCache& facts) {
  return Walker(view, snapshot, facts).run(source);
}

}  // namespace kbuild::tool
