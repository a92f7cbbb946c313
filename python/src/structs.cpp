#include "structs.hpp"

#include <algorithm>
#include <cmath>

#include "artifacts/text.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;
using artifacts::Field;

/// For a struct such as `c10::Half`.
nb::object bits_of(const detail::NumberType& type, nb::handle number) {
  const double value = PyFloat_AsDouble(number.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (std::isfinite(value) && std::fabs(value) >= type.overflow) {
    throw Refusal{ErrorCode::scalar_range,
                  cat(nb::str(number).c_str(), " is beyond the range of ", type.type.name())};
  }
  std::uint64_t bits = 0;
  type.encode(value, &bits);
  return nb::int_(bits);
}

}  // namespace

std::unique_ptr<Leaves> Leaves::of(const detail::SignatureState& signature) {
  std::vector<Field> leaves;
  for (std::size_t param = 0; param < signature.parameter_count; ++param) {
    for (Field& leaf : leaves_of(signature.field_of(param), signature.info.definitions))
      leaves.push_back(std::move(leaf));
  }
  return leaves.empty() ? nullptr : std::make_unique<Leaves>(signature, leaves);
}

Leaves::Leaves(const detail::SignatureState& own, std::span<const Field> leaves)
    : inputs_(own, leaves) {
  for (std::size_t param = 0; param < own.parameter_count; ++param)
    parameters_.push_back({own.field_of(param), param});
  for (const Field& leaf : leaves) parameters_[leaf.param].input.reset();
}

Part& Leaves::open(Part& part) const {
  if (part.is_open || part.input) return part;
  const Field& whole = part.field;
  const artifacts::Definitions definitions = signature().info.definitions;
  const std::vector<Field> members = members_of(whole, definitions);
  std::vector<Field> fields = members;
  std::ranges::stable_sort(fields, {}, &Field::offset);
  for (std::uint64_t i = 0; !whole.lengths.empty() && i < whole.lengths[0]; ++i)
    fields.push_back(whole.element(i));
  const nb::dict positions;
  std::vector<Part> parts;
  for (const Field& field : fields) {
    // A base's member may be hidden by one of its name, which comes first among `members`.
    const auto visible = std::ranges::find(members, field.path(), &Field::path);
    const bool is_hidden = visible != members.end() && visible->offset != field.offset;
    if (visible != members.end() && !is_hidden)
      positions[field.path().c_str() + whole.path().size() + 1] = parts.size();
    parts.push_back({field, inputs_.input_of(field), is_hidden || inputs_.may_be_left_out(field)});
  }
  // Python may have let another thread in.
  if (std::exchange(part.is_open, true)) return part;
  part.parts = std::move(parts);
  part.positions = positions;
  part.is_accessor = accessor_of(whole, definitions).has_value();
  const Dtype* wrapped = whole.lengths.empty() ? wrapped_by(whole.item.type) : nullptr;
  if (wrapped != nullptr && fields.size() == 1)
    part.number = detail::NumberType::of(*wrapped->type);
  return part;
}

void Leaves::walk(Part& part, nb::handle value, MemberSink& sink) const {
  if (part.input) return sink.take_member(*part.input, value);
  std::vector<Part>& parts = open(part).parts;
  const Field& field = part.field;
  if (field.lengths.empty() && PyDict_CheckExact(value.ptr()))
    return walk_by_name(part, nb::borrow<nb::dict>(value), sink);
  if (part.is_accessor && ArrayType::of(value).is_array) {
    open(parts[1]);
    open(parts[2]);
    return sink.take_accessor(part, value);
  }
  if (part.number != nullptr && !frameworks().attr("as_number")(value).is_none())
    return walk(parts[0], bits_of(*part.number, value), sink);
  if (field.lengths.empty() && !PyTuple_CheckExact(value.ptr())) {
    const nb::object items = frameworks().attr("members_by_name")(value);
    if (!items.is_none()) return walk_by_name(part, nb::borrow<nb::dict>(items), sink);
  }
  if (!nb::isinstance<nb::sequence>(value) || nb::len(value) != parts.size()) {
    throw Refusal{ErrorCode::argument_type,
                  cat(field.path(), " has type ", field.type(), ", so it takes ",
                      part.is_accessor ? "an array, " : "",
                      field.lengths.empty() ? "a dict, a dataclass or " : "", "a sequence of ",
                      parts.size())};
  }
  for (std::size_t i = 0; i < parts.size(); ++i) walk(parts[i], nb::object(value[i]), sink);
}

void Leaves::walk_by_name(Part& part, const nb::dict& items, MemberSink& sink) const {
  std::vector<bool> is_given(part.parts.size());
  for (const auto [key, value] : items) {
    PyObject* position = PyDict_GetItem(part.positions.ptr(), key.ptr());
    if (position == nullptr) {
      std::string name = nb::str(key).c_str();
      const auto member = member_named(part.field, name, signature().info.definitions);
      // A dataclass cannot have a field such as `in`.
      if (!member && name.ends_with('_')) name.pop_back();
      position = PyDict_GetItemString(part.positions.ptr(), name.c_str());
      if (position == nullptr) throw Refusal{ErrorCode::unknown_name, member.problem().message};
    }
    const std::size_t index = PyLong_AsSize_t(position);
    is_given[index] = true;
    walk(part.parts[index], value, sink);
  }
  std::vector<std::string_view> missing;
  for (std::size_t i = 0; i < part.parts.size(); ++i) {
    if (!is_given[i] && !leave_out(part.parts[i], sink))
      missing.emplace_back(part.parts[i].field.path());
  }
  if (!missing.empty())
    throw Refusal{ErrorCode::argument_count, "it lacks " + artifacts::join(missing, ", ")};
}

bool Leaves::leave_out(const Part& part, MemberSink& sink) const {
  if (!part.input || !signature().slots[*part.input].is_dimension) return part.may_be_left_out;
  sink.take_member(*part.input, {});
  return true;
}

}  // namespace kbuild::python
