#include "artifacts/contract.hpp"

#include <algorithm>

#include "artifacts/expression_parser.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Op = Expression::Op;
using Names = std::vector<std::string_view>;
using Rule = Contract::Rule;

/// A clause that says one thing of each pointer that it lists.
struct Mark {
  std::string_view clause;
  bool Rule::*flag;
};
constexpr std::array<Mark, 7> marks{{
    {"output", &Rule::output},
    {"zeroed", &Rule::zeroed},
    {"readonly", &Rule::read_only},
    {"untyped", &Rule::untyped},
    {"strided", &Rule::strided},
    {"elementwise", &Rule::elementwise},
    {"channels_last", &Rule::channels_last},
}};

/// What the contract calls the parameters: as it lists them, else as the source does.
Names names_of(const ContractTokens& tokens, std::span<const Param> params) {
  if (tokens.peek() == "(") return tokens.listed_names();
  Names names;
  for (const Param& param : params) names.emplace_back(param.source_name);
  return names;
}

std::optional<std::uint32_t> position_in(const Names& names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (name.empty() || found == names.end()) return std::nullopt;
  return static_cast<std::uint32_t>(found - names.begin());
}

class Parser final : ExpressionParser {
 public:
  explicit Parser(const KernelInfo& kernel)
      : ExpressionParser(kernel.contract), kernel_(kernel), names_(names_of(*this, kernel.params)) {
    contract_.params.resize(kernel.params.size());
  }

  Result<Contract> run() {
    find_grid_names();
    if (peek() == "(") parameter_rules();
    while (!peek().empty()) clause();
    for (const auto& [input, start] : marked_) check_marks(input, start);
    if (problem) return *problem;
    add_unmentioned_pointers();
    return std::move(contract_);
  }

 private:
  /// A size that is no parameter reaches the kernel only as its grid. Shapes may come first, so
  /// this looks ahead for names that stand alone both there and in brackets.
  void find_grid_names() {
    std::size_t at = 0;
    while (!peek(at).empty() && (peek(at) != "grid" || peek(at + 1) != "(")) ++at;
    std::size_t axis = 0;
    int depth = 1;
    for (at += 2; !peek(at).empty() && depth > 0 && axis < 3; ++at) {
      const std::string_view token = peek(at);
      const bool is_alone = (peek(at - 1) == "(" || peek(at - 1) == ",") &&
                            (peek(at + 1) == ")" || peek(at + 1) == ",");
      if (depth == 1 && is_alone && is_unknown(token) && is_dimension(token)) {
        contract_.grid_names.at(axis) = token;
        contract_.has_shapes = true;
      }
      depth += int{token == "("} - int{token == ")"};
      if (depth == 1 && token == ",") ++axis;
    }
  }

  bool is_unknown(std::string_view name) const {
    return is_name(name) && !position_in(names_, name) && name != "true" && name != "false" &&
           name != "sm_count" &&
           std::ranges::count(kernel_.constants, name, &Constant::name) == 0 &&
           std::ranges::count(contract_.grid_names, name) == 0;
  }

  bool is_dimension(std::string_view name) const {
    int brackets = 0;
    for (std::size_t at = 1; !peek(at).empty(); ++at) {
      brackets += int{peek(at - 1) == "["} - int{peek(at - 1) == "]"};
      const std::string_view before = peek(at - 1);
      const std::string_view after = peek(at + 1);
      if (brackets > 0 && peek(at) == name && (before == "[" || before == "," || before == "==") &&
          (after == "]" || after == "," || after == "..."))
        return true;
    }
    return false;
  }

