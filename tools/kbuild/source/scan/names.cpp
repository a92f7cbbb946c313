#include "source/scan/names.hpp"

#include <algorithm>
#include <iterator>

#include "artifacts/text.hpp"
#include "source/scan/tokens.hpp"

namespace kbuild::tool {
namespace {

using artifacts::cat;

void read_namespaces(const std::vector<std::string_view>& code, FileNames& names) {
  std::vector<std::string> scopes{""};
  std::string opening;
  bool in_heading = false;
  for (const std::string_view token : code) {
    if (token == "{") {
      scopes.push_back(scopes.back() + opening);
      if (!opening.empty()) names.namespaces.insert(scopes.back().substr(2));
    } else if (token == "}" && scopes.size() > 1) {
      scopes.pop_back();
    }
    if (in_heading && is_identifier(token)) {
      if (token != "inline") opening += cat("::", token);
    } else if (token != "::") {
      in_heading = token == "namespace";
      opening.clear();
    }
  }
}

struct Kernels {
  NameSet all;
  NameSet possible_templates;  ///< any unknown word before `__global__` may be a macro for one
};

Kernels read_kernels(const std::vector<std::string_view>& tokens) {
  static const NameSet specifiers{"static", "inline", "extern", "\"C\"", "void", "__global__"};
  Kernels kernels;
  bool in_heading = false;
  bool may_be_template = false;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    const std::string_view token = tokens[i];
    if (in_heading && is_identifier(token) && tokens[i + 1] == "(") {
      kernels.all.emplace(token);
      if (may_be_template) kernels.possible_templates.emplace(token);
    }
    const bool is_boundary = token == "{" || token == ";";
    if (is_boundary || token == "}") {
      may_be_template = false;
    } else if (!in_heading && !specifiers.contains(token)) {
      may_be_template = true;
    }
    in_heading = token == "__global__" || (in_heading && !is_boundary);
  }
  return kernels;
}

}  // namespace

FileNames FileNames::of(std::string_view text) {
  FileNames names;
  const std::vector<TokenLine> lines = tokenize(text);
  std::vector<std::string_view> all;
  std::vector<std::string_view> code;
  for (const TokenLine& line : lines) {
    if (line.directive() == "undef") names.undefined.insert(line.tokens.back());
    for (const std::string& token : line.tokens) {
      if (is_identifier(token)) names.identifiers.insert(token);
      all.emplace_back(token);
      if (!line.is_directive()) code.emplace_back(token);
    }
  }
  read_namespaces(code, names);
  names.kernels = read_kernels(all).all;
  const Kernels in_code = read_kernels(code);
  std::ranges::set_difference(in_code.all, in_code.possible_templates,
                              std::inserter(names.plain, names.plain.end()));
  names.headings = find_headings(code);
  return names;
}

}  // namespace kbuild::tool
