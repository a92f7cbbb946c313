#include "package/family/axes.hpp"

#include <llvm/ADT/STLExtras.h>

#include "artifacts/contract_tokens.hpp"

namespace kbuild::tool {
namespace {

using artifacts::ContractTokens;

// Before `where` has thinned them.
constexpr std::size_t most_combinations = 16384;

/// Takes the tokens up to a ')', or one of `ends`, that is outside all brackets.
std::string take_item(ContractTokens& tokens, std::string_view ends) {
  const char* const begin = tokens.peek().data();
  const char* end = begin;
  int depth = 0;
  int angles = 0;
  for (; !tokens.peek().empty(); end = tokens.take().end()) {
    const std::string_view token = tokens.peek();
    if (depth == 0 && (token == ")" || (angles <= 0 && ends.find(token) != std::string::npos)))
      break;
    if (token == "(" || token == "{") ++depth;
    if (token == ")" || token == "}") --depth;
    if (depth == 0 && token == "<") ++angles;
    if (depth == 0 && (token == ">" || token == ">>")) angles -= static_cast<int>(token.size());
  }
  if (begin == end) tokens.unexpected("a value");
  return {begin, end};
}

void take_axis(ContractTokens& tokens, bool is_tuned, std::vector<Axis>& axes) {
  if (!artifacts::is_name(tokens.peek())) return tokens.unexpected("the name of an axis");
  const std::string_view name = tokens.take();
  if (llvm::any_of(axes, [&](const Axis& other) { return other.name == name; }))
    return tokens.fail(name, cat("there are two axes named ", name));
  Axis& axis = axes.emplace_back(Axis{std::string(name), {}, is_tuned});
  tokens.expect(":");
  do {
    axis.values.push_back(take_item(tokens, ",;"));
    std::ranges::replace(axis.values.back(), '\n', ' ');
  } while (tokens.accept(","));
}

}  // namespace

Expected<Axes> Axes::parse(std::string_view text, std::string_view* rest) {
  Axes axes;
  ContractTokens tokens(text);
  while (llvm::is_contained(std::array{"select", "tune", "where"}, tokens.peek())) {
    const std::string_view clause = tokens.take();
    tokens.expect("(");
    if (clause == "where") {
      axes.condition += cat(axes.condition.empty() ? "(" : " && (", take_item(tokens, ";"), ')');
    } else {
      do {
        take_axis(tokens, clause == "tune", axes.all);
      } while (tokens.accept(";"));
    }
    tokens.expect(")");
  }
  if (axes.all.empty() || (rest == nullptr && !tokens.peek().empty()))
    tokens.unexpected("select(NAME: values), tune(NAME: values) or where(condition)");
  if (tokens.problem) return failure(tokens.problem->message);
  if (rest != nullptr) *rest = {tokens.peek().data(), text.end()};
  std::size_t count = 1;
  for (const Axis& axis : axes.all) {
    count *= axis.values.size();
    if (count > most_combinations)
      return failure("the axes have over ", most_combinations, " combinations; list fewer values");
  }
  return axes;
}

std::vector<std::vector<std::size_t>> Axes::combinations() const {
  std::vector<std::vector<std::size_t>> made(1);
  for (const Axis& axis : all) {
    for (const std::vector<std::size_t>& start : std::exchange(made, {})) {
      for (std::size_t i = 0; i < axis.values.size(); ++i) made.emplace_back(start).push_back(i);
    }
  }
  return made;
}

std::string Axes::substituted(std::string_view text, const std::vector<std::string>& values) const {
  std::string out;
  const char* copied = text.data();
  for (ContractTokens tokens(text); !tokens.peek().empty(); tokens.take()) {
    const std::string_view token = tokens.peek();
    const auto axis = llvm::find_if(all, [&](const Axis& one) { return one.name == token; });
    if (axis == all.end() || tokens.previous() == "." || tokens.previous() == "::") continue;
    out.append(copied, token.data()).append(values[static_cast<std::size_t>(axis - all.begin())]);
    copied = token.end();
  }
  std::ranges::replace(out.append(copied, text.end()), '\n', ' ');
  return out;
}

std::string kernel_identifier(llvm::StringRef expression) {
  std::string last;
  int depth = 0;
  while (!expression.empty()) {
    const llvm::StringRef word = expression.take_while(artifacts::is_word_char);
    if (depth == 0 && !word.empty()) last = word.str();
    if (expression[0] == '<') ++depth;
    if (expression[0] == '>') --depth;
    expression = expression.drop_front(std::max<std::size_t>(word.size(), 1));
  }
  return last;
}

std::string quoted_literal(llvm::StringRef text) {
  std::string out;
  (llvm::raw_string_ostream(out) << '"').write_escaped(text) << '"';
  return out;
}

}  // namespace kbuild::tool
