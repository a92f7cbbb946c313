#include "commands/diff/breaks.hpp"

#include <llvm/ADT/STLExtras.h>

#include <set>

#include "artifacts/encoding.hpp"
#include "call/arguments.hpp"
#include "support/error.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Expression;
using detail::SignatureState;
using Rule = artifacts::Contract::Rule;

/// With paths for the inputs and values for the constants, so that only a change of meaning shows.
std::string meaning_of(const Expression& expression, const SignatureState& signature) {
  return join(expression.nodes, ";", [&](const Expression::Node& node) {
    if (node.op == Expression::Op::param) return signature.field_of(node.a).path();
    return cat(static_cast<int>(node.op), ' ', node.a, ' ', node.b, ' ', node.c, ' ',
               artifacts::integer_text(node.value));
  });
}

std::string shown(const Expression& expression) {
  const std::string value = artifacts::integer_text(expression.nodes.back().value);
  return expression.is_constant() && value != expression.text ? cat(expression.text, " = ", value)
                                                              : expression.text;
}

class BreakFinder {
 public:
  BreakFinder(const SignatureState& before, const SignatureState& after)
      : old_(before), new_(after) {}

  std::vector<std::string> run() {
    const std::string was = parameter_list(old_.info.params);
    const std::string is = parameter_list(new_.info.params);
    if (!std::ranges::equal(old_.info.params, new_.info.params, is_same_parameter))
      return {was == is ? "the size or the alignment of a parameter's type has changed"
                        : cat("its parameters ", lists_compared(was.substr(1, was.size() - 2),
                                                                is.substr(1, is.size() - 2)))};
    for (const artifacts::Definition& type : new_.info.definitions) {
      const auto earlier =
          std::ranges::find(old_.info.definitions, type.name, &artifacts::Definition::name);
      if (earlier != old_.info.definitions.end() && type.name != "?" &&
          layout_of(*earlier) != layout_of(type))
        add("the members or the values of ", type.name, " have changed");
    }
    for (std::size_t input = 0; input < new_.slots.size(); ++input) {
      if (new_.field_of(input).is_pointer())
        compare_rules(new_.field_of(input).path(), new_.contract.rule(input));
    }
    for (const Expression& condition : new_.contract.requirements) {
      if (llvm::none_of(old_.contract.requirements,
                        [&](const Expression& one) { return is_same(one, condition); }))
        add("it now requires(", condition.text, ')');
    }
    compare_disjoint_sets();
    compare_geometry();
    return std::move(found_);
  }

 private:
  /// A name that only one of them knows breaks no caller.
  static bool is_same_parameter(const artifacts::Param& one, const artifacts::Param& other) {
    return std::tie(one.type, one.size, one.align, one.element) ==
               std::tie(other.type, other.size, other.align, other.element) &&
           (one.best_name().empty() || one.best_name() == other.best_name());
  }

  static std::string layout_of(artifacts::Definition type) {
    for (artifacts::Member& member : type.members) member.item.definition.reset();
    return artifacts::encode(type);
  }

  void add(const auto&... parts) { found_.push_back(cat(parts...)); }
  bool is_same(const Expression& was, const Expression& is) const {
    return meaning_of(was, old_) == meaning_of(is, new_);
  }

  /// Whether `is` asks for no more than `was`.
  bool is_within(const std::optional<Expression>& was, const std::optional<Expression>& is) const {
    if (!is || !was) return !is;
    return is_same(*was, *is) || (was->is_constant() && is->is_constant() &&
                                  is->nodes.back().value <= was->nodes.back().value);
  }

  Rule old_rule(const std::string& path) const {
    for (std::size_t input = 0; input < old_.slots.size(); ++input) {
      if (old_.field_of(input).path() == path) return old_.contract.rule(input);
    }
    return {};
  }

