#include "source/scan/headings.hpp"

#include <llvm/ADT/STLExtras.h>

#include "artifacts/text.hpp"
#include "source/scan/tokens.hpp"

namespace kbuild::tool {
namespace {

using Spellings = std::span<const std::string_view>;

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> words) {
  return llvm::is_contained(words, token);
}

/// The index after a token or, if it opens a bracket, after the one that closes it.
std::size_t after_group(Spellings tokens, std::size_t at) {
  int brackets = 0;
  int angles = 0;
  do {
    const std::string_view token = tokens[at++];
    if (is_one_of(token, {"(", "[", "{"})) ++brackets;
    if (is_one_of(token, {")", "]", "}"})) --brackets;
    if (brackets == 0 && token == "<") ++angles;
    if (brackets == 0 && is_one_of(token, {">", ">>", ">>>"}))
      angles -= static_cast<int>(token.size());
  } while (at < tokens.size() && (brackets > 0 || angles > 0));
  return at;
}

Heading::Param read_param(Spellings tokens) {
  Heading::Param param;
  for (std::size_t at = 0; at < tokens.size() && tokens[at] != "=";) {
    const std::string_view token = tokens[at];
    const std::string_view next = at + 1 < tokens.size() ? tokens[at + 1] : "";
    const bool is_qualified = at > 0 && tokens[at - 1] == "::";
    // The name of `(*f)(int)` is inside the parentheses.
    at = token == "(" && is_one_of(next, {"*", "&"}) && param.name.empty()
             ? at + 1
             : after_group(tokens, at);
    if (token == "*" || (token == "[" && next != "[")) {
      param.is_restrict = (token == "[" && param.is_restrict);
      ++param.stars;
    } else if (token.starts_with('.')) {
      param.is_pack = true;
    } else if (is_one_of(token, {"__restrict__", "__restrict"})) {
      param.is_restrict = true;
    } else if (is_one_of(token, {"void", "bool", "char", "short", "int", "long", "signed",
                                 "unsigned", "float", "double", "auto", "__int128"})) {
      param.type += artifacts::cat(param.type.empty() ? "" : " ", token);
      param.name.clear();
    } else if (!is_identifier(token) ||
               is_one_of(token, {"const", "volatile", "struct", "class", "union", "enum",
                                 "typename", "template", "register", "__attribute__", "alignas",
                                 "__grid_constant__", "noexcept"})) {
      continue;
    } else {
      (param.type.empty() || is_qualified || next == "::" ? param.type : param.name) = token;
    }
  }
  return param;
}

std::vector<Heading::Param> read_list(Spellings tokens) {
  std::vector<Heading::Param> params;
  if (tokens.size() == 1 && tokens[0] == "void") return params;
  for (std::size_t begin = 0, end = 0; begin < tokens.size(); begin = ++end) {
    while (end < tokens.size() && tokens[end] != ",") end = after_group(tokens, end);
    params.push_back(read_param(tokens.subspan(begin, end - begin)));
  }
  return params;
}

}  // namespace

Heading Heading::of(Spellings before, Spellings params) {
  Heading heading{read_list(params)};
  const auto keyword = static_cast<std::size_t>(llvm::find(before, "template") - before.begin());
  heading.is_template = keyword + 2 < before.size();
  if (!heading.is_template || before[keyword + 1] != "<") return heading;
  const std::size_t end = after_group(before, keyword + 1);
  heading.template_params = read_list(before.subspan(keyword + 2, end - keyword - 3));
  // In `class T` the only name is the parameter's own.
  for (Param& param : heading.template_params) {
    if (param.name.empty()) param.name = param.type;
  }
  return heading;
}

Headings find_headings(Spellings code) {
  Headings headings;
  std::size_t start = 0;
  bool is_kernel = false;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (is_one_of(code[at], {";", "{", "}"})) start = at + 1;
    is_kernel = code[at] == "__global__" || (is_kernel && start <= at);
    if (!is_kernel || code[at] != "(") continue;
    const std::size_t end = after_group(code, at);
    if (end < at + 2) break;
    Heading heading =
        Heading::of(code.subspan(start, at - start), code.subspan(at + 1, end - at - 2));
    heading.is_definition = end < code.size() && code[end] != ";";
    headings.emplace(code[at - 1], std::move(heading));
    at = end - 1;
  }
  return headings;
}

}  // namespace kbuild::tool
