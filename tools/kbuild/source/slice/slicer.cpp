#include "source/slice/slicer.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "source/slice/doubts.hpp"
#include "support/runs.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

// A rough model of the compiler, in seconds. It must stay a function of the text alone.
constexpr double cost_of_start = 0.035;
constexpr double cost_of_token_read = 2e-6;
constexpr double cost_of_kernel = 0.002;
constexpr double cost_of_token_compiled = 15e-6;
constexpr double growth_per_loop = 0.3;
constexpr std::size_t most_loops_counted = 12;
/// Past this, the optimizer's time grows faster than the kernel.
constexpr double tokens_of_large_kernel = 1400;
/// How many times its own overhead a group may cost. Most cost half as much.
constexpr double largest_group = 10;
/// An edit to a template reaches all its instances, so small groups would save nothing then. And
/// each instance discards many of its template's branches.
constexpr double scale_of_instance = 0.2;
constexpr std::size_t most_tokens_read_twice = 300'000;

double overhead_of(const Reach& reach) {
  return cost_of_start + cost_of_token_read * static_cast<double>(reach.size() - reach.code_size());
}

double work_of(const Reach& reach, const Reach& common) {
  const auto tokens = static_cast<double>(reach.code_size() - common.code_size());
  const auto loops =
      static_cast<double>(std::min(reach.loops() - common.loops(), most_loops_counted));
  return cost_of_kernel + cost_of_token_compiled * tokens * (1 + growth_per_loop * loops);
}

bool is_device_variable(const Outline& outline, const Entry& entry) {
  if (!entry.is_on_device || entry.is_kernel || entry.is_toolkits) return false;
  if (entry.kind == Kind::variable) return true;
  // `__device__ Pair p(first, second);` reads as a function, which nothing then defines.
  const auto has_body = [&](EntryId id) { return !outline.entries[id].bodies.empty(); };
  return entry.kind == Kind::function && entry.bodies.empty() && entry.owner == word::none &&
         outline.tokens[entry.params_at + 1] != ')' && !entry.is_library &&
         llvm::none_of(outline.named(entry.names[0]), has_body);
}

/// Whether nvcc may emit it even if nothing uses it.
bool is_root(const Outline& outline, const Entry& entry) {
  if (entry.is_toolkits || entry.is_template) return false;
  return is_device_variable(outline, entry) ||
         (entry.is_on_device && !entry.bodies.empty() && (entry.is_kernel || entry.is_marked_used));
}

/// These give the place where they stand, as `std::source_location` does.
bool asks_for_its_place(const Outline& outline, const Reach& reach) {
  Words builtins;
  for (const char* name : {"__builtin_LINE", "__builtin_COLUMN", "__builtin_source_location"}) {
    if (const Word known = outline.tokens.dictionary.find(name)) builtins.push_back(known);
  }
  if (builtins.empty()) return false;
  for (const unsigned id : reach.entries().set_bits()) {
    for (Index at = outline.entries[id].begin; at < outline.entries[id].end; ++at) {
      if (llvm::is_contained(builtins, outline.tokens[at])) return true;
    }
  }
  return false;
}

}  // namespace

Expected<Slicer> Slicer::of(std::string_view text, bool keeps_lines,
                            llvm::ArrayRef<std::string> standard_folders) {
  std::unique_ptr<Outline> outline = KBUILD_TRY(Outline::of(text, standard_folders));
  KBUILD_CHECK(refuse_doubtful_text(*outline));
  return Slicer(std::move(outline), keeps_lines);
}

Slicer::Slicer(std::unique_ptr<Outline> outline, bool keeps_lines)
    : outline_(std::move(outline)),
      links_(std::make_unique<Links>(*outline_)),
      instantiators_(find_instantiators(*outline_)),
      device_bodies_(outline_->body_count),
      keeps_lines_(keeps_lines) {
  for (EntryId id = 0; id < outline_->entries.size(); ++id) {
    const Entry& entry = outline_->entries[id];
    for (std::size_t i = 0; i < entry.bodies.size(); ++i) {
      // The toolkit's kernels are left out of the artifacts, so they never need a body.
      if (!entry.bodies[i].is_host_only && !entry.bodies[i].is_kernel)
        device_bodies_.set(static_cast<unsigned>(entry.first_body + i));
    }
    if (is_root(*outline_, entry)) roots_.push_back(id);
  }
}

