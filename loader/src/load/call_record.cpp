#include "load/call_record.hpp"

#include <cmath>
#include <functional>
#include <set>

#include "artifacts/canonical.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"
#include "call/dimensions.hpp"
#include "call/shape.hpp"
#include "cuda/own_memory.hpp"
#include "cuda/pointer.hpp"
#include "cuda/provenance.hpp"
#include "cuda/tensor_layout.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::Field;
using artifacts::join;
using artifacts::ParamKind;

std::string hexadecimal(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes)
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  return text;
}

std::string json_sizes(const unsigned (&sizes)[3]) { return cat('[', join(sizes, ", "), ']'); }

/// Without `only`, all of it; else the parts that those options give.
std::string geometry_text(const Geometry& geometry, const LaunchOptions* only) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const Dim3* given, const unsigned(&sizes)[3]) {
    if (given == nullptr || (given->x.is_set() && given->y.is_set()))
      parts.push_back(json_member(name, json_sizes(sizes)));
  };
  add("grid", only != nullptr ? &only->grid : nullptr, geometry.grid);
  add("block", only != nullptr ? &only->block : nullptr, geometry.block);
  if (geometry.has_cluster)
    add("cluster", only != nullptr ? &only->cluster : nullptr, geometry.cluster);
  if (only == nullptr || only->shared_bytes.is_set())
    parts.push_back(json_member("shared_bytes", cat(geometry.shared_bytes)));
  if (only != nullptr && only->cooperative) parts.push_back(json_member("cooperative", "true"));
  return cat('{', join(parts, ", "), '}');
}

std::string map_text(const TensorMapOptions& options) {
  std::vector<std::string> parts;
  const auto add_list = [&](const char* name, const std::vector<Size>& sizes) {
    if (!sizes.empty())
      parts.push_back(
          json_member(name, cat('[', join(sizes, ", ", std::mem_fn(&Size::value)), ']')));
  };
  const auto add_choice = [&](const char* name, auto choice,
                              std::span<const std::string_view> names) {
    parts.push_back(json_member(name, json_text(names[static_cast<std::size_t>(choice)])));
  };
  add_list("shape", options.shape);
  add_list("strides", options.strides);
  add_list("box", options.box);
  add_list("steps", options.steps);
  add_choice("format", options.format, map_names::formats);
  add_choice("interleave", options.interleave, map_names::interleaves);
  add_choice("swizzle", options.swizzle, map_names::swizzles);
  add_choice("l2_promotion", options.l2_promotion, map_names::l2_promotions);
  add_choice("fill_with_nan", options.fill_with_nan, map_names::switches);
  add_choice("allow_overlap", options.allow_overlap, map_names::switches);
  return cat(", ", json_member("map", cat('{', join(parts, ", "), '}')));
}

class Reader {
 public:
  Reader(const CheckedLaunch& launch, std::span<const ArgumentData> in_structs)
      : launch_(launch), signature_(*launch.kernel.signature), in_structs_(in_structs) {}

  CallRecord run() {
    write_heading();
    for (std::size_t param = 0; param < signature_.parameter_count; ++param) {
      bytes_ = static_cast<const char*>(launch_.call.pointers()[param]);
      pointer_offsets_.clear();
      const std::vector<Field> leaves = leaves_in(signature_.field_of(param));
      // A union's pointer comes first, so that its other members can give way.
      for (const Field& leaf : leaves) {
        if (leaf.is_pointer()) read_pointer(leaf);
        if (leaf.item.type == tensor_map_type().name()) read_map(leaf);
      }
      for (const Field& leaf : leaves) {
        if (!leaf.is_pointer() && leaf.item.type != tensor_map_type().name()) read_value(leaf);
      }
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::string& name = signature_.contract.grid_names.at(axis);
      if (!name.empty())
        record_.values.push_back(json_member(name, cat(launch_.geometry.grid[axis])));
    }
    read_variables();
    return std::move(record_);
  }

 private:
  void write_heading() {
    const artifacts::KernelInfo& info = signature_.info;
    std::vector<std::string> members{json_member("format", "1"),
                                     json_member("kernel", json_text(info.name))};
    if (info.variant) {
      members.push_back(json_member("family", json_text(info.variant->family)));
      members.push_back(json_member("selection", json_text(info.variant->selection())));
    }
    const LaunchOptions given = launch_.options != nullptr ? *launch_.options : LaunchOptions();
    record_.shape = cat(info.name, geometry_text(launch_.geometry, nullptr));
    members.push_back(json_member("device", json_text(launch_.binding.context.name)));
    members.push_back(json_member("geometry", geometry_text(launch_.geometry, nullptr)));
    members.push_back(json_member("options", geometry_text(launch_.geometry, &given)));
    record_.heading = join(members, ",\n  ");
  }

