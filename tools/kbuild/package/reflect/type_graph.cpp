#include "package/reflect/type_graph.hpp"

#include "package/reflect/probe.hpp"
#include "package/reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

namespace dwarf = llvm::dwarf;

constexpr int most_rounds = 16;
constexpr int deepest_member = 64;

// The compiler describes a type in full only where a function's body needs it so.
constexpr std::string_view layout_helpers = R"(namespace kbuild_probe {
template <class T> using Same = T;
struct KbuildNothing {};
template <class T> struct Plain { using Type = T; };
template <class T> struct Plain<T&> : Plain<T> {};
template <class T> struct Plain<const T> : Plain<T> {};
template <class T> struct Plain<volatile T> : Plain<T> {};
template <class T> struct Plain<const volatile T> : Plain<T> {};
template <class T, class = decltype(sizeof 0)> struct Holder { KbuildNothing value; };
template <class T> struct Holder<T, decltype(sizeof(T[1]))> { T value; };
template <int, class T, unsigned> __attribute__((device)) const volatile void* layout(Holder<T>* p) {
  return &reinterpret_cast<const volatile char&>(p->value);
}
}
)";

/// A path through a private member gives `KbuildNothing`, and no error.
std::string inquiry_text(std::size_t number, const std::string& root, const std::string& path) {
  const std::string step = cat("kbuild_step_", number);
  return cat("template <class KbuildRoot> __attribute__((device)) auto ", step,
             "(KbuildRoot* p, int) -> typename ::kbuild_probe::Plain<decltype((", path,
             "))>::Type*; ", "__attribute__((device)) ::kbuild_probe::KbuildNothing* ", step,
             "(void*, long); ", "using kbuild_type_", number, " = ::kbuild_probe::Plain<decltype(*",
             step, "(static_cast<", root, "*>(nullptr), 0))>::Type;");
}

const Die* first_child(const Die* die, dwarf::Tag tag) {
  if (die == nullptr) return nullptr;
  const auto found =
      llvm::find_if(die->children, [&](const Die* child) { return child->tag == tag; });
  return found != die->children.end() ? *found : nullptr;
}

/// The `T` of an instance of `layout`.
const Die* described_by(const Die& function) {
  const Die* param = first_child(&function, dwarf::DW_TAG_formal_parameter);
  const Die* pointer = param != nullptr ? BareType::of(param->type).die : nullptr;
  const Die* value = first_child(pointer != nullptr ? BareType::of(pointer->type).die : nullptr,
                                 dwarf::DW_TAG_member);
  const Die* type = value != nullptr ? BareType::of(value->type).die : nullptr;
  return type != nullptr && type->name != "KbuildNothing" ? type : nullptr;
}

std::uint64_t size_of(const Die* die) {
  return die != nullptr ? die->number(dwarf::DW_AT_byte_size) : 0;
}

}  // namespace

bool is_built_in_type(std::string_view name) {
  return artifacts::known_layout(name) || name == "CUtensorMap_st";
}

BareType BareType::of(const Die* type) {
  BareType bare{type};
  for (int depth = 0; depth < deepest_member; ++depth, bare.die = bare.die->type) {
    bare.is_const = bare.is_const || bare.is(dwarf::DW_TAG_const_type);
    bare.is_volatile = bare.is_volatile || bare.is(dwarf::DW_TAG_volatile_type);
    if (bare.is(dwarf::DW_TAG_unspecified_type) && bare.die->name == "void") bare.die = nullptr;
    if (!bare.is(dwarf::DW_TAG_const_type) && !bare.is(dwarf::DW_TAG_volatile_type) &&
        !bare.is(dwarf::DW_TAG_typedef) && !bare.is(dwarf::DW_TAG_restrict_type)) {
      break;
    }
  }
  return bare;
}

bool BareType::is_struct() const {
  return is(dwarf::DW_TAG_structure_type) || is(dwarf::DW_TAG_class_type) ||
         is(dwarf::DW_TAG_union_type);
}

void TypeGraph::add_root(const artifacts::Term& type) {
  const std::string spelling = cpp_spelling(type);
  if (spelling.find('?') == std::string::npos && roots_.emplace(spelling, nullptr).second)
    open_.push_back({spelling, "(*p)", nullptr});
}

const Die* TypeGraph::root(const artifacts::Term& type) const {
  const auto found = roots_.find(cpp_spelling(type));
  return found != roots_.end() ? found->second : nullptr;
}

artifacts::Layout TypeGraph::layout_of(const artifacts::Term& type) const {
  const Die* die = root(type);
  return size_of(die) != 0 ? artifacts::Layout{size_of(die), facts_of(die).align}
                           : artifacts::Layout{};
}

TypeGraph::Facts TypeGraph::facts_of(const Die* type) const {
  if (const auto named = names_.find(type); named != names_.end())
    return by_name_.at(named->second);
  const std::uint64_t size = size_of(type);
  const Die* complete = size != 0 ? type : nullptr;
  // An enum's name is mangled, unless it is a global one.
  const artifacts::TermPtr term =
      type->name.starts_with("_Z") ? artifacts::parse_mangled_type(type->name.substr(2)) : nullptr;
  const std::string own =
      term ? canonical(*term) : canonical(artifacts::Term{artifacts::Term::Kind::name, type->name});
  if (type->tag == dwarf::DW_TAG_enumeration_type) {
    const bool is_named =
        !own.empty() && !own.starts_with("__") && own.find("_Z") == std::string::npos;
    return {complete, is_named ? own : "?", static_cast<std::uint32_t>(size)};
  }
  const auto layout = artifacts::known_layout(own);
  if (layout && (size == 0 || size == layout->size)) return {complete, own, layout->align};
  return {complete, own.empty() || term || own.starts_with("__C") ? "?" : "?::" + own};
}

