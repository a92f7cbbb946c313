#include "source/slice/outline.hpp"

#include <llvm/ADT/DenseSet.h>

#include <numeric>

#include "source/slice/pragmas.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// The classes that `struct Name` declares in passing, as in `using Km = Unit<struct KmTag>`. It
/// does so only where no such class is in sight yet, so `known` has those that certainly are.
Words classes_in_passing(const Outline& outline, const Entry& entry,
                         const llvm::DenseSet<std::pair<Word, Space>>& known) {
  const Tokens& tokens = outline.tokens;
  Words names;
  const auto* body = entry.bodies.begin();
  for (Index at = entry.begin; at < entry.end; ++at) {
    if (body != entry.bodies.end() && at == body->open) at = tokens.at(body++->open).extent;
    if (tokens[at] != word::class_key) continue;
    Index name = at + 1;
    while (tokens[name] == word::attribute || tokens[name] == '(' || tokens[name] == '[')
      name = tokens.after(name);
    if (is_identifier(tokens[name]) && !outline.reader.declares_inner_name(name) &&
        known.count({tokens[name], entry.space}) + known.count({tokens[name], global_space}) == 0)
      names.push_back(tokens[name]);
  }
  return names;
}

}  // namespace

Expected<std::unique_ptr<Outline>> Outline::of(std::string_view text,
                                               llvm::ArrayRef<std::string> standard_folders) {
  Tokens lexed = KBUILD_TRY(Tokens::of(text));
  std::unique_ptr<Outline> outline(new Outline(std::move(lexed)));
  outline->blocks.emplace_back();
  outline->entries.reserve(outline->tokens.size() / 24);
  KBUILD_CHECK(outline->read_block(0, 0, outline->tokens.size(), 0));
  outline->read_aliases_and_directives();
  const Provenances provenances(outline->tokens, standard_folders);
  for (Entry& entry : outline->entries) {
    const bool has_tokens = entry.kind != Kind::namespace_name;
    outline->classify(entry, provenances.at(has_tokens ? entry.begin : entry.begin - 1));
  }
  outline->index_names();
  for (Entry& entry : outline->entries) outline->place(entry);
  for (Entry& entry : outline->entries) outline->settle_bodies(entry);
  outline->keep_after_unknown_pragmas();
  return outline;
}

void Outline::classify(Entry& entry, Provenance provenance) const {
  entry.is_library =
      provenance == Provenance::toolkit || provenance == Provenance::standard_library;
  entry.is_toolkits = provenance == Provenance::toolkit || provenance == Provenance::copy_of_cccl;
  if (entry.is_kernel && entry.is_toolkits) {
    // A distribution's toolkit shares /usr/include with libraries whose kernels are wanted.
    bool is_cccls = false;
    for (Space space = entry.space; space != global_space; space = spaces_[space].parent) {
      const std::string_view name = tokens.dictionary.spelling(spaces_[space].name);
      is_cccls = is_cccls || name == "cub" || name == "thrust" || name == "cuda";
    }
    if (!is_cccls) entry.is_library = entry.is_toolkits = false;
  }
  const std::string_view name = entry.names.empty() ? "" : tokens.spelling(entry.name_at);
  entry.is_annotation =
      entry.is_marked_used && (name == "kbuild_annotation" || name == "kbuild_family");

  // What has no name cannot be asked for: `asm("...");` and `using namespace n;` just take effect.
  const bool has_only_effects =
      entry.names.empty() && entry.kind != Kind::assertion && entry.end - entry.begin > 1;
  entry.is_always_kept = entry.kind == Kind::unread || (has_only_effects && !entry.is_library);
  if (entry.kind == Kind::unread && !entry.is_library)
    entry.converts_to_anything = tokens.mentions(entry.begin, entry.end, word::operator_);
}

/// Such a pragma may last, or belong to the declaration after it. So both stay.
void Outline::keep_after_unknown_pragmas() {
  for (const Pragma& pragma : tokens.pragmas) {
    if (scope_of_pragma(pragma.text) != PragmaScope::unknown) continue;
    const auto next = llvm::partition_point(
        entries, [&](const Entry& entry) { return entry.end <= pragma.next; });
    if (next != entries.end() && next->begin >= pragma.next) next->is_always_kept = true;
  }
}

std::optional<Index> Outline::opening_brace(Index at) const {
  if (tokens[at] == word::extern_ && tokens[at + 1] == word::literal && tokens[at + 2] == '{')
    return at + 2;
  if (tokens[at] == word::inline_) ++at;
  if (tokens[at] != word::namespace_) return std::nullopt;
  while (tokens[at] != '{' && tokens[at] != ';' && tokens[at] != word::none &&
         !tokens.at(at).closes()) {
    at = tokens.after(at);
  }
  return tokens[at] == '{' ? std::optional(at) : std::nullopt;
}

