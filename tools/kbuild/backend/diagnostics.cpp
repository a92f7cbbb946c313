#include "backend/diagnostics.hpp"

#include <llvm/Support/Regex.h>

#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

bool is_noise(StringRef line) {
  static const llvm::Regex noise(
      "^ ?(and )?[0-9]+ (catastrophic )?errors?.* detected in the compilation|^[Cc]ompilation "
      "terminated|"
      "^Remark: The warnings can be suppressed|^(In file included| +) from |^[0-9]+ errors? "
      "generated|"
      "^cc1plus: all warnings being treated");
  return line.trim().empty() || noise.match(line);
}

Diagnostic parse_heading(StringRef line) {
  static const llvm::Regex front_end(
      "^(.+)\\(([0-9]+)\\): ((catastrophic )?([Ee]rror|[Ww]arning|remark|note).*)$");
  static const llvm::Regex preprocessor(
      "^(.+):([0-9]+):([0-9]+): ((fatal )?(error|warning|note).*)$");
  llvm::SmallVector<StringRef> parts;
  Diagnostic diagnostic;
  if (preprocessor.match(line, &parts)) {
    parts[3].getAsInteger(10, diagnostic.column);
    diagnostic.message = parts[4].drop_front(parts[5].size()).str();
  } else if (front_end.match(line, &parts)) {
    diagnostic.message = parts[3].drop_front(parts[4].size()).str();
  } else {
    return {.message = line.str()};
  }
  diagnostic.path = parts[1].str();
  parts[2].getAsInteger(10, diagnostic.line);
  return diagnostic;
}

void add_detail(Diagnostic& diagnostic, StringRef line) {
  static const llvm::Regex preprocessor_quote("^ *[0-9]* \\|");
  if (preprocessor_quote.match(line)) return;
  if (line.trim() != "^") return diagnostic.notes.push_back(line.str());
  // The line before a caret is the quotation, which is indented by two.
  if (!diagnostic.quoted.empty() || diagnostic.notes.empty()) return;
  diagnostic.quoted = StringRef(diagnostic.notes.back()).substr(2).str();
  diagnostic.column = static_cast<unsigned>(std::max<std::size_t>(line.find('^'), 1) - 1);
  diagnostic.notes.pop_back();
}

StringRef line_of(StringRef text, unsigned number) {
  for (; number > 1 && !text.empty(); --number) text = text.split('\n').second;
  return text.split('\n').first.rtrim();
}

/// nvcc quotes the line after preprocessing, so the word at its caret is looked for in the real
/// one.
unsigned real_column(const Diagnostic& diagnostic, StringRef real_line) {
  const StringRef quoted = StringRef(diagnostic.quoted).rtrim();
  if (quoted.empty() || quoted == real_line || diagnostic.column == 0) return diagnostic.column;
  const StringRef rest = quoted.substr(diagnostic.column - 1);
  for (const StringRef wanted : {rest, rest.take_while(artifacts::is_word_char)}) {
    if (!wanted.empty() && real_line.count(wanted) == 1)
      return static_cast<unsigned>(real_line.find(wanted) + 1);
  }
  return 0;
}

std::string shown_path(const std::string& real, const std::string& base) {
  const std::string_view relative = below(base, real);
  return relative.empty() ? real : std::string(relative);
}

/// Messages name other places too: "at line 5 of src/a.cu".
std::string with_real_paths(std::string text, const View& view, const std::string& base) {
  for (const View::Link& link : view.links) {
    const std::string real = link.folder == base ? "" : shown_path(link.folder, base) + '/';
    for (const char* lead : {" of ", " of \"", " at "}) {
      const std::string name = cat(lead, link.name, '/');
      for (std::size_t at = text.find(name); at != std::string::npos;
           at = text.find(name, at + 1)) {
        text.replace(at, name.size(), lead + real);
      }
    }
  }
  return text;
}

}  // namespace

std::vector<Diagnostic> parse_diagnostics(std::string_view log) {
  std::vector<Diagnostic> diagnostics;
  for (const std::string_view line : artifacts::split(log, "\r\n")) {
    if (is_noise(line)) continue;
    if (line.starts_with(' ') && !diagnostics.empty()) {
      add_detail(diagnostics.back(), line);
    } else {
      diagnostics.push_back(parse_heading(line));
    }
  }
  // The front end indents its notes by ten.
  for (Diagnostic& diagnostic : diagnostics) {
    for (std::string& note : diagnostic.notes)
      note.erase(0, note.starts_with("          ") ? 8 : 0);
  }
  return diagnostics;
}

std::string render(const Diagnostic& diagnostic, const View& view, Snapshot& snapshot,
                   const std::string& base) {
  std::string text = with_real_paths(diagnostic.message, view, base);
  if (!diagnostic.path.empty()) {
    const std::string real = view.real(diagnostic.path);
    const StringRef line = real == diagnostic.path && !real.starts_with('/')
                               ? StringRef()
                               : line_of(without_mark(snapshot.get(real).text), diagnostic.line);
    const unsigned column = real_column(diagnostic, line);
    text = cat(shown_path(real, base), ':', diagnostic.line, column != 0 ? cat(':', column) : "",
               ": ", text);
    if (!line.empty()) text += cat("\n  ", std::string_view(line));
  }
  for (const std::string& note : diagnostic.notes) text += '\n' + with_real_paths(note, view, base);
  return text;
}

}  // namespace kbuild::tool
