#include "source/slice/lexer.hpp"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <array>

namespace kbuild::tool::slice {
namespace {

using artifacts::is_digit;
using llvm::StringRef;
constexpr std::size_t npos = std::string_view::npos;

// Preprocessors spell letters beyond ASCII as UTF-8, or as `\U000000e9`.
constexpr auto word_chars = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 256; ++c)
    table[c] = c >= 128 || c == '$' || c == '\\' || artifacts::is_word_char(static_cast<char>(c));
  return table;
}();

constexpr bool continues_word(char c) { return word_chars[static_cast<unsigned char>(c)]; }

bool has_user_suffix(StringRef number) {
  const bool is_hex = number.size() > 1 && llvm::toLower(number[1]) == 'x';
  return number.find_first_not_of(is_hex ? "0123456789abcdefABCDEF'.+-xXpPuUlLzZ"
                                         : "0123456789'.+-eEbBfFuUlLzZ") != npos;
}

}  // namespace

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {
    out_.text = text;
    out_.markers.push_back({0, 0, 1, "", false, ""});
    out_.list_.reserve(text.size() / 4);
    std::size_t lines = 0;
    for (std::size_t at = 0; at <= text.size(); at += Tokens::stretch_bytes) {
      out_.lines_before_.push_back(static_cast<std::uint32_t>(lines));
      lines += StringRef(text).substr(at, Tokens::stretch_bytes).count('\n');
    }
  }

  Expected<Tokens> run() {
    bool starts_line = true;
    while (at_ < text_.size() && fault_ == nullptr) {
      const char c = text_[at_];
      if (static_cast<unsigned char>(c) <= ' ') {
        starts_line = starts_line || c == '\n';
        ++at_;
      } else if (c == '#' && starts_line) {
        directive();
      } else {
        starts_line = false;
        token(c);
      }
    }
    if (fault_ == nullptr && !open_.empty()) fault_ = "a bracket is never closed";
    if (fault_ != nullptr) {
      const Place place = out_.place_of(static_cast<std::uint32_t>(std::min(at_, text_.size())));
      return failure(fault_, " near line ", place.line, " of ", place.path);
    }
    out_.list_.push_back({static_cast<std::uint32_t>(text_.size()), word::none, 0});
    return std::move(out_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\n';
  }
  Index count() const { return static_cast<Index>(out_.list_.size()); }

  void directive() {
    const std::size_t start = at_;
    at_ = std::min(text_.find('\n', at_), text_.size());
    const StringRef line = text_.substr(start, at_ - start);
    StringRef rest = line.drop_front().ltrim();
    rest.consume_front("line ");
    std::uint32_t number = 0;
    if (rest.consumeInteger(10, number))
      return out_.pragmas.push_back({count(), static_cast<std::uint32_t>(start), line.rtrim()});
    Marker marker = out_.markers.back();
    if (const std::size_t open = rest.find('"'), close = rest.rfind('"'); open != close) {
      marker.file = rest.slice(open + 1, close);
      const StringRef flags = rest.substr(close);
      marker.is_system = flags.contains('3');
      if (flags.contains('1')) headers_.push_back(marker.file);
      if (flags.contains('2') && !headers_.empty()) headers_.pop_back();
      marker.found_at = headers_.empty() ? std::string_view() : headers_.back();
    }
    marker.next = count();
    marker.offset = static_cast<std::uint32_t>(at_ + 1);
    marker.line = number;
    out_.markers.push_back(marker);
  }

  void token(char first) {
    const std::size_t start = at_;
    Word spelling = word::none;
    if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
      spelling = number();
    } else if (continues_word(first)) {
      spelling = identifier();
    } else if (first == '"' || first == '\'') {
      spelling = quoted();
    } else {
      spelling = punctuator(first);
    }
    out_.list_.push_back(
        {static_cast<std::uint32_t>(start), spelling, static_cast<std::uint32_t>(at_ - start)});
  }

  Word number() {
    const std::size_t start = at_++;
    const auto is_exponent_sign = [&] {
      return (peek() == '+' || peek() == '-') && StringRef("eEpP").contains(text_[at_ - 1]);
    };
    while (continues_word(peek()) || peek() == '.' || is_exponent_sign() ||
           (peek() == '\'' && continues_word(peek(1)))) {
      ++at_;
    }
    return has_user_suffix(text_.substr(start, at_ - start)) ? word::user_literal : word::literal;
  }

  Word identifier() {
    const std::size_t start = at_;
    while (at_ < text_.size() && continues_word(text_[at_])) ++at_;
    StringRef name = text_.substr(start, at_ - start);
    if (peek() == '"' || peek() == '\'') {
      StringRef encoding = name;
      const bool is_raw = peek() == '"' && encoding.consume_back("R");
      if (llvm::is_contained(std::array{"", "L", "u", "U", "u8"}, encoding))
        return is_raw ? raw_string() : quoted();
    }
    return out_.dictionary.add(name);
  }

  Word quoted() {
    const char quote = text_[at_++];
    while (peek() != quote && peek() != '\n') at_ += peek() == '\\' ? 2 : 1;
    if (peek() != quote) fault_ = "a literal is never closed";
    ++at_;
    return suffix();
  }

  Word raw_string() {
    const std::size_t open = std::min(text_.find('(', at_), text_.size());
    const std::string close = cat(')', text_.substr(at_ + 1, open - at_ - 1), '"');
    const std::size_t end = text_.find(close, open);
    if (end == npos) fault_ = "a literal is never closed";
    at_ = end == npos ? at_ : end + close.size();
    return suffix();
  }

  Word suffix() {
    if (!continues_word(peek())) return word::literal;
    while (continues_word(peek())) ++at_;
    return word::user_literal;
  }

  Word taking(std::size_t size, Word spelling) {
    at_ += size;
    return spelling;
  }

  void close(char opener) {
    if (open_.empty() || out_.list_[open_.back()].word != static_cast<Word>(opener)) {
      fault_ = "a bracket closes nothing";
      return;
    }
    out_.list_[open_.back()].extent = count();
    open_.pop_back();
  }

  /// `>>` stays two tokens, as it may end two lists of template arguments.
  Word punctuator(char first) {
    const char second = peek(1);
    switch (first) {
      case '(':
      case '[':
      case '{': open_.push_back(count()); break;
      case ')': close('('); break;
      case ']': close('['); break;
      case '}': close('{'); break;
      case ':': return second == ':' ? taking(2, word::scope) : taking(1, ':');
      case '-':
        if (second == '-') return taking(2, '-');
        return second == '>' ? taking(2, word::arrow) : taking(1, '-');
      case '.': return second == '.' && peek(2) == '.' ? taking(3, word::ellipsis) : taking(1, '.');
      case '/':
        if (second == '/' || second == '*') fault_ = "the preprocessor has kept a comment";
        break;
      case '<':
        if (second == '%' || (second == ':' && peek(2) != ':')) fault_ = "there is a digraph";
        if (second == '<' && peek(2) == '<') return taking(3, word::launch);
        if (second == '=' && peek(2) == '>') return taking(3, word::spaceship);
        if (second == '<') return taking(peek(2) == '=' ? 3 : 2, word::comparison);
        [[fallthrough]];
      case '>':
      case '=':
      case '!':
        if (second == '=') return taking(2, word::comparison);
        break;
      default: break;
    }
    return taking(1, static_cast<Word>(first));
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<Index> open_;
  std::vector<std::string_view> headers_;  // that are being read, the innermost last
  const char* fault_ = nullptr;
  Tokens out_;
};

