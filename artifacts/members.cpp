#include "artifacts/members.hpp"

#include <bit>
#include <charconv>

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

// Unions and empty structs take no room of their own, so a struct's size does not bound a walk.
constexpr int most_steps = 1 << 16;

const Definition* struct_of(const Field& field, Definitions definitions) {
  const Param& item = field.item;
  if (!field.lengths.empty() || item.kind != ParamKind::value || !item.definition) return nullptr;
  return &definitions[*item.definition];
}

void add_lanes(const Field& vector, std::vector<Field>& out) {
  const std::string lane = vector_lane(vector.item.type);
  if (lane.empty() || !vector.lengths.empty()) return;
  const auto size = static_cast<std::uint32_t>(known_layout(lane)->size);
  for (std::uint32_t i = 0; i < 4 && (i + 1) * size <= vector.item.size; ++i) {
    Field& field = out.emplace_back(vector);
    field.item = {cat(vector.path(), '.', "xyzw"[i]), lane, kind_of(lane), size, size};
    field.offset += std::uint64_t{i} * size;
  }
}

class Walk {
 public:
  explicit Walk(Definitions definitions) : definitions_(definitions) {}

  /// Named members come before those of bases, which they hide.
  void add_members(const Field& parent, std::vector<Field>& out, int depth) {
    const Definition* definition = struct_of(parent, definitions_);
    if (definition == nullptr) return add_lanes(parent, out);
    for (const bool bases : {false, true}) {
      for (const Member& member : definition->members) {
        if (!may_go_on(depth)) return;
        if (member.is_base != bases) continue;
        Field field{member, parent.param,
                    parent.is_in_union || definition->kind == Definition::Kind::variant};
        field.offset += parent.offset;
        const std::string& name = member.item.name;
        field.item.name = name.empty() ? parent.path() : cat(parent.path(), '.', name);
        name.empty() ? add_members(field, out, depth + 1) : out.push_back(std::move(field));
      }
    }
  }

  void add_leaves(const Field& parent, std::vector<Field>& out, int depth) {
    std::vector<Field> parts;
    add_members(parent, parts, depth);
    const std::uint64_t length = parent.lengths.empty() ? 0 : parent.lengths[0];
    for (std::uint64_t i = 0; i < length && may_go_on(depth); ++i)
      parts.push_back(parent.element(i));
    const bool is_leaf =
        parts.empty() && parent.lengths.empty() && struct_of(parent, definitions_) == nullptr;
    if (is_leaf && depth > 0) out.push_back(parent);
    for (const Field& part : parts) add_leaves(part, out, depth + 1);
  }

 private:
  bool may_go_on(int depth) { return ++steps_ <= most_steps && depth <= max_member_depth; }

  Definitions definitions_;
  int steps_ = 0;
};

}  // namespace

bool size_suits_kind(const Param& param) {
  switch (param.kind) {
    case ParamKind::boolean: return param.size == 1;
    case ParamKind::signed_integer:
    case ParamKind::unsigned_integer: return std::has_single_bit(param.size) && param.size <= 8;
    case ParamKind::floating: return param.size == 2 || param.size == 4 || param.size == 8;
    case ParamKind::pointer:
      return param.size == 8 && (param.element.align & (param.element.align - 1)) == 0;
    default: return param.size > 0;
  }
}

bool is_possible(const Member& member, const Definition& holder) {
  const Param& item = member.item;
  const bool is_whole_number = item.is_integer() || item.kind == ParamKind::enumeration;
  const bool bits_fit = member.bits == 0
                            ? member.first_bit == 0
                            : is_whole_number && member.first_bit < 8 && member.lengths.empty() &&
                                  item.size <= 8 && member.bits <= 8 * item.size;
  return size_suits_kind(item) && bits_fit && member.offset <= holder.size &&
         member.size() <= holder.size - member.offset;
}

Field Field::whole(const Param& param, std::uint32_t position, std::string_view name) {
  Field field{{param}, position};
  field.item.name = name;
  return field;
}

Field Field::element(std::uint64_t index) const {
  Field field = *this;
  field.lengths.erase(field.lengths.begin());
  field.offset += index * field.size();
  field.item.name += cat('[', index, ']');
  return field;
}

std::vector<Field> members_of(const Field& field, Definitions definitions) {
  std::vector<Field> members;
  Walk(definitions).add_members(field, members, 0);
  return members;
}

std::vector<Field> leaves_of(const Field& field, Definitions definitions) {
  std::vector<Field> leaves;
  Walk(definitions).add_leaves(field, leaves, 0);
  return leaves;
}

Result<Field> member_named(const Field& field, std::string_view name, Definitions definitions) {
  const std::vector<Field> members = members_of(field, definitions);
  const auto own_name = [&](const Field& member) {
    return std::string_view(member.path()).substr(field.path().size() + 1);
  };
  for (const Field& member : members) {
    if (own_name(member) == name) return member;
  }
  const std::string what = cat('\'', field.path(), "' has type ", field.type());
  if (!members.empty()) {
    return Problem{
        cat(what, ", with no member '", name, "'; it has ", join(members, ", ", own_name))};
  }
  if (field.is_pointer()) return Problem{what + ", and what it points to is on the device"};
  const bool may_have_some = field.lengths.empty() && field.item.kind >= ParamKind::value;
  return Problem{what + (may_have_some ? ", whose members are unknown" : ", which has no members")};
}

Result<Field> member_at(Field field, std::string_view path, Definitions definitions) {
  for (const std::string_view step : split(path, ".[")) {
    if (!step.ends_with(']')) {
      auto member = member_named(field, step, definitions);
      if (!member) return member;
      field = std::move(*member);
      continue;
    }
    std::uint64_t index = UINT64_MAX;
    const char* end = std::from_chars(&step.front(), &step.back(), index).ptr;
    if (end != &step.back() || field.lengths.empty() || index >= field.lengths[0]) {
      return Problem{
          cat('\'', field.path(), "' has type ", field.type(), ", with no element [", step)};
    }
    field = field.element(index);
  }
  return field;
}

std::optional<Accessor> accessor_of(const Field& field, Definitions definitions) {
  const std::vector<Field> members = members_of(field, definitions);
  if (members.size() != 3) return std::nullopt;
  Accessor parts{members[0], members[1], members[2]};
  const auto is_list = [&](const Field& list, std::string_view name) {
    return list.path().ends_with(name) && list.item.is_integer() && list.lengths.size() == 1;
  };
  if (parts.data.is_pointer() && parts.data.path().ends_with(".data_") &&
      is_list(parts.sizes, ".sizes_") && is_list(parts.strides, ".strides_") &&
      parts.sizes.lengths == parts.strides.lengths)
    return parts;
  return std::nullopt;
}

void write_field(const Field& field, const void* value, void* param_bytes) {
  auto* out = static_cast<unsigned char*>(param_bytes) + field.offset;
  if (field.bits == 0) std::memcpy(out, value, field.item.size);
  for (std::uint32_t from = 0, to = field.first_bit; from < field.bits; ++from, ++to) {
    const int bit = static_cast<const unsigned char*>(value)[from / 8] >> from % 8 & 1;
    out[to / 8] = static_cast<unsigned char>((out[to / 8] & ~(1 << to % 8)) | bit << to % 8);
  }
}

}  // namespace kbuild::artifacts
