#include "scan/file_facts.hpp"

#include <llvm/ADT/StringRef.h>

#include <span>

#include "artifacts/text.hpp"
#include "scan/tokens.hpp"

namespace kbuild::tool {
namespace {

bool is_header_name(std::string_view token) {
  return token.size() > 2 && (token[0] == '"' || token[0] == '<');
}

HeaderUse header_use(std::string_view token) {
  return {std::string(token.substr(1, token.size() - 2)), token[0] == '"'};
}

void read_directive(const TokenLine& line, FileFacts& facts) {
  const std::string_view directive = line.directive();
  const auto rest = std::span(line.tokens).subspan(std::min<std::size_t>(2, line.tokens.size()));
  if (rest.empty()) return;
  if (directive.starts_with("include") || directive == "import") {
    if (!is_header_name(rest[0])) {
      facts.computes_include = true;
      return;
    }
    HeaderUse& header = facts.headers.emplace_back(header_use(rest[0]));
    header.next = directive != "include";
    header.begin = line.begin;
    header.end = line.end;
    return;
  }
  for (std::size_t i = 0; i + 2 < rest.size(); ++i) {
    if (!rest[i].starts_with("__has_include") || rest[i + 1] != "(") continue;
    if (is_header_name(rest[i + 2])) {
      facts.headers.emplace_back(header_use(rest[i + 2])).only_tested = true;
    } else {
      facts.computes_test = true;
    }
  }
}

}  // namespace

bool tells_time(std::string_view text) {
  for (std::size_t at = text.find("__"); at != std::string_view::npos;
       at = text.find("__", at + 1)) {
    for (const std::string_view macro : {"__DATE__", "__TIME__", "__TIMESTAMP__"}) {
      if (text.substr(at).starts_with(macro)) return true;
    }
  }
  return false;
}

FileFacts FileFacts::of(std::string_view text) {
  FileFacts facts{.tells_time = tool::tells_time(text)};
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
      continue;
    }
    const bool includes = directive == "include" && facts.headers.size() > headers_before;
    is_leading = is_leading && (includes || directive == "define" || directive == "undef");
    if (is_leading)
      facts.leading.push_back(
          {line.begin, line.end, includes ? std::optional(headers_before) : std::nullopt});
  }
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
                                       const Mounts& mounts, InputRecorder& inputs) {
  if (header.quoted) {
    if (const Snapshot::File* file = inputs.look_up(parent_of(includer), header.name))
      return FoundHeader{in_folder(parent_of(includer), header.name), file, true};
  }
  for (const std::string& folder : mounts.search_dirs()) {
    if (const Snapshot::File* file = inputs.look_up(folder, header.name))
      return FoundHeader{in_folder(folder, header.name), file};
  }
  return std::nullopt;
}

}  // namespace kbuild::tool