llvm::Error Outline::read_block(std::uint32_t block, Index at, Index limit, unsigned depth) {
  if (depth > max_block_depth)
    return failure("its namespaces are nested more than ", max_block_depth, " deep");
  while (at < limit) {
    if (const auto open = opening_brace(at)) {
      const auto inner = static_cast<std::uint32_t>(blocks.size());
      open_block(block, at, *open);
      KBUILD_CHECK(read_block(inner, *open + 1, tokens.at(*open).extent, depth + 1));
      at = tokens.after(*open);
      continue;
    }
    const Entry& entry = entries.emplace_back(
        Entry{reader.read(at, limit), block, blocks[block].space, word::none, body_count});
    body_count += static_cast<std::uint32_t>(entry.bodies.size());
    at = entry.end;
  }
  return llvm::Error::success();
}

void Outline::open_block(std::uint32_t parent, Index begin, Index open) {
  Block block{begin, open, parent, blocks[parent].space};
  bool is_inline = false;
  for (Index at = begin; at < open; at = tokens.after(at)) {
    is_inline = is_inline || tokens[at] == word::inline_;
    if (!is_identifier(tokens[at])) continue;
    auto& names = space_names_[tokens[at]];
    const auto* known =
        llvm::find_if(names, [&](const SpaceName& one) { return one.declared_in == block.space; });
    if (known == names.end()) {
      Space space = block.space;
      if (!is_inline) {
        space = static_cast<Space>(spaces_.size());
        spaces_.push_back({block.space, tokens[at]});
      }
      names.push_back({block.space, space, static_cast<EntryId>(entries.size())});
      known = &names.back();
      Entry& opening = entries.emplace_back();
      opening.begin = opening.end = open + 1;
      opening.kind = Kind::namespace_name;
      opening.names = {tokens[at]};
      opening.block = static_cast<std::uint32_t>(blocks.size());
      opening.space = space;
    }
    block.first_openings.push_back(known->first_opening);
    block.space = known->space;
    is_inline = false;
  }
  blocks.push_back(std::move(block));
}

/// Those in functions too, which count as if they stood at global scope.
void Outline::read_aliases_and_directives() {
  for (Index at = 0; at < tokens.size(); ++at) {
    if (tokens[at] != word::namespace_) continue;
    const bool is_alias = is_identifier(tokens[at + 1]) && tokens[at + 2] == '=';
    if (!is_alias && (at == 0 || tokens[at - 1] != word::using_)) continue;
    Index last = is_alias ? at + 3 : at + 1;
    while (tokens[last] == word::scope || tokens[last + 1] == word::scope) ++last;
    for (const Space space : spaces_at(last, unknown_space)) {
      if (!is_alias) {
        spaces_[space].is_nominated = true;
      } else if (!llvm::is_contained(spaces_at(at + 1, unknown_space), space)) {
        space_names_[tokens[at + 1]].push_back({unknown_space, space, no_entry});
      }
    }
  }
}

llvm::SmallVector<Space, 2> Outline::spaces_at(Index at, Space context) const {
  const auto names = space_names_.find(tokens[at]);
  if (names == space_names_.end()) return {};
  const bool is_qualified = at >= 2 && tokens[at - 1] == word::scope;
  const auto qualifier = is_qualified ? space_names_.find(tokens[at - 2]) : space_names_.end();
  const auto is_in_sight = [&](Space parent) {
    if (parent == unknown_space || spaces_[parent].is_nominated) return true;
    if (qualifier == space_names_.end())
      return context == unknown_space || encloses(parent, is_qualified ? global_space : context);
    return llvm::any_of(qualifier->second,
                        [&](const SpaceName& one) { return one.space == parent; });
  };
  llvm::SmallVector<Space, 2> all, in_sight;
  for (const SpaceName& name : names->second) {
    all.push_back(name.space);
    if (is_in_sight(name.declared_in)) in_sight.push_back(name.space);
  }
  return in_sight.empty() ? all : in_sight;
}

llvm::SmallVector<Space, 2> Outline::spaces_named(Word name) const {
  llvm::SmallVector<Space, 2> all;
  for (const SpaceName& one : space_names_.lookup(name)) all.push_back(one.space);
  return all;
}

bool Outline::encloses(Space outer, Space inner) const {
  // A namespace is numbered after the one around it.
  while (inner > outer) inner = spaces_[inner].parent;
  return inner == outer;
}

