#include "kbuild/signature.hpp"

#include <algorithm>

#include "access.hpp"
#include "artifacts/text.hpp"
#include "check/dry_check.hpp"

namespace kbuild {

using namespace detail;

namespace {

Slot slot_for(const artifacts::Param& param) {
  if (param.kind != artifacts::ParamKind::pointer) {
    const Type& type = Type::named(param.type, param.size, param.align);
    const NumberType* number = NumberType::of(type);
    const bool is_number = param.kind <= artifacts::ParamKind::floating && number != nullptr &&
                           number->is_integer() == param.is_integer();
    const bool opaque = param.kind == artifacts::ParamKind::opaque;
    return {.kind = is_number || opaque ? param.kind : artifacts::ParamKind::value,
            .type = &type,
            .lowest = is_number ? static_cast<std::int64_t>(number->lowest) : 0,
            .highest = is_number ? static_cast<std::uint64_t>(number->highest) : 0,
            .number = number};
  }
  const artifacts::Element& element = param.element;
  Slot slot{.kind = param.kind, .type = &Type::named(element.type, element.size, element.align)};
  slot.align = static_cast<std::uint32_t>(slot.type->align());
  slot.takes_any_element = element.type == "void";
  slot.element_size = std::max<std::uint64_t>(element.size, 1);
  slot.width = 64;
  slot.writable = !element.is_const;
  if (element.is_const && element.type.starts_with("const ") && element.type.ends_with('*')) {
    slot.also = &Type::named(element.type.substr(6), element.size, element.align);
  }
  return slot;
}

const SignatureState& state_of(const Signature& signature) {
  return require(Access::state(signature), "the signature");
}

Slot slot_for(const artifacts::Field& field) {
  Slot slot = slot_for(field.item);
  slot.param = static_cast<std::uint16_t>(field.param);
  slot.offset = static_cast<std::uint16_t>(field.offset);
  slot.first_bit = static_cast<std::uint8_t>(field.first_bit);
  if (slot.kind > artifacts::ParamKind::unsigned_integer) return slot;
  slot.width = static_cast<std::uint8_t>(field.bits != 0 ? field.bits : 8 * field.item.size);
  if (field.bits != 0 && slot.kind != artifacts::ParamKind::boolean) {
    slot.lowest >>= 8 * field.item.size - field.bits;
    slot.highest >>= 8 * field.item.size - field.bits;
  }
  return slot;
}

}  // namespace

SignatureState::SignatureState(artifacts::KernelInfo kernel, artifacts::Contract its_contract)
    : parameter_count(kernel.params.size()),
      has_disjoint_sets(!its_contract.disjoint.empty()),
      has_grid_names(std::ranges::count(its_contract.grid_names, "") != 3),
      program(parameter_count + its_contract.members.size()),
      info(std::move(kernel)),
      contract(std::move(its_contract)) {
  block = compile(contract.block);
  if (block.axes != 0) default_block = {1, 1, 1};
  for (std::size_t axis = 0; axis < block.axes; ++axis) {
    const artifacts::Expression& size = contract.block[axis];
    default_block[axis] = size.is_constant() ? static_cast<int>(size.nodes.back().value) : 0;
    if (!size.is_constant())
      program.set_default(static_cast<artifacts::LaunchFact>(axis), block.along[axis].cell);
  }
  slots.reserve(parameter_count + contract.members.size());
  for (std::size_t input = 0; input < parameter_count + contract.members.size(); ++input) {
    const artifacts::Contract::Rule& rule = contract.rule(input);
    Slot& slot = slots.emplace_back(slot_for(field_of(input)));
    slot.nullable = rule.nullable;
    slot.extent_is_exact = rule.exact;
    slot.takes_any_element = slot.takes_any_element || rule.untyped;
    slot.writable = slot.writable && !rule.read_only;
    if (rule.channels_last) slot.order = Order::channels_last;
    if (rule.elementwise) slot.order = Order::without_gaps;
    if (rule.strided) slot.order = Order::strided;
    if (rule.extent) slot.extent = compile(*rule.extent);
    if (rule.alignment) slot.alignment = compile(*rule.alignment);
  }
  for (std::size_t input = 0; input < slots.size(); ++input) {
    for (const artifacts::Expression& size : contract.rule(input).dimensions()) {
      const auto whole = size.whole_integer(slots.size());
      if (whole && *whole < slots.size()) slots[*whole].is_dimension = true;
    }
  }
  parameters.reserve(parameter_count);
  for (const artifacts::Param& param : info.params) {
    const Slot& slot = slots[parameters.size()];
    const Type* element = slot.kind == artifacts::ParamKind::pointer ? slot.type : nullptr;
    parameters.push_back(
        {param.best_name(), param.type, param.size, param.align, element, slot.writable});
  }
  for (const artifacts::Expression& requirement : contract.requirements) {
    requirements.push_back(compile(requirement));
  }
  grid = compile(contract.grid);
  grid_divisors = fixed_divisors_of_grid(contract);
  grid_assumes_block = !grid_divisors.empty();
  cluster = compile(contract.cluster);
  if (contract.shared) shared = compile(*contract.shared);
  for (int axis = 0; axis < 3; ++axis) {
    if (default_block[axis] == 0 || reads(static_cast<artifacts::LaunchFact>(axis)))
      block_axes_read = axis + 1;
  }
}

Formula SignatureState::compile(const artifacts::Expression& expression) {
  sources.push_back(&expression);
  return {program.add(expression), static_cast<std::uint32_t>(sources.size() - 1)};
}

StatedSizes SignatureState::compile(const std::vector<artifacts::Expression>& sizes) {
  StatedSizes stated;
  for (const artifacts::Expression& size : sizes) stated.along.at(stated.axes++) = compile(size);
  return stated;
}

artifacts::Field SignatureState::field_of(std::size_t input) const {
  if (input >= parameter_count) return contract.members[input - parameter_count].field;
  const artifacts::Param& param = info.params[input];
  return artifacts::Field::whole(
      param, static_cast<std::uint32_t>(input),
      param.best_name().empty() ? artifacts::cat("arg", input + 1) : param.best_name());
}

bool SignatureState::reads(artifacts::LaunchFact fact) const {
  return std::any_of(sources.begin(), sources.end(),
                     [&](const artifacts::Expression* source) { return source->reads(fact); });
}

std::string SignatureState::text() const { return info.name + parameter_list(info.params); }

const std::string& Signature::name() const { return state_of(*this).info.name; }
const std::string& Signature::contract() const { return state_of(*this).info.contract; }
const std::vector<Parameter>& Signature::parameters() const { return state_of(*this).parameters; }
std::string Signature::to_string() const { return state_of(*this).text(); }

LaunchOptions Signature::check_list(const LaunchOptions& options,
                                    std::span<const Argument> args) const {
  return DryCheck{state_of(*this), options}.run({args});
}

}  // namespace kbuild
