#include "source/slice/slicer.hpp"

#include <algorithm>
#include <map>

#include "source/slice/costs.hpp"
#include "source/slice/doubts.hpp"
#include "source/slice/places.hpp"
#include "support/runs.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// How many times its own overhead a group may cost. Most cost half as much.
constexpr double largest_group = 10;
/// A group with less work is not worth cutting.
constexpr double least_work = 0.02;
/// The seconds that further groups may add to any source. Slices save more than that on headers.
constexpr double free_seconds = 0.3;
/// Where headers are heavy, an edit would otherwise compile every kernel.
constexpr double fewest_free_groups = 3;
/// Past this work, the optimizer's time grows faster than the kernel.
constexpr double work_of_large_kernel = 0.08;
/// An instance discards many of its template's branches.
constexpr double scale_of_instance = 0.2;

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

}  // namespace

Expected<Slicer> Slicer::of(std::string_view text, Layout layout,
                            llvm::ArrayRef<std::string> standard_folders) {
  std::unique_ptr<Outline> outline = KBUILD_TRY(Outline::of(text, standard_folders));
  KBUILD_CHECK(refuse_doubtful_text(*outline));
  return Slicer(std::move(outline), layout);
}

Slicer::Slicer(std::unique_ptr<Outline> outline, Layout layout)
    : outline_(std::move(outline)),
      links_(std::make_unique<Links>(*outline_)),
      instantiators_(find_instantiators(*outline_)),
      device_bodies_(outline_->body_count),
      eager_bodies_(outline_->body_count),
      layout_(layout) {
  for (EntryId id = 0; id < outline_->entries.size(); ++id) {
    const Entry& entry = outline_->entries[id];
    for (std::size_t i = 0; i < entry.bodies.size(); ++i) {
      // The toolkit's kernels are left out of the artifacts, so they never need a body.
      if (entry.bodies[i].is_host_only || entry.bodies[i].is_kernel) continue;
      device_bodies_.set(static_cast<unsigned>(entry.first_body + i));
      eager_bodies_[static_cast<unsigned>(entry.first_body + i)] =
          entry.bodies[i].is_eager || is_root(*outline_, entry);
    }
    if (is_root(*outline_, entry)) roots_.push_back(id);
  }
}

Reach Slicer::device_reach() {
  if (!common_) common_.emplace(*links_, device_bodies_);
  return *common_;
}

Reach Slicer::host_reach(llvm::BitVector bodies) {
  bodies |= instantiators_.bodies;
  Reach reach(*links_, std::move(bodies));
  for (const EntryId id : instantiators_.roots) reach.keep(id);
  return reach;
}

Reach Slicer::census_reach() {
  // A kernel that may instantiate another is compiled by the census itself.
  const bool makes_code = llvm::any_of(outline_->entries, [&](const Entry& entry) {
    return entry.is_kernel && !entry.bodies.empty() && instantiators_.bodies[entry.first_body];
  });
  return host_reach(makes_code ? device_bodies_ : eager_bodies_);
}

