#include "scan/includes.hpp"

#include <deque>
#include <unordered_set>

namespace kbuild::tool {
namespace {

bool is_users(const std::string& path) {
  return !Mounts::is_toolkit(path) && !Mounts::is_built_in(path);
}

class Walker {
 public:
  Walker(const Mounts& mounts, Snapshot& snapshot, FactsCache& facts)
      : mounts_(mounts),
        facts_(facts),
        graph_{.inputs = InputRecorder(snapshot, mounts)},
        snapshot_(snapshot) {}

  IncludeGraph run(const std::string& source) {
    const Snapshot::File& contents = snapshot_.get(mounts_.real(source));
    const IncludeGraph::File root{source, &contents, &facts_.get(contents, true)};
    graph_.users.push_back(root);
    for (const std::string& name : mounts_.pre_includes()) {
      // Those that were given as paths are view paths already.
      resolve(mounts_.real(name) != name ? "" : "src", {name, mounts_.real(name) != name});
    }
    for (const bool in_prefix : {true, false}) {
      for (const HeaderUse& header : root.facts->headers) {
        if (header.in_prefix == in_prefix) resolve(parent_of(source), header);
      }
      drain();
      if (in_prefix) graph_.prefix_inputs = Hash::of(artifacts::encode(graph_.inputs.inputs()));
    }
    graph_.inputs.look_up("", source);
    return std::move(graph_);
  }

 private:
  void drain() {
    for (; !pending_.empty(); pending_.pop_front()) {
      const std::string folder = parent_of(pending_.front().path);
      for (const HeaderUse& header : pending_.front().facts->headers) {
        // The stand-in defers to CCCL only where something else brings that in.
        if (!Mounts::is_built_in(folder) || !header.name.starts_with("cuda/") || graph_.has_cccl) {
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
    for (const std::string& folder : mounts_.nvrtc_search_dirs()) {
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
        climbs ? cat(real_path(mounts_.real(parent_of(path))), '/', file_name_of(path)) : path;
    if (!seen_.insert(identity).second) return true;

    pending_.push_back({path, contents, &facts_.get(*contents, users)});
    if (users) graph_.users.push_back(pending_.back());
    graph_.bytes += contents->text.size();
    const std::string_view name = header.name;
    graph_.has_cccl = graph_.has_cccl || name.starts_with("cuda/std/") ||
                      name == "cuda_pipeline_helpers.h" || name == "cuda_awbarrier_helpers.h";
    return true;
  }

  const Mounts& mounts_;
  FactsCache& facts_;
  IncludeGraph graph_;
  Snapshot& snapshot_;
  std::deque<IncludeGraph::File> pending_;
  std::unordered_set<std::string> seen_;
  std::unordered_set<std::string> resolved_;
};

}  // namespace

const FileFacts& FactsCache::get(const Snapshot::File& file, bool is_users) {
  return facts_.get(cat(reinterpret_cast<std::uintptr_t>(&file), is_users ? "u" : ""), [&] {
    return is_users ? FileFacts::of(file.text) : FileFacts::headers_of(file.text);
  });
}

IncludeGraph follow_includes(const std::string& source, const Mounts& mounts, Snapshot& snapshot,
                             FactsCache& facts) {
  return Walker(mounts, snapshot, facts).run(source);
}

}  // namespace kbuild::tool
