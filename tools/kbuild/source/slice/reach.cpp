// Grows a slice from its kernels, until it holds all that they may use.
//
//   namespace lib { struct Vec {}; Vec twice(Vec); }    // in a header of the toolkit's
//   namespace other { int twice(int); }                 // the same
//   __device__ void helper() { twice(lib::Vec()); }
//   __global__ void k() { helper(); }
//
// `add` puts k in, and `follow`s each name that it spells. Every entry of that name is *offered*.
// `helper` is the user's own, so it is added at once, and its names are followed in turn.
//
// Neither `twice` is in sight of `helper`, so each offer waits for a *fact*: that a using-directive
// opens its namespace, or that the slice has a type from there, as arguments would then find it.
// Adding `lib::Vec` establishes the second for `lib`, and that `twice` is offered again. Nothing
// establishes either for `other`, so its `twice` stays out.
//
// `consider` lets an offer wait in the same way for the types that its `Condition` names. `settle`
// repeats all this until no offer is left. Facts are never withdrawn, so the order does not matter.

#include "source/slice/reach.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;
using Way = Use::Way;

void drop_repeats(std::vector<Use>& uses) {
  llvm::sort(uses);
  uses.erase(std::unique(uses.begin(), uses.end()), uses.end());
}

/// Naming a template does not need its explicit instantiations, unless they are the user's helpers.
bool is_never_found(const Entry& entry) {
  return entry.kind == Kind::instantiation && (entry.is_library || entry.is_kernel);
}

bool is_in_sight(const Entry& entry, const Use& use, const Outline& outline) {
  const bool is_found_anywhere =
      !entry.is_library || entry.space == unknown_space || entry.kind == Kind::namespace_name;
  return use.way == Way::anywhere || is_found_anywhere || entry.space == use.space ||
         (use.way == Way::unqualified && outline.encloses(entry.space, use.space));
}

bool may_be_found_by_arguments(const Entry& entry, const Use& use) {
  const bool may_be_function = entry.params_at != 0 || entry.kind == Kind::using_declaration ||
                               !entry.defined_friends.empty();
  return use.way == Way::unqualified && use.name != word::user_literal && may_be_function;
}

bool may_declare_type(const Entry& entry) {
  return !entry.is_library || entry.class_name != word::none || entry.defines_type ||
         entry.kind == Kind::unread;
}

}  // namespace

Links::Links(const Outline& outline)
    : outline_(outline),
      order_(outline),
      entry_uses_(outline.entries.size()),
      body_uses_(outline.body_count) {}

const std::vector<Use>& Links::uses_of(EntryId id) {
  std::vector<Use>& uses = entry_uses_[id];
  if (!uses.empty()) return uses;
  const Entry& entry = outline_.entries[id];
  Index begin = entry.begin;
  for (const Body& body : entry.bodies) {
    add_uses(outline_, entry, begin, body.open, uses);
    begin = outline_.tokens.after(body.open);
  }
  add_uses(outline_, entry, begin, entry.end, uses);
  drop_repeats(uses);
  return uses;
}

const std::vector<Use>& Links::uses_of(EntryId id, std::size_t body) {
  const Entry& entry = outline_.entries[id];
  std::vector<Use>& uses = body_uses_[entry.first_body + body];
  if (!uses.empty()) return uses;
  const Index open = entry.bodies[body].open;
  add_uses(outline_, entry, open, outline_.tokens.after(open), uses);
  drop_repeats(uses);
  return uses;
}

const Condition& Links::condition(EntryId id) {
  const auto [position, is_new] = conditions_.try_emplace(id);
  if (is_new) position->second = condition_of(outline_, id);
  return position->second;
}

/// Macros end in `static_assert(true, "")`, and one more use of them must not change every slice.
static bool is_vacuous(const Tokens& tokens, const Entry& assertion) {
  return assertion.end - assertion.begin > 3 && tokens.spelling(assertion.begin + 2) == "true" &&
         tokens.spelling(assertion.begin + 3) == ",";
}

Reach::Reach(Links& links, llvm::BitVector bodies)
    : links_(&links),
      outline_(&links.outline()),
      entries_(static_cast<unsigned>(outline_->entries.size())),
      bodies_(std::move(bodies)) {
  establish({Fact::enters, global_space});
  establish({Fact::opens, global_space});
  for (EntryId id = 0; id < outline_->entries.size(); ++id) {
    const Entry& entry = outline_->entries[id];
    if (entry.is_always_kept) {
      offers_.push_back({id, true});
    } else if (entry.kind == Kind::using_directive) {
      offer_when({Fact::enters, entry.space}, {id});
    } else if (entry.kind == Kind::assertion && !entry.is_library) {
      if (!is_vacuous(outline_->tokens, entry)) offers_.push_back({id});
    } else if (entry.owner != word::none && entry.kind != Kind::instantiation) {
      offer_when({Fact::declares, entry.owner}, {id});
    }
  }
  for (const Word name : unspelt_names(outline_->tokens.dictionary))
    follow(Use{name, global_space, Way::nowhere});
  settle();
}

void Reach::keep(EntryId id) {
  add(id);
  settle();
}

void Reach::keep_whole(EntryId id) {
  dormant_.erase(id);
  add(id);
  for (std::size_t body = 0; body < outline_->entries[id].bodies.size(); ++body)
    restore_body(id, body);
  settle();
}

