#include "scan/file_facts.hpp"

#include <llvm/ADT/StringRef.h>

#include <span>

#include "artifacts/text.hpp"
#include "scan/quirks.hpp"
#include "scan/tokens.hpp"

namespace kbuild::tool {
namespace {

using artifacts::cat;

bool is_header_name(std::string_view token) {
  return token.size() > 2 && (token[0] == '"' || token[0] == '<');
}

HeaderUse header_use(std::string_view token) {
  return {std::string(token.substr(1, token.size() - 2)), token[0] == '"'};
}

/// `#ifndef X`, then `#define X` as nothing or 1.
bool is_guard(const std::vector<TokenLine>& lines, std::size_t at) {
  if (lines[at].directive() != "ifndef" || lines[at].tokens.size() != 3 || at + 1 == lines.size())
    return false;
  const std::vector<std::string>& next = lines[at + 1].tokens;
  return at == 0 && lines.back().directive() == "endif" && lines[at + 1].directive() == "define" &&
         next.size() >= 3 && next[2] == lines[at].tokens[2] && (next.size() == 3 || next[3] == "1");
}

void read_directive(const TokenLine& line, bool guard, FileFacts& facts) {
  const std::string_view directive = line.directive();
  const auto rest = std::span(line.tokens).subspan(std::min<std::size_t>(2, line.tokens.size()));
  if (rest.empty()) return;
  if ((directive == "define" || directive == "undef") && rest[0] == "NDEBUG")
    facts.changes_ndebug = true;
  if (directive.starts_with("include")) {
    if (!is_header_name(rest[0])) {
      facts.computes_include = true;
      return;
    }
    facts.headers.push_back(header_use(rest[0]));
    facts.headers.back().next = directive == "include_next";
    return;
  }
  const bool is_test = (directive.starts_with("if") || directive.starts_with("elif")) && !guard;
  NameSet* names = is_test ? &facts.tested : nullptr;
  if (directive == "define") names = &facts.defines[rest[0]];
  for (std::size_t i = directive == "define" ? 1 : 0; i < rest.size() && names != nullptr; ++i) {
    if (is_identifier(rest[i])) names->insert(rest[i]);
    if (!rest[i].starts_with("__has_include") || i + 2 >= rest.size() || rest[i + 1] != "(")
      continue;
    if (is_header_name(rest[i + 2])) {
      facts.headers.push_back(header_use(rest[i + 2]));
      facts.headers.back().only_tested = true;
    } else {
      facts.computes_test = true;
    }
  }
}

void read_namespaces(const std::vector<std::string_view>& code, FileFacts& facts) {
  std::vector<std::string> scopes{""};
  std::string opening;
  bool in_heading = false;
  for (const std::string_view token : code) {
    if (token == "{") {
      scopes.push_back(scopes.back() + opening);
      if (!opening.empty()) facts.namespaces.insert(scopes.back().substr(2));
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

void read_kernels(const std::vector<std::string_view>& tokens, FileFacts& facts) {
  bool in_heading = false;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (in_heading && is_identifier(tokens[i]) && tokens[i + 1] == "(")
      facts.kernels.emplace(tokens[i]);
    in_heading = tokens[i] == "__global__" || (in_heading && tokens[i] != "{" && tokens[i] != ";");
  }
}

/// The lines of the prefix: it ends outside any conditional, after an include.
std::size_t prefix_lines(const std::vector<TokenLine>& lines) {
  std::size_t count = 0;
  int depth = 0;
  bool has_include = false;
  for (std::size_t i = 0; i < lines.size() && lines[i].is_directive(); ++i) {
    const std::string_view directive = lines[i].directive();
    if (directive == "pragma" || directive == "line") break;
    if (directive.starts_with("if")) ++depth;
    if (directive == "endif") --depth;
    has_include = has_include || directive == "include";
    if (has_include && depth == 0) {
      count = i + 1;
      has_include = false;
    }
  }
  return count;
}

}  // namespace

FileFacts FileFacts::of(std::string_view text) {
  FileFacts facts;
  const std::vector<TokenLine> lines = tokenize(without_mark(text));
  const std::size_t prefix = prefix_lines(lines);
  std::vector<std::string_view> all;
  std::vector<std::string_view> code;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const TokenLine& line = lines[i];
    if (line.is_directive()) read_directive(line, is_guard(lines, i), facts);
    if (i < prefix) facts.prefix_tokens += artifacts::join(line.tokens, " ") + '\n';
    if (i + 1 == prefix) {
      facts.prefix_size = line.end;
      for (HeaderUse& header : facts.headers) header.in_prefix = true;
    }
    for (const std::string& token : line.tokens) {
      if (is_identifier(token)) facts.identifiers.insert(token);
      facts.launches =
          facts.launches || (token == "<<<" && (all.empty() || all.back() != "operator"));
      all.emplace_back(token);
      if (!line.is_directive()) code.emplace_back(token);
    }
  }
  facts.quirk = find_quirk(text, all);
  read_namespaces(code, facts);
  read_kernels(all, facts);
  return facts;
}

FileFacts FileFacts::headers_of(std::string_view text) {
  FileFacts facts;
  for (std::size_t at = text.find('#'); at != std::string_view::npos; at = text.find('#', at)) {
    const std::size_t end = std::min(text.find('\n', at), text.size());
    const llvm::StringRef line = llvm::StringRef(text.substr(at + 1, end - at - 1)).ltrim();
    at = end;
    const bool includes = std::string_view(line).starts_with("include");
    // Libraries wrap __has_include in macros of nearly the same name.
    for (std::size_t word = includes ? 0
                                     : std::min(line.find("has_include"), line.find("HAS_INCLUDE"));
         word != llvm::StringRef::npos;
         word = std::min(line.find("has_include", word + 1), line.find("HAS_INCLUDE", word + 1))) {
      const llvm::StringRef rest =
          line.substr(word).drop_while(artifacts::is_word_char).ltrim("( \t");
      const std::string_view name = rest.substr(0, rest.find_first_of("\">", 1) + 1);
      if (!is_header_name(name)) continue;
      facts.headers.push_back(header_use(name));
      facts.headers.back().only_tested = !includes;
    }
  }
  return facts;
}

}  // namespace kbuild::tool
