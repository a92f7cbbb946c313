#include "source/scan/tokens.hpp"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

#include "artifacts/text.hpp"

namespace kbuild::tool {
namespace {

using artifacts::is_digit;

bool continues_word(char c) { return artifacts::is_word_char(c) || c == '$' || (c & 0x80) != 0; }

class Lexer {
 public:
  Lexer(std::string_view text, bool keeps_code)
      : text_(text), keeps_code_(keeps_code), at_(text.size() - without_mark(text).size()) {}

  std::vector<TokenLine> run() {
    for (skip_splices(); at_ < text_.size();) {
      const char c = peek();
      if (c == '\n' || c == '\r') {
        ++at_;
        if (c == '\r' && at_ < text_.size() && text_[at_] == '\n') ++at_;
        end_line();
        skip_splices();
      } else if (c == ' ' || c == '\t' || c == '\f' || c == '\v') {
        take();
      } else if (!comment()) {
        if (line_.tokens.empty()) line_.begin = at_;
        if (keeps_code_ || line_.tokens.empty() || line_.is_directive()) {
          line_.tokens.push_back(token());
        } else {
          pass_code();
        }
      }
    }
    end_line();
    return std::move(lines_);
  }

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\n'; }
  bool at_line_end() const { return peek() == '\n' || peek() == '\r'; }
  char take() {
    const char c = peek();
    at_ = std::min(at_ + 1, text_.size());
    skip_splices();
    return c;
  }
  bool accept(std::string_view wanted) {
    const std::size_t start = at_;
    if (std::all_of(wanted.begin(), wanted.end(), [&](char c) { return take() == c; })) return true;
    at_ = start;
    return false;
  }

  void skip_splices() {
    while (peek() == '\\') {
      const std::size_t end = text_.find_first_not_of(" \t\r", at_ + 1);
      if (end == std::string_view::npos || text_[end] != '\n') return;
      at_ = end + 1;
    }
  }

  void end_line() {
    line_.end = at_;
    const bool is_wanted =
        !line_.tokens.empty() &&
        (keeps_code_ || line_.is_directive() || lines_.empty() || lines_.back().is_directive());
    if (is_wanted) lines_.push_back(std::move(line_));
    line_.tokens.clear();
  }

  /// Only a literal, a comment or a splice can hide where the line ends.
  void pass_code() {
    constexpr auto matters = [](char c) {
      return c == '\n' || c == '\r' || c == '"' || c == '\'' || c == '/' || c == '\\';
    };
    std::size_t end = at_;
    while (end < text_.size() && !matters(text_[end])) ++end;
    if (end == text_.size() || text_[end] == '\n' || text_[end] == '\r') {
      at_ = end;
    } else {
      token();
    }
  }

  bool comment() {
    if (accept("//")) {
      while (!at_line_end()) take();
    } else if (accept("/*")) {
      while (at_ < text_.size() && !accept("*/")) take();
    } else {
      return false;
    }
    return true;
  }

  bool expects_header() const {
    const std::vector<std::string>& before = line_.tokens;
    if (before.size() < 2 || !line_.is_directive()) return false;
    if (before.size() == 2) return before[1].starts_with("include");
    return before.back() == "(" &&
           llvm::StringRef(before[before.size() - 2]).contains_insensitive("has_include");
  }

  std::string delimited(char close, bool has_escapes) {
    std::string text(1, take());
    while (!at_line_end()) {
      text += take();
      if (text.back() == close) break;
      if (has_escapes && text.back() == '\\' && !at_line_end()) text += take();
    }
    return text;
  }

  std::string raw_string() {
    const std::size_t open = std::min(text_.find('(', at_), text_.size());
    const std::string close = artifacts::cat(')', text_.substr(at_ + 1, open - at_ - 1), '"');
    const std::size_t end = text_.find(close, open);
    at_ = end == std::string_view::npos ? text_.size() : end + close.size();
    return "\"\"";
  }

  std::string token() {
    const char first = peek();
    if ((first == '<' || first == '"') && expects_header())
      return delimited(first == '<' ? '>' : '"', false);
    if (first == '"' || first == '\'') return delimited(first, true);
    if (accept("<<<")) return "<<<";
    if (accept("::")) return "::";
    if (accept("##")) return "##";
    if (accept("%:")) return "#";
    std::string text(1, take());
    if (!continues_word(first)) return text;
    // A number may hold a digit separator, which starts no character literal.
    while (continues_word(peek()) || (is_digit(first) && (peek() == '.' || peek() == '\'')))
      text += take();
    const bool is_raw =
        text == "R" || text == "LR" || text == "uR" || text == "UR" || text == "u8R";
    return is_raw && peek() == '"' ? raw_string() : text;
  }

  std::string_view text_;
  bool keeps_code_;
  std::size_t at_;
  TokenLine line_;
  std::vector<TokenLine> lines_;
};

}  // namespace

std::vector<TokenLine> tokenize(std::string_view text) { return Lexer(text, true).run(); }

std::vector<TokenLine> tokenize_directives(std::string_view text) {
  return Lexer(text, false).run();
}

bool is_identifier(std::string_view token) {
  return !token.empty() && continues_word(token[0]) && !is_digit(token[0]);
}

}  // namespace kbuild::tool
