#include "structs.hpp"

#include <algorithm>

#include "artifacts/text.hpp"

namespace kbuild::python {

using artifacts::cat;
using artifacts::Field;

std::unique_ptr<const Leaves> Leaves::of(const detail::SignatureState& signature) {
  std::vector<Field> leaves;
  for (std::size_t param = 0; param < signature.parameter_count; ++param) {
    for (Field& leaf : leaves_of(signature.field_of(param), signature.info.definitions))
      leaves.push_back(std::move(leaf));
  }
  return leaves.empty() ? nullptr : std::make_unique<Leaves>(signature, leaves);
}

Leaves::Leaves(const detail::SignatureState& own, std::span<const Field> leaves)
    : inputs_(own, leaves), has_members_(own.parameter_count) {
  for (const Field& leaf : leaves) has_members_[leaf.param] = true;
}

void Leaves::walk(std::size_t param, nb::handle value, const Visit& visit) const {
  walk(signature().field_of(param), value, visit);
}

void Leaves::walk(const Field& field, nb::handle value, const Visit& visit) const {
  if (const auto input = inputs_.input_of(field)) return visit(*input, value);
  if (field.lengths.empty()) {
    const nb::object items = frameworks().attr("members_by_name")(value);
    if (!items.is_none()) return walk_by_name(field, nb::borrow<nb::dict>(items), visit);
  }
  std::vector<Field> parts = members_of(field, signature().info.definitions);
  std::stable_sort(parts.begin(), parts.end(),
                   [](const Field& a, const Field& b) { return a.offset < b.offset; });
  for (std::uint64_t i = 0; !field.lengths.empty() && i < field.lengths[0]; ++i)
    parts.push_back(field.element(i));
  if (!nb::isinstance<nb::sequence>(value) || nb::len(value) != parts.size()) {
    throw Refusal{ErrorCode::argument_type,
                  cat(field.path(), " has type ", field.type(), ", so it takes ",
                      field.lengths.empty() ? "a dict, a dataclass or " : "", "a sequence of ",
                      parts.size())};
  }
  for (std::size_t i = 0; i < parts.size(); ++i) walk(parts[i], nb::object(value[i]), visit);
}

void Leaves::walk_by_name(const Field& field, const nb::dict& items, const Visit& visit) const {
  std::vector<Field> missing = members_of(field, signature().info.definitions);
  for (const auto [key, value] : items) {
    std::string name = nb::str(key).c_str();
    auto member = member_named(field, name, signature().info.definitions);
    // A dataclass cannot have a field such as `in`.
    if (!member && name.ends_with('_'))
      member = member_named(field, name.substr(0, name.size() - 1), signature().info.definitions);
    if (!member) throw Refusal{ErrorCode::unknown_name, member.problem().message};
    std::erase_if(missing, [&](const Field& other) { return other.path() == member->path(); });
    walk(*member, value, visit);
  }
  std::erase_if(missing, [&](const Field& member) { return inputs_.may_be_left_out(member); });
  if (missing.empty()) return;
  throw Refusal{ErrorCode::argument_count,
                "it lacks " + artifacts::join(missing, ", ",
                                              [](const Field& member) { return member.path(); })};
}

}  // namespace kbuild::python
