#include "source/scan/file_facts.hpp"

#include <llvm/ADT/StringRef.h>

#include <array>
#include <span>

#include "artifacts/text.hpp"
#include "source/scan/tokens.hpp"

namespace kbuild::tool {
namespace {

bool is_header_name(std::string_view token) {
  return token.size() > 2 && (token[0] == '"' || token[0] == '<');
}

HeaderUse header_use(std::string_view token) {
  return {std::string(token.substr(1, token.size() - 2)), token[0] == '"'};
}

/// `__has_include`, or one of the macros of nearly that name in which libraries wrap it.
bool is_header_test(llvm::StringRef token) {
  return is_identifier(token) && token.contains_insensitive("has_include");
}

/// `#define HAS_INCLUDE(name) __has_include(name)`, whose own uses are read as tests.
bool defines_wrapper(const TokenLine& line) {
  const std::vector<std::string>& tokens = line.tokens;
  if (line.directive() != "define" || tokens.size() < 7 || !is_header_test(tokens[2]) ||
      tokens[3] != "(" || tokens[5] != ")") {
    return false;
  }
  const std::string body = artifacts::join(std::span(tokens).subspan(6), " ");
  return tokens.size() == 7
             ? !is_identifier(body)
             : is_header_test(tokens[6]) && body == cat(tokens[6], " ( ", tokens[4], " )");
}

void read_tests(const TokenLine& line, FileFacts& facts) {
  const std::vector<std::string>& tokens = line.tokens;
  const std::string_view directive = line.directive();
  const bool defines = directive == "define";
  if ((!defines && directive != "if" && directive != "elif") || defines_wrapper(line)) return;
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    const std::string& token = tokens[i];
    const bool is_piece =
        token.size() >= 5 && llvm::StringRef("__has_include_next").contains(token);
    const bool is_only_named =
        tokens[i - 1] == "defined" || (tokens[i - 1] == "(" && tokens[i - 2] == "defined");
    if (is_only_named || (!is_header_test(token) && !is_piece && token != "__has_embed")) continue;
    const bool has_name =
        i + 2 < tokens.size() && tokens[i + 1] == "(" && is_header_name(tokens[i + 2]);
    // In a macro, "name" is looked for beside the file that uses it, and <name> may be a parameter.
    const bool is_open_ended = defines && has_name && (tokens[i + 2][0] == '"' || tokens[3] == "(");
    if (has_name && is_header_test(token) && !is_open_ended) {
      facts.headers.emplace_back(header_use(tokens[i + 2])).only_tested = true;
      if (defines || !token.starts_with("__has_include")) facts.tests_through_macro = true;
    } else if (!defines || i > 2) {
      facts.hides_lookup = true;
    }
  }
}

void read_directive(const TokenLine& line, FileFacts& facts) {
  const std::string_view directive = line.directive();
  if (line.tokens.size() < 3) return;
  facts.hides_lookup = facts.hides_lookup || directive == "embed" || directive == "import";
  if (!directive.starts_with("include") && directive != "import") return read_tests(line, facts);
  if (!is_header_name(line.tokens[2])) {
    facts.computes_include = true;
    return;
  }
  HeaderUse& header = facts.headers.emplace_back(header_use(line.tokens[2]));
  header.next = directive != "include";
  header.begin = line.begin;
  header.end = line.end;
}

bool is_conditional(std::string_view directive) {
  return directive.starts_with("if") || directive.starts_with("el") || directive == "endif";
}

constexpr std::array time_macros{"__DATE__", "__TIME__", "__TIMESTAMP__"};
constexpr std::array main_file_macros{"__INCLUDE_LEVEL__", "__BASE_FILE__"};

bool mentions_any(llvm::StringRef text, std::span<const char* const> names) {
  return llvm::any_of(names, [&](const char* name) { return text.contains(name); });
}

}  // namespace

bool FactsCache::may_hide_any(const Snapshot::File& file) {
  static constexpr std::array tests{"has_include", "HAS_INCLUDE", "__has_embed"};
  return hiding_.get(cat(reinterpret_cast<std::uintptr_t>(&file)), [&] {
    return mentions_any(file.text, tests) || mentions_any(file.text, time_macros) ||
           mentions_any(file.text, main_file_macros);
  });
}

bool may_be_once(std::string_view text) {
  for (std::size_t at = llvm::StringRef(text).find("once"); at != llvm::StringRef::npos;
       at = llvm::StringRef(text).find("once", at + 1)) {
    // It may stand in `#pragma once`, `_Pragma("once")` or `PRAGMA(once)`.
    const llvm::StringRef before = llvm::StringRef(text).take_front(at).rtrim(" \t\r\n\\");
    if (ends_with(before, "pragma") || ends_with(before, "\"") || ends_with(before, "(") ||
        ends_with(before, "*/"))
      return true;
  }
  return false;
}

FileFacts FileFacts::of_definitions(const std::vector<std::string>& flags) {
  return of(join(flags, "\n", [](llvm::StringRef flag) {
    const auto [name, value] = flag.drop_front(2).split('=');
    return cat("#define ", name.str(), ' ', value.str());
  }));
}

FileFacts FileFacts::of(std::string_view text) {
  FileFacts facts{.tells_time = mentions_any(text, time_macros),
                  .asks_for_main_file = mentions_any(text, main_file_macros)};
  bool is_leading = true;
  int depth = 0;
  for (const TokenLine& line : tokenize_directives(text)) {
    const std::string_view directive = line.directive();
    const std::size_t headers_before = facts.headers.size();
    if (line.is_directive()) read_directive(line, facts);
    if (directive.starts_with("if")) ++depth;
    if (directive == "endif") --depth;
    if (directive == "pragma" && line.tokens.size() == 3 && line.tokens[2] == "once") {
      facts.is_once = facts.is_once || depth == 0;
      is_leading = is_leading && depth == 0;
      continue;
    }
    const bool includes = directive == "include" && facts.headers.size() > headers_before;
    // A test for a header depends on the file that it stands in.
    const bool branches = is_conditional(directive) && facts.headers.size() == headers_before &&
                          !facts.hides_lookup && depth >= 0;
    is_leading =
        is_leading && (includes || branches || directive == "define" || directive == "undef");
    if (is_leading)
      facts.leading.push_back({line.begin, line.end,
                               includes ? std::optional(headers_before) : std::nullopt, depth > 0});
  }
  while (!facts.leading.empty() && facts.leading.back().is_conditional) facts.leading.pop_back();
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

const FileFacts& FactsCache::get(const Snapshot::File& file, bool is_users) {
  return facts_.get(cat(reinterpret_cast<std::uintptr_t>(&file), is_users ? "u" : ""), [&] {
    return is_users ? FileFacts::of(file.text) : FileFacts::headers_of(file.text);
  });
}

std::optional<FoundHeader> find_header(const HeaderUse& header, const std::string& includer,
                                       const View& view, InputRecorder& inputs) {
  if (header.quoted) {
    if (const Snapshot::File* file = inputs.look_up(parent_of(includer), header.name))
      return FoundHeader{in_folder(parent_of(includer), header.name), file, true};
  }
  for (const std::string& folder : view.search_dirs) {
    if (const Snapshot::File* file = inputs.look_up(folder, header.name))
      return FoundHeader{in_folder(folder, header.name), file};
  }
  return std::nullopt;
}

}  // namespace kbuild::tool