void Reach::restore_body(EntryId id, std::size_t body) {
  const Entry& entry = outline_->entries[id];
  if (has_body(entry, body)) return;
  bodies_.set(static_cast<unsigned>(entry.first_body + body));
  add_body(id, body);
}

void Reach::use(const std::vector<Use>& uses) {
  follow(uses);
  settle();
}

void Reach::settle() {
  while (!offers_.empty() || !unordered_.empty()) {
    if (offers_.empty()) {
      keep_early_uses();
      continue;
    }
    const Offer offer = offers_.back();
    offers_.pop_back();
    consider(offer);
  }
}

void Reach::keep_early_uses() {
  std::vector<EntryId> added = std::exchange(unordered_, {});
  llvm::sort(added, std::greater());
  for (const EntryId id : added) {
    for (const auto [dependent, body] : links_->order().early_uses(id, searched_)) {
      add(dependent);
      if (body == Order::no_body) continue;
      const Entry& entry = outline_->entries[dependent];
      has_early_kernel_ = has_early_kernel_ || (entry.is_kernel && !entry.is_template);
      if (entry.is_kernel && entry.is_template && !has_body(entry, body))
        dormant_.insert(dependent);
      restore_body(dependent, body);
    }
  }
}

void Reach::establish(Fact fact) {
  if (!facts_.insert(fact.number()).second) return;
  const auto waiting = waiting_.find(fact.number());
  if (waiting == waiting_.end()) return;
  offers_.insert(offers_.end(), waiting->second.begin(), waiting->second.end());
  waiting_.erase(waiting);
}

void Reach::offer_when(Fact fact, Offer offer) {
  if (holds(fact)) {
    offers_.push_back(offer);
  } else {
    waiting_[fact.number()].push_back(offer);
  }
}

void Reach::follow(const std::vector<Use>& uses) {
  for (const Use& one : uses) {
    if (followed_.insert({one.name, one.space, static_cast<unsigned>(one.way), one.symbol}).second)
      follow(one);
  }
}

void Reach::follow(const Use& use) {
  if (use.way == Way::opening || use.way == Way::within) establish({Fact::enters, use.space});
  if (use.way == Way::opening) return establish({Fact::opens, use.space});
  for (const EntryId id : outline_->named(use.name)) {
    const Entry& entry = outline_->entries[id];
    if (entries_[id] || is_never_found(entry) || (use.way == Way::nowhere && entry.is_library))
      continue;
    const bool ignores_types =
        use.symbol != 0 && use.symbol == symbol_at(outline_->tokens, entry.name_at);
    const Offer offer{id, ignores_types};
    if (is_in_sight(entry, use, *outline_)) {
      offers_.push_back(offer);
      continue;
    }
    if (entry.space != global_space) offer_when({Fact::opens, entry.space}, offer);
    if (may_be_found_by_arguments(entry, use)) offer_when({Fact::has_type_of, entry.space}, offer);
  }
}

void Reach::consider(Offer offer) {
  if (entries_[offer.id]) return;
  if (offer.ignores_types) return add(offer.id);
  const Condition& condition = links_->condition(offer.id);
  const auto is_declared = [&](Word name) { return holds({Fact::declares, name}); };
  for (const Word name : condition.deduced) {
    if (!is_declared(name)) return offer_when({Fact::declares, name}, offer);
  }
  if (condition.yields_to_conversion && holds({Fact::converts_to_any})) return add(offer.id);
  if (const auto* lacking = llvm::find_if_not(condition.all_of, is_declared);
      lacking != condition.all_of.end()) {
    offer_when({Fact::declares, *lacking}, offer);
  } else if (!condition.any_of.empty() && llvm::none_of(condition.any_of, is_declared)) {
    for (const Word name : condition.any_of) offer_when({Fact::declares, name}, offer);
  } else {
    return add(offer.id);
  }
  if (condition.yields_to_conversion) offer_when({Fact::converts_to_any}, offer);
}

void Reach::add(EntryId id) {
  if (entries_[id]) return;
  entries_.set(id);
  const Entry& entry = outline_->entries[id];
  for (std::uint32_t block = entry.block; block != 0; block = outline_->blocks[block].parent) {
    if (entry.kind != Kind::namespace_name)
      establish({Fact::enters, outline_->blocks[block].space});
    for (const EntryId opening : outline_->blocks[block].first_openings) {
      if (!entries_[opening]) offers_.push_back({opening});
    }
  }
  if (entry.kind == Kind::namespace_name) return;

  unordered_.push_back(id);
  for (const Word name : entry.names) establish({Fact::declares, name});
  if (entry.converts_to_anything) establish({Fact::converts_to_any});
  if (may_declare_type(entry)) establish({Fact::has_type_of, outline_->blocks[entry.block].space});
  follow(links_->uses_of(id));
  size_ += entry.end - entry.begin;
  for (std::size_t body = 0; body < entry.bodies.size(); ++body) {
    size_ -= outline_->tokens.at(entry.bodies[body].open).extent - entry.bodies[body].open;
    if (has_body(entry, body)) add_body(id, body);
  }
}

void Reach::add_body(EntryId id, std::size_t body) {
  const Entry& entry = outline_->entries[id];
  size_ += outline_->tokens.at(entry.bodies[body].open).extent - entry.bodies[body].open;
  follow(links_->uses_of(id, body));
}

}  // namespace kbuild::tool::slice
