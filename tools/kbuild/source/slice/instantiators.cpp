#include "source/slice/instantiators.hpp"

#include "source/slice/uses.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// Whether code that spells a name may thereby instantiate a template of interest.
enum class Leads : std::uint8_t {
  no,
  /// To a variable template, or through host code. A kernel that spells the name needs no census:
  /// it instantiates its variables in its own slice, and it calls no host code.
  outside_kernels,
  anywhere,
};

class Search {
 public:
  explicit Search(const Outline& outline)
      : outline_(outline),
        tokens_(outline.tokens),
        names_(tokens_.dictionary.size(), Leads::no),
        is_kernel_(tokens_.dictionary.size()),
        entries_(static_cast<unsigned>(outline.entries.size())),
        bodies_(outline.body_count) {}

  Instantiators run() {
    for (const Entry& entry : outline_.entries) {
      if (!entry.may_be_template() || entry.is_toolkits || entry.names.empty()) continue;
      const bool is_variable = entry.kind == Kind::variable && entry.is_on_device;
      if (!entry.is_kernel && !is_variable && !(entry.is_on_device && entry.is_marked_used))
        continue;
      mark(entry.names[0], is_variable ? Leads::outside_kernels : Leads::anywhere);
      is_kernel_[entry.names[0]] = is_kernel_[entry.names[0]] || entry.is_kernel;
    }
    while (std::exchange(has_grown_, false)) {
      for (EntryId id = 0; id < outline_.entries.size(); ++id) examine(id);
    }
    Instantiators found;
    for (EntryId id = 0; id < outline_.entries.size(); ++id) {
      const Entry& entry = outline_.entries[id];
      if (entries_[id] && !entry.is_template && !entry.is_library) found.roots.push_back(id);
      for (std::size_t i = 0; i < entry.bodies.size() && is_passed_around_; ++i) {
        if (entry.bodies[i].is_generic && !entry.is_kernel) bodies_.set(entry.first_body + i);
      }
    }
    found.bodies = std::move(bodies_);
    return found;
  }

 private:
  void mark(Word name, Leads leads) {
    if (leads <= names_[name]) return;
    names_[name] = leads;
    has_grown_ = true;
    if (llvm::is_contained(unspelt_names(tokens_.dictionary), name)) is_unspelt_ = true;
  }

  Leads scan(const Entry& entry, Index begin, Index end) const {
    Leads most = is_unspelt_ && !entry.is_library ? Leads::outside_kernels : Leads::no;
    // An instantiation or a specialization asks for the very template that it names.
    const bool asks_for_own_name =
        entry.kind == Kind::instantiation ||
        (entry.is_specialization && !entry.is_template && !entry.is_kernel);
    for (Index at = begin; at < end; ++at) {
      const Word name = tokens_[at];
      if (names_[name] <= most || !is_identifier(name)) continue;
      const bool is_other_name =
          (at == entry.name_at && !asks_for_own_name) || outline_.reader.declares_inner_name(at) ||
          is_member_access(tokens_, at) || (entry.is_library && is_kernel_[name]);
      if (!is_other_name) most = names_[name];
    }
    return most;
  }

  /// Whether a body may hand out code that is instantiated only where it is called: a member of a
  /// local class, or a lambda with `auto` or template parameters.
  bool may_hold_generic_code(const Body& body) const {
    for (Index at = body.open; at < tokens_.after(body.open); ++at) {
      if (body.is_generic && tokens_[at] == word::class_key) return true;
      if (tokens_[at] != '[') continue;
      Index params = tokens_.after(at);
      while (tokens_[params] == word::attribute || tokens_[params] == '[')
        params = tokens_.after(params + (tokens_[params] == '[' ? 0 : 1));
      if (tokens_[params] == '<' && !is_identifier(tokens_[at - 1]) && tokens_[at - 1] != ']')
        return true;
      if (tokens_[params] == '(' && tokens_.mentions(params, tokens_.after(params), word::auto_))
        return true;
    }
    return false;
  }

  void examine(EntryId id) {
    const Entry& entry = outline_.entries[id];
    if (entry.is_library && !entry.is_template && !entry.defines_type) return;
    const bool is_plain_function = entry.kind == Kind::function && entry.owner == word::none;
    // What a use of the entry may set off, apart from what its mere presence does.
    Leads on_use = Leads::no;
    Index begin = entry.begin;
    for (std::size_t i = 0; i < entry.bodies.size(); ++i) {
      const Body& body = entry.bodies[i];
      const Index end = tokens_.after(body.open);
      const Leads in_head = scan(entry, std::exchange(begin, end), body.open);
      const Leads in_body = scan(entry, body.open, end);
      const Leads least = entry.is_kernel ? Leads::anywhere : Leads::outside_kernels;
      if (in_head >= least) on_use = std::max(on_use, in_head);
      if (in_body < least) continue;
      entries_.set(id);
      bodies_.set(entry.first_body + i);
      is_passed_around_ = is_passed_around_ || may_hold_generic_code(body);
      if (body.is_generic)
        on_use = std::max(on_use, body.is_host_only ? Leads::outside_kernels : in_body);
    }
    on_use = std::max(on_use, scan(entry, begin, entry.end));
    if (on_use == Leads::no) return;

    entries_.set(id);
    // Members call one another by names that are not followed here.
    if (!entry.is_kernel) bodies_.set(entry.first_body, entry.first_body + entry.bodies.size());
    if (entry.is_annotation) return;
    is_passed_around_ =
        is_passed_around_ || (!is_plain_function && entry.kind != Kind::instantiation);
    if (entry.kind == Kind::instantiation || entry.kind == Kind::assertion) return;
    // Its names are in doubt, so any code may lead to it.
    if (entry.is_always_kept) mark(word::operator_, on_use);
    if (entry.owner != word::none) return mark(entry.owner, on_use);
    for (const Word name : entry.names) mark(name, on_use);
    for (const Word name : entry.defined_friends) mark(name, on_use);
  }

  const Outline& outline_;
  const Tokens& tokens_;
  std::vector<Leads> names_;
  std::vector<bool> is_kernel_;
  llvm::BitVector entries_;
  llvm::BitVector bodies_;
  bool has_grown_ = false;
  /// An operator or the like leads on, and code need not spell those.
  bool is_unspelt_ = false;
  /// Something other than a function leads on, and any template may be given that as an argument.
  bool is_passed_around_ = false;
};

}  // namespace

Instantiators find_instantiators(const Outline& outline) { return Search(outline).run(); }

}  // namespace kbuild::tool::slice