  void compare_rules(const std::string& path, const Rule& is) {
    const Rule was = old_rule(path);
    const bool has_same_shape =
        was.run == is.run &&
        std::ranges::equal(was.shape, is.shape,
                           [&](const auto& a, const auto& b) { return is_same(a, b); });
    const bool is_kept_exactly =
        !is.exact || (was.exact && was.extent && is.extent && is_same(*was.extent, *is.extent));
    if (!has_same_shape && (!is.shape.empty() || is.output)) {
      add("the shape of ", path, " is now [", join(is.dimensions(), ", ", shown), ']');
    } else if (is.extent && (!is_within(was.extent, is.extent) || !is_kept_exactly)) {
      add(path, " now needs ", is.exact ? "exactly " : "", shown(*is.extent), " elements");
    }
    if (is.alignment && !is_within(was.alignment, is.alignment))
      add(path, " now needs an alignment of ", shown(*is.alignment));
    if (was.nullable && !is.nullable) add(path, " may no longer be null");
    if (was.output != is.output)
      add(path, is.output ? " is now an output" : " is no longer an output");
    if (!was.zeroed && is.zeroed) add(path, " must now start at zero");
    if (was.read_only && !is.read_only) add(path, " may now be written");
    if (was.untyped && !is.untyped) add(path, " no longer takes any type");
    const bool is_looser = is.strided || (is.elementwise && !was.strided);
    if (!is_looser && std::tie(was.strided, was.elementwise, was.channels_last) !=
                          std::tie(is.strided, is.elementwise, is.channels_last))
      add(path, " must now lie otherwise in memory");
  }

  void compare_disjoint_sets() {
    const auto paths_of = [](const std::vector<std::uint32_t>& inputs,
                             const SignatureState& signature) {
      std::set<std::string> paths;
      for (const std::uint32_t input : inputs) paths.insert(signature.field_of(input).path());
      return paths;
    };
    for (const std::vector<std::uint32_t>& inputs : new_.contract.disjoint) {
      const std::set<std::string> paths = paths_of(inputs, new_);
      if (llvm::none_of(old_.contract.disjoint, [&](const auto& one) {
            return std::ranges::includes(paths_of(one, old_), paths);
          }))
        add(join(paths, " and "), " may no longer overlap");
    }
  }

  void compare_geometry() {
    const artifacts::Contract& was = old_.contract;
    const artifacts::Contract& is = new_.contract;
    if (!was.grid.empty() && is.grid.empty()) add("its contract no longer gives a grid");
    if (!was.block.empty() && is.block.empty()) add("its contract no longer gives a block");
    if (!was.cluster.empty() && is.cluster.empty()) add("its contract no longer gives a cluster");
    if (new_.has_grid_names && was.grid_names != is.grid_names)
      add("a caller without shapes must now give the grid");
    const artifacts::Bounds& earlier = old_.info.entries[0].bounds;
    const artifacts::Bounds& bounds = new_.info.entries[0].bounds;
    if (bounds.needs_shared_size && !is.shared && (was.shared || !earlier.needs_shared_size))
      add("a call must now give the size of its shared memory");
    // With a block in the contract, callers follow that.
    if (is.block.empty() && bounds.max_threads != 0 &&
        bounds.max_threads < (earlier.max_threads != 0 ? earlier.max_threads : 1024))
      add("its launch bounds now allow only ", bounds.max_threads, " threads");
  }

  const SignatureState& old_;
  const SignatureState& new_;
  std::vector<std::string> found_;
};

}  // namespace

std::vector<std::string> breaking_changes(const artifacts::Container& before,
                                          const artifacts::Container& after) {
  const Signature was = detail::signature_of(before);
  const Signature is = detail::signature_of(after);
  return BreakFinder(detail::state_of(was), detail::state_of(is)).run();
}

std::string lists_compared(std::string_view before, std::string_view after) {
  constexpr std::size_t longest_whole = 6;
  const std::array<std::vector<std::string_view>, 2> lists{artifacts::split(before, ","),
                                                           artifacts::split(after, ",")};
  const std::size_t shorter = std::min(lists[0].size(), lists[1].size());
  std::size_t head = 0, tail = 0;  // how many are alike at each end
  while (head < shorter && lists[0][head] == lists[1][head]) ++head;
  while (head + tail < shorter && *(lists[0].rbegin() + tail) == *(lists[1].rbegin() + tail))
    ++tail;
  const auto shown = [&](const std::vector<std::string_view>& list) {
    if (shorter <= longest_whole) return join(list, ",");
    std::vector<std::string> parts;
    if (head != 0) parts.push_back(cat(head, " alike"));
    for (std::size_t i = head; i < list.size() - tail; ++i)
      parts.push_back(llvm::StringRef(list[i]).trim().str());
    if (tail != 0) parts.push_back(cat(tail, " alike"));
    return join(parts, ", ");
  };
  return cat("were (", shown(lists[0]), "), and are (", shown(lists[1]), ')');
}

}  // namespace kbuild::tool