  /// As `leaves_of`, but a tensor map stays whole, and so does a parameter that has no members.
  std::vector<Field> leaves_in(const Field& whole) const {
    std::vector<Field> leaves;
    std::vector<Field> open{whole};
    std::set<std::string> paths;
    while (!open.empty()) {
      const Field field = std::move(open.back());
      open.pop_back();
      if (!paths.insert(field.path()).second || paths.size() > 1 << 16)
        throw Unsaveable{cat("not each member of ", whole.path(), " can be named")};
      const std::size_t before = open.size();
      for (std::uint64_t i = field.lengths.empty() ? 0 : field.lengths[0]; i-- > 0;)
        open.push_back(field.element(i));
      if (field.item.type != tensor_map_type().name()) {
        const std::vector<Field> members = members_of(field, signature_.info.definitions);
        open.insert(open.end(), members.rbegin(), members.rend());
      }
      const bool is_empty_struct = field.item.kind == ParamKind::value && field.item.definition &&
                                   field.item.type != tensor_map_type().name();
      if (open.size() == before && field.lengths.empty() && !is_empty_struct)
        leaves.push_back(field);
    }
    return leaves.empty() ? std::vector{whole} : leaves;
  }

  /// Null for a member that the contract does not cover.
  const Slot* slot_of(const Field& field) const {
    for (std::size_t input = 0; input < signature_.slots.size(); ++input) {
      if (signature_.slots[input].param == field.param &&
          signature_.field_of(input).path() == field.path())
        return &signature_.slots[input];
    }
    return nullptr;
  }

  bool holds_pointers(const artifacts::Param& pointer) const {
    if (pointer.element.type.find('*') == pointer.element.type.size() - 1) return true;
    if (!pointer.definition) return false;
    const Field pointee =
        Field::whole({.kind = ParamKind::value, .definition = pointer.definition}, 0, "");
    return std::ranges::any_of(leaves_of(pointee, signature_.info.definitions), &Field::is_pointer);
  }

  /// Its element type, and how many there are.
  std::optional<std::pair<const Type*, std::size_t>> extent_of(const Field& field, const Slot* slot,
                                                               std::uintptr_t address) const {
    const ArgumentData& whole = Access::data(launch_.args[field.param]);
    if (whole.kind == ArgumentData::Kind::buffer) return {{whole.type, whole.words[1]}};
    const ArgumentData* longest = nullptr;
    for (const ArgumentData& known : in_structs_) {
      if (known.words[0] == address &&
          (longest == nullptr ||
           known.words[1] * known.type->size() > longest->words[1] * longest->type->size()))
        longest = &known;
    }
    const artifacts::Element& element = field.item.element;
    if (longest != nullptr && element.size == 0) return {{longest->type, longest->words[1]}};
    const Type& type = element.size != 0 ? Type::named(element.type, element.size, element.align)
                                         : Type::of<std::uint8_t>();
    if (longest != nullptr)
      return {{&type, longest->words[1] * longest->type->size() / type.size()}};
    Integer count = 0;
    if (slot != nullptr && slot->extent && launch_.call.evaluate(slot->extent, count))
      return {{&type, static_cast<std::size_t>(count)}};
    const std::uint64_t room = OwnMemory::room_at(launch_.binding.context, address);
    if (room == 0) return std::nullopt;
    return {{&type, room / type.size()}};
  }

  void read_pointer(const Field& field) {
    const std::string_view bits(bytes_ + field.offset, sizeof(void*));
    const auto address = artifacts::read_at<std::uintptr_t>(bits, 0);
    if (field.is_in_union && (!holds_address(bits, launch_.stream) || is_under_pointer(field)))
      return;
    const Slot* slot = slot_of(field);
    if (address == 0 && (slot == nullptr || slot->nullable)) {
      record_.shape += " null";
      return record_.values.push_back(json_member(field.path(), "null"));
    }
    if (holds_pointers(field.item))
      throw Unsaveable{cat(field.path(), " holds pointers, which would be stale in a replay")};
    const auto extent = extent_of(field, slot, address);
    if (!extent)
      throw Unsaveable{
          cat("the extent of ", field.path(), " is unknown; give it one in the contract")};
    const auto [type, count] = *extent;
    Shape shape = slot != nullptr && slot->order == Order::row_major && *type == *slot->type
                      ? stated_shape(signature_, slot - signature_.slots.data(),
                                     {{launch_.args}, launch_.options})
                      : Shape();
    if (shape.empty() || element_count(shape) != count) shape = {count};
    // Only the kernel's own type tells what bits in a file are, unless it takes any.
    const bool needs_type =
        type->name() != field.item.element.type && NumberType::of(*type) != nullptr;
    pointer_offsets_.push_back(field.offset);
    add_buffer({field.path(), address, type, std::move(shape),
                slot != nullptr ? slot->writable : !field.item.element.is_const,
                needs_type ? cat(", ", json_member("type", json_text(type->name()))) : ""});
  }

  void read_map(const Field& field) {
    const std::optional<MapOrigin> origin = origin_of_map(bytes_ + field.offset);
    if (!origin)
      throw Unsaveable{
          cat(field.path(), " was not made by kbuild's TensorMap, so its buffer is unknown")};
    const ArgumentData& buffer = origin->buffer;
    const std::string options = map_text(origin->options);
    record_.shape += options;
    add_buffer({field.path(),
                buffer.words[0],
                buffer.type,
                {buffer.words[1]},
                true,
                cat(", ", json_member("type", json_text(buffer.type->name())), options)});
  }