void Outline::index_names() {
  std::vector<std::pair<Word, EntryId>> declared;
  llvm::DenseSet<std::pair<Word, Space>> classes;
  for (EntryId id = 0; id < entries.size(); ++id) {
    const Entry& entry = entries[id];
    const auto declare = [&](const Words& names) {
      for (const Word name : names) declared.emplace_back(name, id);
    };
    // No code calls an annotation, and its one name would tie each to all the others.
    if (entry.is_annotation) continue;
    if (entry.qualifiers.empty() || space_names_.count(entry.qualifiers.back()) != 0)
      declare(entry.names);
    declare(entry.is_library ? entry.defined_friends : entry.friends);
    if (entry.class_name != word::none && entry.qualifiers.empty())
      classes.insert({entry.class_name, entry.space});
    if (!entry.is_library) declare(classes_in_passing(*this, entry, classes));
  }
  first_named_.assign(tokens.dictionary.size() + 2, 0);
  for (const auto& [name, id] : declared) ++first_named_[name + 2];
  std::partial_sum(first_named_.begin(), first_named_.end(), first_named_.begin());
  by_name_.resize(declared.size());
  for (const auto& [name, id] : declared) by_name_[first_named_[name + 1]++] = id;
}

bool Outline::names_only_classes(Word name) const {
  bool has_class = false;
  for (const EntryId id : named(name)) {
    const Entry& entry = entries[id];
    has_class = has_class || entry.class_name == name;
    const bool refers_to_another = entry.kind == Kind::using_declaration ||
                                   entry.kind == Kind::instantiation ||
                                   (entry.kind == Kind::type && entry.params_at != 0);
    if (entry.class_name != name && !refers_to_another) return false;
  }
  return has_class;
}

bool Outline::names_class(Index at, const Entry& entry) const {
  const auto is_class_here = [&](EntryId id) {
    const Entry& other = entries[id];
    return other.class_name == tokens[at] && other.qualifiers.empty() &&
           other.begin < entry.begin && blocks[other.block].space == blocks[entry.block].space;
  };
  return (tokens[at - 1] != word::scope && llvm::any_of(named(tokens[at]), is_class_here)) ||
         names_only_classes(tokens[at]);
}

/// Works out where a qualified name or a specialization belongs.
void Outline::place(Entry& entry) {
  const auto is_declared_here = [&](Word name) {
    return llvm::any_of(named(name), [&](EntryId id) {
      const Entry& other = entries[id];
      return other.qualifiers.empty() && !other.is_specialization &&
             other.kind != Kind::using_declaration && other.kind != Kind::namespace_name &&
             blocks[other.block].space == blocks[entry.block].space;
    });
  };
  if (entry.qualifiers.empty()) {
    if (entry.is_specialization && !entry.names.empty() && !is_declared_here(entry.names[0]))
      entry.space = unknown_space;
    return;
  }
  const auto is_class = [&](Word name) {
    return space_names_.count(name) == 0 ||
           llvm::any_of(named(name), [&](EntryId id) { return entries[id].class_name == name; });
  };
  if (const auto* owner = llvm::find_if(entry.qualifiers, is_class);
      owner != entry.qualifiers.end()) {
    entry.owner = *owner;
    // Behind an alias, the class could be any. So could one that a class has as a member.
    const bool is_certain =
        entry.is_library
            ? (owner == entry.qualifiers.begin() && names_class(entry.qualifier_at, entry)) ||
                  names_only_classes(*owner)
            : owner + 1 == entry.qualifiers.end() && names_only_classes(*owner);
    const bool is_never_needed = entry.is_library && entry.kind == Kind::instantiation;
    entry.is_always_kept = entry.is_always_kept || (!is_certain && !is_never_needed);
    if (owner != entry.qualifiers.begin() || !is_declared_here(*owner)) entry.space = unknown_space;
    return;
  }
  const auto spaces = spaces_at(entry.name_at - 2, entry.space);
  entry.space = spaces.size() == 1 && !entry.is_specialization ? spaces[0] : unknown_space;
}

/// A definition need not repeat the attributes of an earlier declaration.
void Outline::settle_bodies(Entry& entry) const {
  for (Body& body : entry.bodies) {
    const Word name = entry.owner != word::none ? entry.owner : body.redeclares;
    // Of the standard library's operators, nvcc lets device code call only `new` and `delete`.
    const bool is_standard_operator = entry.is_library && !entry.is_toolkits &&
                                      name == word::operator_ &&
                                      tokens[entry.name_at + 1] != word::allocation;
    if (body.redeclares == word::none || is_standard_operator) continue;
    if (reader.is_device_name(name) || entry.is_always_kept) body.is_host_only = false;
  }
}

std::string Outline::qualified_name(const Entry& entry) const {
  if (entry.names.empty()) return "";
  std::string name(is_identifier(entry.names[0]) ? tokens.spelling(entry.name_at) : "operator");
  if (entry.owner != word::none) name = cat(tokens.dictionary.spelling(entry.owner), "::", name);
  Space space = entry.space == unknown_space ? blocks[entry.block].space : entry.space;
  for (; space != global_space; space = spaces_[space].parent)
    name = cat(tokens.dictionary.spelling(spaces_[space].name), "::", name);
  return name;
}

}  // namespace kbuild::tool::slice