  void check_names() {
    const std::vector<Param>& params = kernel_.params;
    if (names_.size() != params.size()) {
      return fail(peek(),
                  cat("the contract names ", counted(names_.size(), "parameter"),
                      ", but the kernel has ", params.size(), ": ", parameter_list(params)));
    }
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const std::string_view name = names_[i];
      if (position_in(names_, name) != i) return fail(name, cat('\'', name, "' is named twice"));
      for (std::size_t own = 0; own < params.size(); ++own) {
        if (own == i || params[own].source_name != name) continue;
        return fail(name, cat("the contract has '", name, "' as parameter ", i + 1,
                              ", but the source has it as parameter ", own + 1,
                              "; list them in the source's order: ", parameter_list(params)));
      }
    }
  }

  void parameter_rules() {
    check_names();
    expect("(");
    for (std::uint32_t i = 0; i < names_.size() && !problem; ++i) {
      if (i > 0) expect(",");
      contract_.params[i].name = names_[i];
      const std::string_view start = peek();
      expect(names_[i]);
      const std::uint32_t input = peek() == "[" ? array_of(i) : i;
      pointer_rule(input, start, input != i);
    }
    expect(")");
  }

  /// The `?[e]` or `[rows..., d]` after a name. An accessor's `[e]` is a shape too.
  void pointer_rule(std::uint32_t input, std::string_view start, bool is_accessor = false) {
    const bool nullable = accept("?");
    contract_.rule(input).nullable = nullable;
    if (nullable || peek() == "[") require_pointer(input, start);
    if (!accept("[")) return;
    contract_.rule(input).exact = accept("==");
    std::vector<Expression> shape;  // reading it may add members, and so move rules
    std::optional<std::size_t> run;
    do {
      shape.push_back(expression(0, "an extent"));
      if (peek() != "...") continue;
      if (run) fail(peek(), "a shape has at most one '...'");
      run = shape.size() - 1;
      take();
    } while (accept(","));
    expect("]");
    Rule& rule = contract_.rule(input);
    rule.extent = product_of(shape);
    rule.run = run;
    if (shape.size() == 1 && !run && !is_accessor) return;
    rule.shape = std::move(shape);
    contract_.has_shapes = true;
  }

  /// What the contract says of an accessor holds for its pointer.
  std::uint32_t array_of(std::uint32_t input) {
    const auto accessor = accessor_of(field_of(input), kernel_.definitions);
    return accessor ? input_of(accessor->data) : input;
  }

  Field field_of(std::uint32_t input) const {
    if (input >= names_.size()) return contract_.members[input - names_.size()].field;
    return Field::whole(kernel_.params[input], input, names_[input]);
  }

  void refuse_type(std::uint32_t input, std::string_view start, std::string_view why) {
    const Field field = field_of(input);
    fail(start, cat('\'', field.path(), "' has type ", field.type(), ", but ", why));
  }

  void require_pointer(std::uint32_t input, std::string_view start) {
    if (field_of(input).is_pointer()) return;
    refuse_type(input, start, "only a pointer to data has an extent, an alignment or a '?'");
  }

  void clause() {
    const std::string_view name = peek();
    if (position_in(names_, name) && peek(1) == ".") return member_rule();
    if (accept("grid")) {
      dimensions(name, contract_.grid, 0);
    } else if (accept("block")) {
      dimensions(name, contract_.block, 1);
      for (const Expression& size : contract_.block) {
        if (size.reads_block())
          fail(name, "the block cannot depend on block.x, block.y or block.z");
      }
    } else if (accept("cluster")) {
      dimensions(name, contract_.cluster, 1);
    } else if (accept("shared")) {
      if (contract_.shared) return fail(name, "shared is given twice");
      expect("(");
      contract_.shared = expression(0, "a size");
    } else if (accept("requires")) {
      expect("(");
      contract_.requirements.push_back(expression(std::nullopt, {}));
    } else if (accept("aligned")) {
      alignment();
    } else if (accept("disjoint")) {
      disjoint();
    } else if (const auto* known = std::ranges::find(marks, name, &Mark::clause);
               known != marks.end()) {
      mark(known->flag);
    } else {
      const bool looks_like_clause = is_name(name) && peek(1) == "(";
      unexpected(cat("grid, block, cluster, shared, aligned, disjoint, ",
                     join(marks, ", ", [](const Mark& one) { return one.clause; }),
                     ", requires or a member's path"));
      if (looks_like_clause) problem->kind = Problem::Kind::newer_format;
    }
    expect(")");
  }

  void member_rule() {
    const std::string_view start = peek();
    const auto input = pointer();
    if (!input) return;
    if (std::find(ruled_.begin(), ruled_.end(), *input) != ruled_.end())
      return fail(start, cat('\'', field_of(*input).path(), "' is given twice"));
    ruled_.push_back(*input);
    pointer_rule(*input, start);
  }

  void dimensions(std::string_view name, std::vector<Expression>& out, Integer least) {
    if (!out.empty()) return fail(name, cat(name, " is given twice"));
    expect("(");
    do {
      if (out.size() == 3) return fail(peek(), cat(name, " has at most three dimensions"));
      out.push_back(expression(least, "a dimension"));
    } while (accept(","));
  }

  void alignment() {
    expect("(");
    const std::string_view name = peek();
    const auto input = pointer();
    if (!input) return;
    if (contract_.rule(*input).alignment)
      return fail(name, cat("the alignment of '", field_of(*input).path(), "' is given twice"));
    expect(",");
    const std::string_view start = peek();
    Expression bytes = expression(1, "an alignment");
    const Integer value = bytes.nodes.back().value;
    if ((value & (value - 1)) != 0) fail(start, "an alignment is a power of two");
    contract_.rule(*input).alignment = std::move(bytes);
  }

  void disjoint() {
    expect("(");
    std::vector<std::uint32_t> inputs;
    do {
      const std::string_view start = peek();
      const auto input = pointer();
      if (!input) return;
      if (std::find(inputs.begin(), inputs.end(), *input) != inputs.end())
        return fail(start, cat('\'', field_of(*input).path(), "' is named twice"));
      inputs.push_back(*input);
    } while (accept(","));
    if (inputs.size() == 1) fail(peek(), "disjoint takes two pointers or more");
    contract_.disjoint.push_back(std::move(inputs));
  }

  void mark(bool Rule::*flag) {
    take();
    expect("(");
    do {
      const std::string_view start = peek();
      const auto input = pointer();
      if (!input) return;
      Rule& rule = contract_.rule(*input);
      rule.*flag = true;
      rule.output = rule.output || rule.zeroed;
      marked_.emplace_back(*input, start);
    } while (accept(","));
  }

  void check_marks(std::uint32_t input, std::string_view start) {
    const Rule& rule = contract_.rule(input);
    const Field field = field_of(input);
    const auto refuse = [&](std::string_view why) {
      fail(start, cat('\'', field.path(), "' ", why));
    };
    if (rule.output && (rule.read_only || field.item.element.is_const))
      refuse("is only read, so it cannot be an output");
    if (rule.output && !rule.extent) refuse("is an output, so it needs an extent or a shape");
    if (int{rule.strided} + int{rule.elementwise} + int{rule.channels_last} > 1)
      refuse("can be only one of strided, elementwise and channels_last");
    if (rule.elementwise && !rule.shape.empty())
      refuse("is elementwise, so it has an extent and no shape");
    if (rule.channels_last && (rule.shape.size() < 3 || rule.run))
      refuse("is channels_last, so it needs a shape such as [n, c, h, w]");
  }

  std::optional<std::uint32_t> pointer() {
    const std::string_view start = peek();
    auto input = path();
    if (input) input = array_of(*input);
    if (input) require_pointer(*input, start);
    return problem ? std::nullopt : input;
  }

  /// A parameter or a member of one, as a place among the inputs.
  std::optional<std::uint32_t> path() {
    const auto position = position_in(names_, peek());
    if (!position) {
      is_name(peek()) ? fail(peek(), cat('\'', peek(), "' is not a parameter; ", known_names()))
                      : unexpected("a parameter or a number");
      return std::nullopt;
    }
    take();
    if (peek() != ".") return position;
    Field field = field_of(*position);
    while (peek() == "." || (peek() == "[" && !field.lengths.empty())) {
      const bool is_index = take() == "[";
      const std::string_view step = peek();
      auto next = is_index ? member_at(field, cat(integer_text(number()), ']'), kernel_.definitions)
                           : member_named(field, take(), kernel_.definitions);
      if (is_index) expect("]");
      if (!next) fail(step, next.problem().message);
      if (problem) return std::nullopt;
      field = std::move(*next);
    }
    return input_of(field);
  }

  std::uint32_t input_of(const Field& field) {
    std::vector<Contract::MemberRule>& members = contract_.members;
    std::size_t at = 0;
    while (at < members.size() && members[at].field.path() != field.path()) ++at;
    if (at == members.size()) members.push_back({field, {field.path()}});
    return static_cast<std::uint32_t>(names_.size() + at);
  }

  /// A union's pointer may hold something else, so it is checked only where the contract asks.
  void add_unmentioned_pointers() {
    std::vector<bool> is_mentioned(names_.size());
    for (const auto& member : contract_.members) is_mentioned[member.field.param] = true;
    for (std::uint32_t i = 0; i < names_.size(); ++i) {
      if (!is_mentioned[i]) continue;
      for (const Field& leaf : leaves_of(field_of(i), kernel_.definitions)) {
        if (leaf.is_pointer() && !leaf.is_in_union) input_of(leaf);
      }
    }
  }

  std::string known_names() const {
    if (names_.empty()) return "the kernel has none";
    const bool all_are_named = std::find(names_.begin(), names_.end(), "") == names_.end();
    return all_are_named ? "the parameters are " + join(names_, ", ")
                         : "a contract begins by naming them";
  }

  Expression::Node variable() override {
    const std::string_view start = peek();
    if (!position_in(names_, start) && (is_name(start) || start == "::")) return other_term();
    const auto input = path();
    if (!input) return {};
    const Field field = field_of(*input);
    if (!field.item.is_integer() || !field.lengths.empty())
      refuse_type(*input, start, "expressions use only integer and bool parameters");
    return {Op::param, *input};
  }

  Expression::Node other_term() {
    const std::string_view start = peek();
    const std::string term = take_compilers_term(names_);
    for (std::uint32_t fact = 0; fact < launch_fact_names.size(); ++fact) {
      if (term == (fact < first_grid_fact ? launch_fact_names[fact]
                                          : contract_.grid_names.at(fact - first_grid_fact)))
        return {Op::launch_fact, fact};
    }
    for (const Constant& constant : kernel_.constants) {
      if (constant.name == term) return {.value = constant.value()};
    }
    fail(start,
         measures_type(start)
             ? cat("the compiler cannot work out ", term, " where the annotation stands")
             : cat('\'', term, "' is not a parameter or an integer constant; ", known_names()));
    return {};
  }

  const KernelInfo& kernel_;
  Names names_;
  std::vector<std::uint32_t> ruled_;  // the members that have had a clause of their own
  std::vector<std::pair<std::uint32_t, std::string_view>> marked_;  // each with its place
  Contract contract_;
};

}  // namespace