  bool is_under_pointer(const Field& field) const {
    return std::ranges::any_of(pointer_offsets_, [&](std::uint64_t offset) {
      return offset < field.offset + field.size() && field.offset < offset + sizeof(void*);
    });
  }

  void read_value(const Field& field) {
    const artifacts::Param& item = field.item;
    const std::string_view bytes(bytes_ + field.offset, field.size());
    if (field.is_in_union &&
        (is_under_pointer(field) || (item.kind == ParamKind::boolean && (bytes[0] & ~1) != 0)))
      return;
    if (item.type.find("(*)(") != std::string::npos &&
        bytes.find_first_not_of('\0') != std::string_view::npos)
      throw Unsaveable{
          cat(field.path(), " is a function's address, which would be stale in a replay")};
    std::string text = json_text("bytes:" + hexadecimal(bytes));
    const NumberType* number = NumberType::of(Type::named(item.type, item.size, item.align));
    if ((item.is_integer() || item.kind == ParamKind::enumeration) && item.size <= 8) {
      const Integer value = artifacts::read_integer(bytes.data(), field.first_bit,
                                                    field.bits != 0 ? field.bits : 8 * item.size,
                                                    item.kind == ParamKind::signed_integer);
      // JSON's readers hold no more than an i64 exactly.
      text = value > INT64_MAX ? json_text(artifacts::integer_text(value))
                               : artifacts::integer_text(value);
      if (decides_shape(field)) record_.shape += ' ' + text;
    } else if (number != nullptr) {
      const double value = number->decode(bytes.data());
      if (std::isfinite(value) && (value != 0 || !std::signbit(value)))
        text = number_text(*number, bytes.data());
    }
    if (item.kind != ParamKind::floating && bytes.size() >= sizeof(void*))
      record_.opaque.push_back({field.path(), std::string(bytes)});
    record_.values.push_back(json_member(field.path(), text));
  }

  /// Not a seed or a position, which would make each call one of a new shape.
  bool decides_shape(const Field& field) const {
    if (field.item.kind == ParamKind::boolean || field.item.kind == ParamKind::enumeration)
      return true;
    const Slot* slot = slot_of(field);
    return slot != nullptr &&
           std::ranges::any_of(signature_.sources, [&](const artifacts::Expression* read) {
             return std::ranges::count(read->params, slot - signature_.slots.data()) != 0;
           });
  }

  void read_variables() {
    const std::vector<artifacts::Variable>& variables = launch_.binding.image.variables;
    for (const artifacts::Variable& one : variables) {
      const bool is_unique =
          std::ranges::count(variables, one.name, &artifacts::Variable::name) == 1;
      record_.buffers.push_back({is_unique ? artifacts::canonical_spelling(one.name) : one.symbol,
                                 launch_.binding.address_of(one),
                                 &Type::of<std::uint8_t>(),
                                 {one.size},
                                 true,
                                 "",
                                 &one});
    }
  }

  void add_buffer(CallRecord::Buffer buffer) {
    record_.shape += cat(' ', buffer.type->name(), '*', buffer.bytes());
    buffer.facts.insert(0, cat(", ", json_member("address", cat(buffer.address))));
    record_.buffers.push_back(std::move(buffer));
  }

  const CheckedLaunch& launch_;
  const SignatureState& signature_;
  std::span<const ArgumentData> in_structs_;
  const char* bytes_ = nullptr;                 // of the parameter that is being read
  std::vector<std::uint64_t> pointer_offsets_;  // in it
  CallRecord record_;
};

}  // namespace

std::size_t CallRecord::Buffer::bytes() const { return element_count(shape) * type->size(); }

CallRecord CallRecord::of(const CheckedLaunch& launch, std::span<const ArgumentData> in_structs) {
  return Reader(launch, in_structs).run();
}

bool holds_address(std::string_view bytes, const StreamView& stream) {
  // The driver maps nothing below 4 GiB, and a process has no addresses from 2^57 on.
  std::set<std::uint64_t> asked;
  for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
    const auto word = artifacts::read_at<std::uint64_t>(bytes, at);
    if (word >> 32 == 0 || word >> 57 != 0 || !asked.insert(word).second) continue;
    if (!Pointee::at(word, 1, 1, stream).is_host_memory) return true;
    if (asked.size() > 1 << 16) asked.clear();
  }
  return false;
}

std::string json_text(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    const bool is_plain =
        letter != '"' && letter != '\\' && static_cast<unsigned char>(letter) >= ' ';
    out += is_plain ? std::string(1, letter) : "\\u00" + hexadecimal({&letter, 1});
  }
  return out + '"';
}

std::string json_member(std::string_view name, std::string_view value) {
  return cat(json_text(name), ": ", value);
}

}  // namespace kbuild::detail
