#include "slice/instantiators.hpp"

#include "slice/uses.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// Whether code that spells a name may thereby instantiate a template of interest.
enum class Leads : std::uint8_t { no, from_host, from_anywhere };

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
      if (!entry.is_template || entry.is_toolkits || entry.names.empty()) continue;
      // Device code that uses a variable template instantiates it in its own slice.
      if (entry.kind == Kind::variable && entry.is_on_device)
        mark(entry.names[0], Leads::from_host);
      if (!entry.is_kernel) continue;
      mark(entry.names[0], Leads::from_anywhere);
      is_kernel_[entry.names[0]] = true;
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
    const std::string_view spelling = tokens_.dictionary.spelling(name);
    if (!is_identifier(name) || spelling == "begin" || spelling == "end" || spelling == "get")
      is_unspelt_ = true;
  }

  Leads scan(const Entry& entry, Index begin, Index end) const {
    Leads most = is_unspelt_ && !entry.is_library ? Leads::from_host : Leads::no;
    for (Index at = begin; at < end; ++at) {
      const Word name = tokens_[at];
      if (names_[name] <= most || !is_identifier(name)) continue;
      const bool declares = (at == entry.name_at && entry.kind != Kind::instantiation) ||
                            outline_.reader.member_names()[at];
      if (!declares && !is_member_access(tokens_, at) && !(entry.is_library && is_kernel_[name]))
        most = names_[name];
    }
    return most;
  }

  /// A lambda with `auto` or template parameters, which any template that gets it may instantiate.
  bool has_generic_lambda(Index begin, Index end) const {
    for (Index at = begin; at < end; ++at) {
      if (tokens_[at] != '[') continue;
      Index params = tokens_.after(at);
      while (tokens_[params] == word::attribute) params = tokens_.after(params + 1);
      if (tokens_[params] == '<' && !is_identifier(tokens_[at - 1]) && !tokens_.at(at - 1).closes())
        return true;
      for (Index i = params; tokens_[params] == '(' && i < tokens_.after(params); ++i) {
        if (tokens_[i] == word::auto_) return true;
      }
    }
    return false;
  }

  void examine(EntryId id) {
    const Entry& entry = outline_.entries[id];
    if (entry.is_library && !entry.is_template && !entry.defines_type) return;
    // What a use of the entry may set off, apart from what its mere presence does.
    Leads on_use = Leads::no;
    Index begin = entry.begin;
    for (std::size_t i = 0; i < entry.bodies.size(); ++i) {
      const Body& body = entry.bodies[i];
      const Index end = tokens_.after(body.open);
      const Leads in_head = scan(entry, std::exchange(begin, end), body.open);
      Leads in_body = scan(entry, body.open, end);
      if (!entry.is_kernel || in_head == Leads::from_anywhere) on_use = std::max(on_use, in_head);
      if (body.is_device_only && in_body == Leads::from_host) in_body = Leads::no;
      if (in_body == Leads::no) continue;
      entries_.set(id);
      bodies_.set(entry.first_body + i);
      if (!body.is_generic && !has_generic_lambda(body.open, end)) continue;
      is_passed_around_ = is_passed_around_ || entry.kind != Kind::function ||
                          entry.owner != word::none || has_generic_lambda(body.open, end);
      if (body.is_generic)
        on_use = std::max(on_use, body.is_host_only ? Leads::from_host : in_body);
    }
    on_use = std::max(on_use, scan(entry, begin, entry.end));
    if (on_use == Leads::no) return;

    entries_.set(id);
    // Members call one another by names that are not followed here.
    if (!entry.is_kernel) bodies_.set(entry.first_body, entry.first_body + entry.bodies.size());
    const bool holds_code =
        entry.defines_type || entry.owner != word::none ||
        (entry.kind == Kind::variable && has_generic_lambda(entry.begin, entry.end));
    is_passed_around_ = is_passed_around_ || holds_code;
    if (entry.kind == Kind::instantiation || entry.kind == Kind::assertion) return;
    if (entry.kind == Kind::unread) mark(word::operator_, on_use);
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
  /// A class or a lambda leads on, and any template may be given one without spelling it.
  bool is_passed_around_ = false;
};

}  // namespace

Instantiators find_instantiators(const Outline& outline) { return Search(outline).run(); }

}  // namespace kbuild::tool::slice