Expected<Tokens> Tokens::of(std::string_view text) {
  if (text.size() > max_bytes) return failure("it is over ", artifacts::byte_size(max_bytes));
  return Lexer(text).run();
}

const Marker& Tokens::marker_at(std::uint32_t offset) const {
  return *std::prev(
      llvm::partition_point(markers, [&](const Marker& one) { return one.offset <= offset; }));
}

std::size_t Tokens::lines_before(std::size_t offset) const {
  return lines_before_[offset / stretch_bytes] +
         StringRef(text).slice(offset - offset % stretch_bytes, offset).count('\n');
}

Place Tokens::place_of(std::uint32_t offset) const {
  const Marker& marker = marker_at(offset);
  const StringRef before = StringRef(text).slice(marker.offset, offset);
  const std::size_t lines = lines_before(offset) - lines_before(offset - before.size());
  return {unescaped(marker.file), static_cast<unsigned>(marker.line + lines),
          static_cast<unsigned>(before.size() - before.rfind('\n'))};
}

std::string unescaped(std::string_view file) {
  std::string path;
  for (StringRef rest = file; !rest.empty();) {
    const bool is_escape = rest.size() > 1 && rest.consume_front("\\");
    unsigned code = 0;
    const bool is_octal = is_escape && !rest.take_front(3).getAsInteger(8, code);
    path += is_octal ? static_cast<char>(code) : rest[0];
    rest = rest.substr(is_octal ? 3 : 1);
  }
  return path;
}

}  // namespace kbuild::tool::slice