Reach Slicer::device_reach() {
  if (!common_) common_.emplace(*links_, device_bodies_);
  return *common_;
}

const Reach& Slicer::host_reach() {
  if (host_) return *host_;
  llvm::BitVector bodies = device_bodies_;
  bodies |= instantiators_.bodies;
  Reach& reach = host_.emplace(*links_, std::move(bodies));
  for (const EntryId id : instantiators_.roots) reach.keep(id);
  return reach;
}

Slice Slicer::finish(const Reach& reach, const std::string& appendix) const {
  Slice slice{print(*outline_, reach, keeps_lines_ || asks_for_its_place(*outline_, reach)),
              reach.entries()};
  if (!appendix.empty()) slice.printed.text += "# 1 \"kbuild-appendix\" 3\n" + appendix;
  slice.cost = overhead_of(reach);
  slice.has_state = has_state(reach);
  return slice;
}

bool Slicer::has_state(const Reach& reach) const {
  const Tokens& tokens = outline_->tokens;
  for (const unsigned id : reach.entries().set_bits()) {
    const Entry& entry = outline_->entries[id];
    if (is_device_variable(*outline_, entry)) return true;
    for (std::size_t i = 0; i < entry.bodies.size() && !entry.is_library; ++i) {
      const Index open = entry.bodies[i].open;
      for (Index at = open; reach.has_body(entry, i) && at < tokens.after(open); ++at) {
        if (tokens[at] == word::static_ && tokens[at + 1] != word::constexpr_) return true;
      }
    }
  }
  return false;
}

std::string Slicer::why_one_slice() {
  if (!needs_census() || host_reach().size() < most_tokens_read_twice) return "";
  return "its host code reaches too much of a template library to read it twice";
}

Slice Slicer::census() { return finish(host_reach()); }

Slice Slicer::listing() {
  Reach reach = host_reach();
  for (const EntryId id : roots_) reach.keep(id);
  return finish(reach);
}

Slice Slicer::everything() {
  Reach reach = host_reach();
  for (const EntryId id : roots_) reach.keep_whole(id);
  // A kernel's body may reach further kernel templates.
  for (std::size_t size = 0; std::exchange(size, reach.size()) != reach.size();) {
    for (EntryId id = 0; id < outline_->entries.size(); ++id) {
      const Entry& entry = outline_->entries[id];
      if (reach.entries()[id] && entry.is_kernel && !entry.is_toolkits) reach.keep_whole(id);
    }
  }
  return finish(reach);
}

Slice Slicer::before(const std::string& appendix) {
  Reach reach = device_reach();
  use_names_in(appendix, reach);
  return finish(reach, appendix);
}

void Slicer::use_names_in(std::string_view text, Reach& reach) const {
  std::vector<Use> uses;
  add_uses_in_text(*outline_, text, uses);
  reach.use(uses);
}

/// The last kernel before it whose name it spells. A wrong guess costs only time.
std::optional<EntryId> Slicer::annotated_kernel(const Entry& annotation) const {
  const Tokens& tokens = outline_->tokens;
  std::optional<EntryId> last;
  for (Index at = annotation.params_at; at < tokens.after(annotation.params_at); ++at) {
    for (const EntryId id : outline_->named(tokens[at])) {
      const Entry& entry = outline_->entries[id];
      if (entry.is_kernel && entry.begin < annotation.begin && is_root(*outline_, entry))
        last = std::max(last.value_or(0), id);
    }
  }
  return last;
}