Expected<Dies> TypeGraph::ask(Translation& translation,
                              const std::vector<Inquiry>& inquiries) const {
  std::vector<Probe::Item> items;
  items.reserve(inquiries.size());
  for (std::size_t i = 0; i < inquiries.size(); ++i) {
    items.push_back({inquiry_text(i, inquiries[i].root, inquiries[i].path),
                     cat("&::kbuild_probe::layout<", i, ", kbuild_type_", i,
                         ", alignof(::kbuild_probe::Holder<kbuild_type_", i, ">)>")});
  }
  return read_dwarf(KBUILD_TRY(Probe::debug_info_of(translation, layout_helpers, items)));
}

void TypeGraph::take_answers(const Dies& dies, const std::vector<Inquiry>& inquiries) {
  std::map<std::size_t, const Die*> fresh;
  for (const auto& [offset, die] : dies) {
    const artifacts::TermPtr function = artifacts::parse_mangled_symbol(die.linkage_name);
    if (!function || !die.linkage_name.starts_with("_ZN12kbuild_probe6layout")) continue;
    const std::vector<artifacts::TermPtr>& parts = function->parts[0]->parts;
    std::size_t number = 0;
    std::uint32_t align = 0;
    if (parts.size() != 4 || llvm::StringRef(parts[1]->text).getAsInteger(10, number) ||
        llvm::StringRef(parts[3]->text).getAsInteger(10, align) || number >= inquiries.size()) {
      continue;
    }
    const Inquiry& inquiry = inquiries[number];
    const std::string name = canonical(*parts[2]);
    const Die* type = described_by(die);
    // A derived class's member may have hidden the one that the path was meant for.
    const bool is_another =
        size_of(inquiry.seen) != 0 && (type == nullptr || type->name != inquiry.seen->name ||
                                       size_of(type) != size_of(inquiry.seen));
    if (name == "kbuild_probe::KbuildNothing" || is_another) continue;
    if (inquiry.seen == nullptr) roots_[inquiry.root] = type;
    // Unnamed types have no name that tells them apart.
    const std::string key =
        parts[2]->contains(artifacts::Term::Kind::unnamed) || name.find('?') != std::string::npos
            ? cat(rounds_.size(), ' ', number)
            : name;
    const Die* described = size_of(inquiry.seen) != 0 ? inquiry.seen : type;
    const bool is_new =
        by_name_.try_emplace(key, Facts{described, key == name ? name : "?", align}).second;
    for (const Die* same : {type, inquiry.seen}) {
      if (same != nullptr) names_.emplace(same, key);
    }
    if (is_new && described == type && type != nullptr && !is_built_in_type(name))
      fresh[number] = type;
  }
  for (const auto& [number, type] : fresh) explored_.insert(type);
  for (const auto& [number, type] : fresh) explore_members(*type, inquiries[number], 0);
}

void TypeGraph::explore_members(const Die& type, const Inquiry& place, int depth) {
  for (const Die* member : type.children) {
    if (member->tag != dwarf::DW_TAG_member || depth == deepest_member) continue;
    const BareType bare = BareType::of(member->type);
    const bool is_base = member->name.starts_with(base_prefix);
    if (!is_base && !member->name.empty()) {
      explore(bare, {place.root, cat(place.path, '.', member->name)}, depth + 1);
    } else if (bare.is_struct() && explored_.insert(bare.die).second) {
      const auto base = is_base
                            ? artifacts::parse_mangled_type(member->name.substr(base_prefix.size()))
                            : nullptr;
      if (base) {
        names_.emplace(bare.die, canonical(*base));
        by_name_.try_emplace(canonical(*base), Facts{bare.die, canonical(*base)});
      }
      explore_members(*bare.die, place, depth + 1);
    }
  }
}

void TypeGraph::explore(BareType type, Inquiry place, int depth) {
  for (; depth < deepest_member &&
         (type.is(dwarf::DW_TAG_array_type) || type.is(dwarf::DW_TAG_pointer_type));
       ++depth) {
    const std::size_t steps = type.is(dwarf::DW_TAG_array_type) ? type.die->children.size() : 1;
    place.path = cat('(', std::string(steps, '*'), place.path, ')');
    type = BareType::of(type.die->type);
  }
  if (!type.is_struct() || names_.contains(type.die) || is_built_in_type(facts_of(type.die).name) ||
      !explored_.insert(type.die).second) {
    return;
  }
  place.seen = type.die;
  open_.push_back(place);
  explore_members(*type.die, place, depth);
}

llvm::Error TypeGraph::learn(Translation& translation) {
  for (int round = 0; round < most_rounds && !open_.empty(); ++round) {
    const std::vector<Inquiry> inquiries = std::exchange(open_, {});
    Dies dies = KBUILD_TRY(ask(translation, inquiries));
    take_answers(rounds_.emplace_back(std::move(dies)), inquiries);
  }
  return llvm::Error::success();
}

}  // namespace kbuild::tool
