#include "source/slice/order.hpp"

#include <array>

#include "source/slice/uses.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// Every part counts as spelling this, since any may call an operator.
constexpr Word anything = word::operator_;

/// The functions whose presence the standard library's templates test for.
constexpr std::array customization_points{
    "swap", "begin",     "end",       "rbegin",          "rend",
    "size", "iter_move", "iter_swap", "make_error_code", "get"};

/// Calls `visit(body, begin, end, is_eager)` for each stretch of an entry's tokens.
template <class Visit>
void for_each_part(const Tokens& tokens, const Entry& entry, Visit visit) {
  Index begin = entry.begin;
  for (std::uint32_t i = 0; i < entry.bodies.size(); ++i) {
    const Body& body = entry.bodies[i];
    visit(Order::no_body, std::exchange(begin, tokens.after(body.open)), body.open, true);
    visit(i, body.open, begin, body.is_eager);
  }
  visit(Order::no_body, begin, entry.end, true);
}

/// The names through which other code comes to use an entry.
Words names_of(const Entry& entry) {
  if (entry.kind == Kind::unread) return {anything};
  Words names = entry.owner != word::none ? Words{entry.owner} : entry.names;
  names.append(entry.defined_friends);
  return names;
}

}  // namespace

Order::Order(const Outline& outline)
    : outline_(outline),
      tokens_(outline.tokens),
      mentions_(tokens_.dictionary.size()),
      is_generic_(outline.entries.size()),
      uses_template_(outline.entries.size()) {
  std::vector<bool> leads_to_template(tokens_.dictionary.size());
  for (EntryId id = 0; id < outline.entries.size(); ++id) {
    const Entry& entry = outline.entries[id];
    if (!entry.is_library && entry.begin != entry.end) index(id, leads_to_template);
  }
}

bool Order::uses_template(Index at, const std::vector<bool>& leads_to_template) const {
  const Word name = tokens_[at];
  if (!is_identifier(name)) return name == word::requires_;
  if (leads_to_template[name]) return true;
  const auto is_librarys = [&](EntryId id) {
    return outline_.entries[id].is_library && outline_.entries[id].is_template;
  };
  return (tokens_[at + 1] == '<' || tokens_[at - 1] == word::scope) &&
         llvm::any_of(outline_.named(name), is_librarys);
}

void Order::index(EntryId id, std::vector<bool>& leads_to_template) {
  const Entry& entry = outline_.entries[id];
  // Neither `template <class> struct Traits;` nor its explicit specializations have generic text.
  const bool is_bare = entry.kind == Kind::type && !entry.defines_type && entry.params_at == 0;
  bool is_generic = false;
  for_each_part(tokens_, entry, [&](std::uint32_t, Index begin, Index end, bool is_eager) {
    for (Index at = begin; at < end && is_eager && !is_bare; ++at) {
      const bool has_params =
          tokens_[at] == word::template_ && tokens_[at + 1] == '<' && tokens_[at + 2] != '>';
      const bool is_lambda_with_params = tokens_[at] == ']' && tokens_[at + 1] == '<';
      is_generic = is_generic || has_params || is_lambda_with_params || tokens_[at] == word::auto_;
    }
  });
  bool passes_on = is_generic;
  uses_template_[id] = is_generic_[id] = is_generic;
  for_each_part(tokens_, entry, [&](std::uint32_t body, Index begin, Index end, bool is_eager) {
    mentions_[anything].push_back({{id, body}, false, false});
    for (Index at = begin; at < end; ++at) {
      if (uses_template(at, leads_to_template)) {
        uses_template_[id] = true;
        passes_on = passes_on || is_eager;
      }
      const bool is_name = is_identifier(tokens_[at]);
      const bool may_be_call =
          !is_name ||
          ((tokens_[at + 1] == '(' || tokens_[at + 1] == '<' || tokens_[at + 1] == ')') &&
           at != entry.name_at && !outline_.reader.declares_inner_name(at) &&
           !is_member_access(tokens_, at));
      const bool is_dependent_call = is_generic && is_eager && may_be_call;
      if (tokens_[at] == anything || (!is_name && !is_dependent_call)) continue;
      auto& list = mentions_[tokens_[at]];
      if (list.empty() || list.back().part.entry != id || list.back().part.body != body)
        list.push_back({{id, body}, is_eager, false});
      list.back().is_dependent_call = list.back().is_dependent_call || is_dependent_call;
    }
  });
  for (const Word name : names_of(entry))
    leads_to_template[name] = leads_to_template[name] || passes_on;
}

