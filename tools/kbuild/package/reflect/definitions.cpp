#include "package/reflect/definitions.hpp"

#include "artifacts/container.hpp"
#include "artifacts/members.hpp"

namespace kbuild::tool {
namespace {

namespace dwarf = llvm::dwarf;
using artifacts::Definition;
using artifacts::Member;
using artifacts::ParamKind;

constexpr int deepest_type = 64;

std::string base_type_name(const Die& type) {
  const std::uint64_t bits = 8 * type.number(dwarf::DW_AT_byte_size);
  switch (type.number(dwarf::DW_AT_encoding)) {
    case dwarf::DW_ATE_boolean: return "bool";
    case dwarf::DW_ATE_float:
      return type.name == "float" || type.name == "double" ? cat('f', bits) : "?";
    case dwarf::DW_ATE_signed:
    case dwarf::DW_ATE_signed_char: return cat('i', bits);
    default: return cat('u', bits);
  }
}

class Table {
 public:
  explicit Table(const TypeGraph& graph) : graph_(graph) {}

  /// The complete struct or enum that a type is or leads to, if it is to have a definition.
  const Die* defined_type(BareType type) const {
    for (int depth = 0; depth < deepest_type &&
                        (type.is(dwarf::DW_TAG_pointer_type) || type.is(dwarf::DW_TAG_array_type));
         ++depth)
      type = BareType::of(type.die->type);
    if (!type.is_struct() && !type.is(dwarf::DW_TAG_enumeration_type)) return nullptr;
    const TypeGraph::Facts facts = graph_.facts_of(type.die);
    const bool is_wanted = facts.die != nullptr && !is_built_in_type(facts.name) &&
                           height_of(*facts.die, artifacts::max_member_depth);
    return is_wanted ? facts.die : nullptr;
  }

  /// Gives a place to the type and to all that it leads to.
  void add(const Die* type) {
    for (pointed_to_ = {type}; !pointed_to_.empty(); pointed_to_.pop_front())
      place(pointed_to_.front());
  }

  std::optional<std::uint32_t> place_of(const Die* type) const {
    const auto found = places_.find(type);
    return found != places_.end() ? found->second : std::nullopt;
  }

  std::vector<Definition> definitions() const {
    std::vector<Definition> all;
    all.reserve(order_.size());
    for (const Die* type : order_) all.push_back(define(*type));
    return all;
  }

 private:
  /// How many levels a type's members are nested to, if that is at most `room`.
  std::optional<int> height_of(const Die& type, int room) const {
    if (const auto known = heights_.find(&type); known != heights_.end())
      return known->second <= room ? std::optional(known->second) : std::nullopt;
    int height = 1;
    for (const Die* member : type.children) {
      if (member->tag != dwarf::DW_TAG_member) continue;
      Member shape;
      const BareType item = without_arrays(member->type, shape);
      const int above = 1 + static_cast<int>(shape.lengths.size());
      const Die* inner = item.is_struct() ? graph_.facts_of(item.die).die : nullptr;
      if (above > room) return std::nullopt;
      const auto below = inner != nullptr ? height_of(*inner, room - above) : 0;
      if (!below) return std::nullopt;
      height = std::max(height, above + *below);
    }
    return heights_[&type] = height;
  }

  void place(const Die* type) {
    if (type == nullptr || !places_.try_emplace(type).second) return;
    for (const Die* member : type->children) {
      if (member->tag != dwarf::DW_TAG_member) continue;
      Member unused;
      const BareType item = without_arrays(member->type, unused);
      item.is(dwarf::DW_TAG_pointer_type) ? pointed_to_.push_back(defined_type(item))
                                          : place(defined_type(item));
    }
    places_[type] = static_cast<std::uint32_t>(order_.size());
    order_.push_back(type);
  }

  static BareType without_arrays(const Die* type, Member& member) {
    BareType bare = BareType::of(type);
    for (int depth = 0; depth < deepest_type && bare.is(dwarf::DW_TAG_array_type); ++depth) {
      for (const Die* range : bare.die->children) {
        const auto last = range->find(dwarf::DW_AT_upper_bound);
        member.lengths.push_back(last ? static_cast<std::uint64_t>(*last + 1)
                                      : range->number(dwarf::DW_AT_count));
      }
      bare = BareType::of(bare.die->type);
    }
    return bare;
  }

  /// As `canonical` spells it, without its own qualifiers.
  artifacts::Element describe(BareType type, int depth) const {
    if (type.die == nullptr) return {"void"};
    if (type.is(dwarf::DW_TAG_pointer_type) && depth < deepest_type) {
      const BareType target = BareType::of(type.die->type);
      const std::string name = describe(target, depth + 1).type;
      const std::string qualifiers =
          cat(target.is_const ? " const" : "", target.is_volatile ? " volatile" : "");
      const bool trails = qualifiers.empty() || target.is(dwarf::DW_TAG_pointer_type);
      return {trails ? cat(name, qualifiers, '*') : cat(qualifiers.substr(1), ' ', name, '*'),
              false, 8, 8};
    }
    if (type.is(dwarf::DW_TAG_base_type)) {
      const std::uint64_t size = type.die->number(dwarf::DW_AT_byte_size);
      return {base_type_name(*type.die), false, size, static_cast<std::uint32_t>(size)};
    }
    if (!type.is_struct() && !type.is(dwarf::DW_TAG_enumeration_type)) {
      const bool is_reference =
          type.is(dwarf::DW_TAG_reference_type) || type.is(dwarf::DW_TAG_rvalue_reference_type);
      return {"?", false, is_reference ? 8 : type.die->number(dwarf::DW_AT_byte_size), 1};
    }
    const TypeGraph::Facts facts = graph_.facts_of(type.die);
    const auto known = artifacts::known_layout(facts.name);
    const std::uint64_t size = facts.die != nullptr ? facts.die->number(dwarf::DW_AT_byte_size) : 0;
    return {facts.name, false, known ? known->size : size, facts.align};
  }