std::vector<Slicer::Subject> Slicer::subjects(const std::vector<Instance>& instances) const {
  // In the order of the text, where neighbours tend to reach the same declarations.
  std::multimap<EntryId, Subject> ordered;
  const Word family = outline_->tokens.dictionary.find("kbuild_family");
  for (const EntryId id : roots_) {
    const Entry& entry = outline_->entries[id];
    const bool defines_kernel = entry.is_kernel && !entry.bodies.empty();
    const bool is_in_census = std::ranges::binary_search(instantiators_.roots, id) &&
                              (!defines_kernel || instantiators_.bodies[entry.first_body]);
    // Its text changes with every new value, which must not recompile a kernel beside it.
    const bool is_family = llvm::is_contained(entry.names, family);
    if (is_in_census) continue;
    // An annotation goes with its kernel, so that an edit to both compiles one group.
    const auto kernel = entry.is_annotation && !is_family ? annotated_kernel(entry) : std::nullopt;
    if (const auto home = kernel ? ordered.find(*kernel) : ordered.end(); home != ordered.end()) {
      home->second.entries.push_back(id);
    } else {
      ordered.emplace(id, Subject{outline_->qualified_name(entry), {id}, "", is_family});
    }
  }
  for (const Instance& instance : instances) {
    Subject subject{.name = instance.symbol, .stands_alone = instance.stands_alone};
    for (const EntryId id : outline_->named(outline_->tokens.dictionary.find(instance.name))) {
      const Entry& entry = outline_->entries[id];
      if (entry.is_kernel && entry.may_be_template() && !entry.is_toolkits)
        subject.entries.push_back(id);
    }
    if (subject.entries.empty()) continue;
    subject.appendix = cat("(void)", instance.address, ";\n");
    ordered.emplace(subject.entries.back(), std::move(subject));
  }
  std::vector<Subject> list;
  for (auto& [id, subject] : ordered) list.push_back(std::move(subject));
  return list;
}

void Slicer::add(const Subject& subject, Reach& reach) const {
  for (const EntryId id : subject.entries) reach.keep_whole(id);
  use_names_in(subject.appendix, reach);
}

Slice Slicer::slice_of(llvm::ArrayRef<const Subject*> members, double work) {
  Reach reach = device_reach();
  std::string mentions;
  std::vector<std::string> names;
  for (const Subject* subject : members) {
    add(*subject, reach);
    mentions += subject->appendix;
    names.push_back(subject->name);
  }
  Slice slice =
      finish(reach, mentions.empty() ? "" : cat("void kbuild_instantiate() {\n", mentions, "}\n"));
  slice.subjects = std::move(names);
  slice.cost += work;
  return slice;
}

Expected<std::vector<Slice>> Slicer::groups(const std::vector<Instance>& instances) {
  const std::vector<Subject> all = subjects(instances);
  const Reach common = device_reach();
  std::vector<Slice> slices;
  // Each weighs its work as a share of the overhead of the slice that it would need alone.
  std::vector<const Subject*> sharing;
  std::vector<Weighed> weights;
  std::vector<double> work;
  std::map<std::string_view, unsigned> namesakes;
  for (const Subject& subject : all) {
    Reach alone = common;
    add(subject, alone);
    // Each group would have to compile those kernels again.
    if (alone.has_early_kernel()) {
      return failure("a kernel uses a template before a declaration that may change its meaning");
    }
    if (subject.stands_alone) {
      slices.push_back(slice_of({&subject}, work_of(alone, common)));
      continue;
    }
    sharing.push_back(&subject);
    work.push_back(work_of(alone, common));
    const double scale =
        subject.appendix.empty()
            ? std::max(1.0, static_cast<double>(alone.code_size()) / tokens_of_large_kernel)
            : scale_of_instance;
    weights.push_back({cat(subject.name, ' ', namesakes[subject.name]++),
                       scale * work.back() / overhead_of(alone)});
  }
  std::size_t begin = 0;
  for (const std::size_t end : stable_runs(weights, largest_group)) {
    const auto its_work = llvm::ArrayRef<double>(work).slice(begin, end - begin);
    slices.push_back(slice_of(llvm::ArrayRef<const Subject*>(sharing).slice(begin, end - begin),
                              std::accumulate(its_work.begin(), its_work.end(), 0.0)));
    begin = end;
  }
  return slices;
}

std::vector<std::string> Slicer::own_names() const {
  std::vector<std::string> names;
  for (const Entry& entry : outline_->entries) {
    if (!entry.is_on_device || entry.is_toolkits || entry.names.empty()) continue;
    const std::string first = names.emplace_back(outline_->qualified_name(entry));
    for (const Word name : llvm::drop_begin(entry.names))
      names.push_back(
          cat(first.substr(0, first.rfind(':') + 1), outline_->tokens.dictionary.spelling(name)));
  }
  return names;
}

}  // namespace kbuild::tool::slice
