#include "scan/names.hpp"

#include "artifacts/text.hpp"
#include "scan/tokens.hpp"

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

void read_kernels(const std::vector<std::string_view>& tokens, FileNames& names) {
  bool in_heading = false;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (in_heading && is_identifier(tokens[i]) && tokens[i + 1] == "(")
      names.kernels.emplace(tokens[i]);
    in_heading = tokens[i] == "__global__" || (in_heading && tokens[i] != "{" && tokens[i] != ";");
  }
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
  read_kernels(all, names);
  names.headings = find_headings(code);
  return names;
}

}  // namespace kbuild::tool