/// Whether the entry gives a definition, a value or a bound to a name that was declared without.
bool Order::completes(EntryId id, Word name) const {
  const Entry& entry = outline_.entries[id];
  const bool has_constant_body =
      entry.kind == Kind::function && !entry.bodies.empty() && entry.bodies[0].is_eager;
  if (!entry.defines_type && entry.kind != Kind::variable && !has_constant_body) return false;
  if (entry.owner != word::none) return true;
  const auto is_bare = [&](EntryId other) {
    const Entry& earlier = outline_.entries[other];
    if (other >= id || earlier.kind == Kind::namespace_name) return false;
    if (earlier.kind == Kind::variable && llvm::is_contained(earlier.names, name))
      return !tokens_.mentions(earlier.begin, earlier.end, '=');
    return !llvm::is_contained(earlier.names, name) ||
           (!earlier.defines_type && earlier.bodies.empty());
  };
  return llvm::any_of(outline_.named(name), is_bare);
}

std::vector<Order::Search> Order::changes_by(EntryId id) const {
  const Entry& entry = outline_.entries[id];
  std::vector<Search> searches;
  if (entry.is_library) {
    const Word name = entry.class_name;
    if (!entry.is_specialization && !mentions_[name].empty() && completes(id, name))
      searches.push_back({name, false});
    return searches;
  }
  if (entry.is_kernel || entry.is_annotation || entry.kind == Kind::instantiation) return searches;
  const bool is_partial = entry.is_specialization && entry.is_template;
  const bool may_overload = entry.params_at != 0 || entry.kind == Kind::using_declaration;
  // The libraries' text is not searched, so there the types stand for the name.
  bool is_for_library = false;
  for (const Word name : entry.names) {
    if (is_partial || completes(id, name))
      searches.push_back({entry.owner != word::none ? entry.owner : name, false});
    is_for_library = is_for_library || (entry.is_specialization &&
                                        llvm::any_of(outline_.named(name), [&](EntryId other) {
                                          return outline_.entries[other].is_library;
                                        }));
    if (!may_overload || entry.owner != word::none) continue;
    const Word symbol = tokens_[entry.name_at + 1];
    // Other comparisons are rewritten to `<=>`, and every template has a `<`.
    searches.push_back(
        {name != word::operator_ ? name : (symbol == word::spaceship ? '<' : symbol), true});
    is_for_library = is_for_library || name == word::operator_ ||
                     llvm::is_contained(customization_points, tokens_.dictionary.spelling(name));
  }
  if (!is_for_library) return searches;
  const Index end = entry.params_at != 0
                        ? tokens_.after(entry.params_at)
                        : outline_.reader.after_arguments(entry.arguments_at).value_or(0);
  const auto is_type = [&](EntryId other) {
    return outline_.entries[other].class_name != word::none ||
           outline_.entries[other].kind == Kind::alias;
  };
  for (Index at = entry.name_at + 1; at < std::min(end, entry.end); ++at) {
    if (is_identifier(tokens_[at]) && llvm::any_of(outline_.named(tokens_[at]), is_type))
      searches.push_back({tokens_[at], false});
  }
  return searches;
}

std::vector<Order::Part> Order::early_uses(EntryId id, Progress& progress) const {
  std::vector<Part> found;
  for (std::vector<Search> searches = changes_by(id); !searches.empty();) {
    const auto [name, only_dependent_calls] = searches.back();
    searches.pop_back();
    EntryId& searched = progress[{name, only_dependent_calls}];
    if (searched >= id) continue;
    const EntryId known = std::exchange(searched, id);
    for (const Mention& mention : mentions_[name]) {
      const EntryId dependent = mention.part.entry;
      if (dependent >= id) break;
      if (only_dependent_calls && !mention.is_dependent_call) continue;
      if (dependent >= known && uses_template_[dependent]) found.push_back(mention.part);
      if (!mention.is_eager || outline_.entries[dependent].is_annotation) continue;
      for (const Word own : names_of(outline_.entries[dependent])) {
        // Code that calls a plain operator also leads to the types of its parameters.
        if (is_identifier(own) || is_generic_[dependent] ||
            outline_.entries[dependent].kind == Kind::unread)
          searches.push_back({is_identifier(own) ? own : anything, false});
      }
    }
  }
  return found;
}

}  // namespace kbuild::tool::slice