Slice Slicer::finish(const Reach& reach, const std::string& appendix) const {
  Slice slice{
      print(*outline_, reach, asks_for_its_place(*outline_, reach) ? Layout::as_source : layout_),
      reach.entries()};
  if (!appendix.empty()) slice.printed.text += "# 1 \"kbuild-appendix\" 3\n" + appendix;
  slice.cost = overhead_of(reach);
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

Slice Slicer::census() { return finish(census_reach()); }

Slice Slicer::listing() {
  Reach reach = census_reach();
  for (const EntryId id : roots_) reach.keep(id);
  return finish(reach);
}

Slice Slicer::all_but_kernels() {
  llvm::BitVector bodies(outline_->body_count);
  for (const Entry& entry : outline_->entries) {
    for (std::size_t i = 0; i < entry.bodies.size(); ++i)
      bodies[entry.first_body + i] = !entry.bodies[i].is_kernel || entry.is_toolkits;
  }
  Reach reach = host_reach(std::move(bodies));
  for (EntryId id = 0; id < outline_->entries.size(); ++id) {
    if (!outline_->entries[id].is_library) reach.keep(id);
  }
  return finish(reach);
}

Slice Slicer::with_instances_of(const NameSet& templates) {
  Reach reach = host_reach(device_bodies_);
  for (const std::string& name : templates) {
    for (const EntryId id : outline_->named(outline_->tokens.dictionary.find(name))) {
      const Entry& entry = outline_->entries[id];
      if (entry.is_kernel && entry.may_be_template() && !entry.is_toolkits) reach.keep_whole(id);
    }
  }
  Slice slice = finish(reach);
  slice.subjects.assign(templates.begin(), templates.end());
  return slice;
}

Slice Slicer::everything() {
  Reach reach = host_reach(device_bodies_);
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

Slice Slicer::with_bodies_of(llvm::ArrayRef<EntryId> entries) {
  Reach reach(*links_, eager_bodies_);
  for (const EntryId id : entries) reach.keep_whole(id);
  return finish(reach);
}

Slice Slicer::with_code_of(std::vector<EntryId> entries, const std::vector<Instance>& instances) {
  const bool needs_all = llvm::any_of(entries, [&](EntryId id) {
    return outline_->entries[id].may_be_template() && !outline_->entries[id].is_kernel;
  });
  const Subject own{.entries = std::move(entries)};
  const auto is_own = [&](EntryId id) { return llvm::is_contained(own.entries, id); };
  const std::vector<Subject> all = subjects(instances);
  Members members{&own};
  for (const Subject& subject : all) {
    if (needs_all || llvm::any_of(subject.entries, is_own)) members.push_back(&subject);
  }
  return finish(reach_of(members), instantiating(members));
}

std::string Slicer::instantiating(const Members& members) {
  const std::string mentions = join(members, "", std::mem_fn(&Subject::appendix));
  return mentions.empty() ? "" : cat("void kbuild_instantiate() {\n", mentions, "}\n");
}

Slice Slicer::before(const std::string& appendix) {
  Reach reach(*links_, eager_bodies_);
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
      ordered.emplace(id,
                      Subject{outline_->qualified_name(entry),
                              {id},
                              "",
                              is_family,
                              defines_kernel ? stamp_of(entry, outline_->tokens) : "no kernel"});
    }
  }
  for (const Instance& instance : instances) {
    Subject subject{
        .name = instance.symbol, .stands_alone = instance.stands_alone, .kin = instance.name};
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

Reach Slicer::reach_of(llvm::ArrayRef<const Subject*> members) {
  Reach reach = device_reach();
  for (const Subject* subject : members) {
    for (const EntryId id : subject->entries) reach.keep_whole(id);
    use_names_in(subject->appendix, reach);
  }
  return reach;
}

std::vector<Slicer::Members> Slicer::plan_groups(std::vector<Subject>& all) {
  std::vector<Members> groups;
  Members sharing;
  std::vector<Weighed> weights;
  std::map<std::string_view, unsigned> namesakes;
  double overhead = 0;
  for (Subject& subject : all) {
    // The instances of a template follow one another, and all count as the first does.
    if (&subject != all.data() && (&subject)[-1].entries == subject.entries) {
      subject.work = (&subject)[-1].work;
    } else {
      const double work = work_of(subject.entries, *links_, device_bodies_);
      subject.work = work * (subject.appendix.empty() ? std::max(1.0, work / work_of_large_kernel)
                                                      : scale_of_instance);
      overhead = overhead_of(reach_of({&subject}));
    }
    if (subject.stands_alone) {
      groups.push_back({&subject});
      continue;
    }
    sharing.push_back(&subject);
    weights.push_back(
        {cat(subject.name, ' ', namesakes[subject.name]++), subject.work / overhead, subject.kin});
  }
  const double least_overhead = overhead_of(device_reach());
  const RunLimits limits{least_work / least_overhead, largest_group,
                         std::max(fewest_free_groups, free_seconds / least_overhead)};
  for (const std::vector<std::size_t>& run : plan_runs(weights, limits)) {
    Members& group = groups.emplace_back();
    for (const std::size_t i : run) group.push_back(sharing[i]);
  }
  return groups;
}

Expected<std::vector<Slice>> Slicer::groups(const std::vector<Instance>& instances,
                                            const Choice& choice) {
  std::vector<Subject> all = subjects(instances);
  // Any group has the variables that all hold, so those need none of their own.
  const auto is_common = [this, common = device_reach().entries()](const Subject& subject) {
    return is_device_variable(*outline_, outline_->entries[subject.entries[0]]) &&
           common[subject.entries[0]];
  };
  if (!llvm::all_of(all, is_common)) std::erase_if(all, is_common);
  std::vector<Slice> slices;
  for (Members& members : plan_groups(all)) {
    Slice& slice = slices.emplace_back();
    if (choice.is_wanted && !(choice.takes_state && has_state(reach_of(members))))
      std::erase_if(members, [&](const Subject* one) { return !choice.is_wanted(one->name); });
    if (members.empty()) continue;
    const Reach reach = reach_of(members);
    // Each group would have to compile those kernels again.
    if (reach.has_early_kernel())
      return failure("a kernel uses a template before a declaration that may change its meaning");
    slice = finish(reach, instantiating(members));
    for (const Subject* subject : members) {
      slice.subjects.push_back(subject->name);
      slice.cost += subject->work;
    }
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