Result<Contract> parse_contract(const KernelInfo& kernel) {
  if (kernel.contract.size() > max_contract_bytes) {
    return Problem{cat("a contract has at most ", byte_size(max_contract_bytes))};
  }
  return Parser(kernel).run();
}

std::vector<std::string> compilers_terms(std::string_view contract, Names source_names) {
  ContractTokens tokens(contract.substr(0, max_contract_bytes));
  const Names names = tokens.peek() == "(" ? tokens.listed_names() : std::move(source_names);
  std::vector<std::string> terms;
  while (!tokens.peek().empty()) {
    const std::string_view token = tokens.peek();
    const bool is_param = position_in(names, token).has_value();
    const bool is_own_word =
        token == "true" || token == "false" || (tokens.peek(1) == "(" && !measures_type(token));
    if (is_param || is_own_word || tokens.previous() == "." || !(is_name(token) || token == "::")) {
      tokens.take();
      continue;
    }
    std::string term = tokens.take_compilers_term(names);
    if (std::count(launch_fact_names.begin(), launch_fact_names.begin() + first_grid_fact, term) ==
            0 &&
        std::count(terms.begin(), terms.end(), term) == 0) {
      terms.push_back(std::move(term));
    }
  }
  return terms;
}

std::vector<Integer> fixed_divisors_of_grid(const Contract& contract) {
  std::vector<Integer> divisors;
  for (const Expression& size : contract.grid) {
    if (size.reads_block()) continue;
    for (const Expression::Node& node : size.nodes) {
      if (node.op != Op::divide && node.op != Op::ceil_div && node.op != Op::shift_right) continue;
      const Expression::Node& right = size.nodes[node.b];
      const Integer value = right.op == Op::constant ? right.value : 0;
      const bool is_shift = node.op == Op::shift_right && value > 0 && value < 64;
      divisors.push_back(is_shift ? Integer{1} << value : value);
    }
  }
  return divisors;
}

}  // namespace kbuild::artifacts
