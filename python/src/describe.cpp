#include "describe.hpp"

namespace kbuild::python {
namespace {

using artifacts::Expression;

/// A number, a path, or a tuple of an operation's name and its operands.
nb::object tree_of(const Expression& expression, const Callable& callable) {
  using Op = Expression::Op;
  // In the order of Op, from `negate` on.
  constexpr std::array names{"neg",    "not_",   "invert",   "choose", "both",     "either", "add",
                             "sub",    "mul",    "floordiv", "mod",    "ceil_div", "min",    "max",
                             "lshift", "rshift", "and_",     "or_",    "xor",      "eq",     "ne",
                             "lt",     "le",     "gt",       "ge"};
  static_assert(names.size() ==
                1 + static_cast<int>(Op::greater_equal) - static_cast<int>(Op::negate));
  std::vector<nb::object> trees;
  const auto tree_for = [&](const Expression::Node& node) -> nb::object {
    if (node.op == Op::constant)
      return nb::int_(nb::str(artifacts::integer_text(node.value).c_str()));
    if (node.op == Op::param) return callable.paths[node.a];
    if (node.op == Op::launch_fact && node.a >= artifacts::first_grid_fact)
      return nb::str(
          callable.signature.contract.grid_names.at(node.a - artifacts::first_grid_fact).c_str());
    if (node.op == Op::launch_fact) return nb::str(artifacts::launch_fact_names.at(node.a).data());
    const char* name = names.at(static_cast<int>(node.op) - static_cast<int>(Op::negate));
    if (node.op < Op::choose) return nb::make_tuple(name, trees[node.a]);
    if (node.op > Op::choose) return nb::make_tuple(name, trees[node.a], trees[node.b]);
    return nb::make_tuple(name, trees[node.a], trees[node.b], trees[node.c]);
  };
  for (const Expression::Node& node : expression.nodes) trees.push_back(tree_for(node));
  return trees.back();
}

nb::tuple trees_of(std::span<const Expression> expressions, const Callable& callable) {
  nb::list trees;
  for (const Expression& expression : expressions) trees.append(tree_of(expression, callable));
  return nb::tuple(trees);
}

nb::str text_in_python(std::string_view text) { return nb::str(text.data(), text.size()); }

void describe_pointer(const Callable& callable, std::size_t input, const nb::dict& out) {
  constexpr std::array orders{"row_major", "channels_last", "without_gaps", "strided"};
  const detail::Slot& slot = callable.signature.slots[input];
  const artifacts::Contract::Rule& rule = callable.signature.contract.rule(input);
  out["kind"] = "pointer";
  out["writable"] = slot.writable;
  out["nullable"] = slot.nullable;
  out["element"] = text_in_python(slot.type->name());
  out["element_size"] = slot.element_size;
  out["dtype"] = text_in_python(Dtype::holding(*slot.type).name);
  nb::list accepted;
  for (const Dtype& dtype : Dtype::all()) {
    if (slot.takes_any_element || dtype.type == slot.type || dtype.stands_for(*slot.type))
      accepted.append(text_in_python(dtype.name));
  }
  out["dtypes"] = nb::tuple(accepted);
  const bool has_alignment = rule.alignment && rule.alignment->is_constant();
  out["alignment"] = std::max<std::int64_t>(
      slot.align,
      has_alignment ? static_cast<std::int64_t>(rule.alignment->nodes.back().value) : 1);
  out["order"] = orders.at(static_cast<std::size_t>(slot.order));
  out["dimensions"] =
      trees_of(rule.output && rule.shape.empty() && rule.extent ? std::span(&*rule.extent, 1)
                                                                : rule.dimensions(),
               callable);
  out["is_flat"] = rule.shape.empty();
  if (rule.run) out["run"] = *rule.run;
  out["is_output"] = rule.output;
  out["is_zeroed"] = rule.zeroed;
}

void describe_value(const Callable& callable, std::size_t input, const nb::dict& out) {
  constexpr std::array kinds{"bool", "int", "int", "float", "pointer", "enum", "bytes", "bytes"};
  const artifacts::Param item = callable.signature.field_of(input).item;
  out["kind"] = kinds.at(static_cast<std::size_t>(item.kind));
  if (item.kind == artifacts::ParamKind::pointer) return describe_pointer(callable, input, out);
  if (item.kind != artifacts::ParamKind::enumeration || !item.definition) return;
  const nb::dict enumerators;
  for (const artifacts::Constant& one :
       callable.signature.info.definitions[*item.definition].enumerators)
    enumerators[one.name.c_str()] = static_cast<std::int64_t>(one.bits);
  out["enumerators"] = enumerators;
}

nb::dict describe(const Callable& callable, Part& part) {
  nb::dict out;
  out["path"] = part.field.path().c_str();
  out["type"] = part.field.type().c_str();
  if (part.input) {
    describe_value(callable, *part.input, out);
    return out;
  }
  std::vector<Part>& parts = callable.leaves->open(part).parts;
  if (part.number != nullptr) {
    out["kind"] = "float";
  } else if (part.is_accessor) {
    describe_pointer(callable, parts[0].input.value_or(0), out);
    out["nullable"] = false;
    out["order"] = "row_major";
    out["accessor_rank"] = parts[1].field.lengths[0];
  } else {
    nb::list described;
    for (Part& inner : parts) described.append(describe(callable, inner));
    out["kind"] = part.field.lengths.empty() ? "struct" : "list";
    out["parts"] = described;
  }
  return out;
}

}  // namespace

nb::list inputs_of(const Callable& callable) {
  nb::list inputs;
  for (std::size_t param = 0; param < callable.signature.parameter_count; ++param) {
    Part whole{callable.signature.field_of(param), param};
    inputs.append(describe(callable, callable.leaves ? callable.leaves->parameter(param) : whole));
  }
  return inputs;
}

nb::tuple launch_rules_of(const Callable& callable) {
  const artifacts::Contract& contract = callable.signature.contract;
  const auto& [x, y, z] = contract.grid_names;
  return nb::make_tuple(nb::make_tuple(x.c_str(), y.c_str(), z.c_str()),
                        trees_of(contract.block, callable),
                        trees_of(contract.requirements, callable));
}

}  // namespace kbuild::python