  artifacts::Param item_of(BareType type) const {
    const artifacts::Element own = describe(type, 0);
    artifacts::Param item{.type = own.type,
                          .kind = artifacts::kind_of(own.type),
                          .size = own.size <= UINT32_MAX ? static_cast<std::uint32_t>(own.size) : 0,
                          .align = own.align,
                          .definition = place_of(defined_type(type))};
    if (type.is(dwarf::DW_TAG_enumeration_type)) item.kind = ParamKind::enumeration;
    if (!type.is(dwarf::DW_TAG_pointer_type)) return item;
    const BareType target = BareType::of(type.die->type);
    if (target.is(dwarf::DW_TAG_subroutine_type)) return item;
    item.kind = ParamKind::pointer;
    item.element = describe(target, 0);
    item.element.is_const = target.is_const;
    return item;
  }

  Member member_of(const Die& die) const {
    Member member{.offset = die.number(dwarf::DW_AT_data_member_location)};
    member.item = item_of(without_arrays(die.type, member));
    member.is_base = die.name.starts_with(base_prefix);
    if (!member.is_base) member.item.name = die.name;
    member.bits = static_cast<std::uint32_t>(die.number(dwarf::DW_AT_bit_size));
    if (member.bits == 0) return member;
    // DWARF 2 counts from the highest bit of the word that holds the field.
    const std::uint64_t first = die.find(dwarf::DW_AT_data_bit_offset)
                                    ? die.number(dwarf::DW_AT_data_bit_offset)
                                    : 8 * (member.offset + die.number(dwarf::DW_AT_byte_size)) -
                                          die.number(dwarf::DW_AT_bit_offset) - member.bits;
    member.offset = first / 8;
    member.first_bit = first % 8;
    return member;
  }

  static artifacts::Constant enumerator_of(const Die& die) {
    const artifacts::TermPtr mangled =
        die.name.starts_with("_Z") ? artifacts::parse_mangled_symbol(die.name) : nullptr;
    return {mangled ? mangled->parts[0]->text : die.name, die.number(dwarf::DW_AT_const_value),
            die.find(dwarf::DW_AT_const_value) < 0};
  }

  Definition define(const Die& type) const {
    Definition definition{.name = graph_.facts_of(&type).name,
                          .size = type.number(dwarf::DW_AT_byte_size)};
    if (type.tag == dwarf::DW_TAG_union_type) definition.kind = Definition::Kind::variant;
    if (type.tag == dwarf::DW_TAG_enumeration_type) definition.kind = Definition::Kind::enumeration;
    for (const Die* child : type.children) {
      if (child->tag == dwarf::DW_TAG_enumerator)
        definition.enumerators.push_back(enumerator_of(*child));
      // These are the compiler's own, for virtual functions and bases.
      if (child->tag != dwarf::DW_TAG_member || child->name == "__vptr" ||
          child->name.starts_with("__v_"))
        continue;
      Member member = member_of(*child);
      const bool is_padding = member.item.name.empty() && member.item.kind != ParamKind::value;
      if (!is_padding && is_possible(member, definition))
        definition.members.push_back(std::move(member));
    }
    return definition;
  }

  const TypeGraph& graph_;
  std::map<const Die*, std::optional<std::uint32_t>> places_;
  mutable std::map<const Die*, int> heights_;
  std::vector<const Die*> order_;
  std::deque<const Die*> pointed_to_;
};

}  // namespace

artifacts::TermPtr defined_type_of(const ParamType& param) {
  using enum artifacts::Term::Kind;
  artifacts::TermPtr type = param.type;
  while (type && (type->kind == indirect || type->kind == qualified || type->kind == array))
    type = type->parts[0];
  const bool is_named = type && (type->kind == name || type->kind == instance);
  return is_named && !is_built_in_type(canonical(*type)) ? type : nullptr;
}

KernelTypes types_of(std::span<const ParamType> params, const TypeGraph& graph) {
  Table table(graph);
  KernelTypes types;
  for (const ParamType& param : params) {
    const artifacts::TermPtr type = defined_type_of(param);
    const Die* root = table.defined_type({type ? graph.root(*type) : nullptr});
    table.add(root);
    types.by_param.push_back(table.place_of(root));
  }
  types.definitions = table.definitions();
  if (artifacts::encode(types.definitions).size() <= artifacts::max_metadata_bytes / 2)
    return types;
  return {{}, std::vector<std::optional<std::uint32_t>>(params.size())};
}

}  // namespace kbuild::tool
