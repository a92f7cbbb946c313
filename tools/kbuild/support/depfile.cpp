#include "support/depfile.hpp"

#include <algorithm>

namespace kbuild::tool {
namespace {

std::string escaped(const std::string& path) {
  std::string out;
  std::size_t backslashes = 0;
  for (const char c : path) {
    if (c == ' ' || c == '\t' || c == '#') out.append(backslashes + 1, '\\');
    if (c == '$') out += '$';
    out += c;
    backslashes = c == '\\' ? backslashes + 1 : 0;
  }
  return out;
}

}  // namespace

std::vector<std::string> parse_depfile(std::string_view text) {
  std::vector<std::string> words(1);
  bool past_targets = false;
  const auto end_word = [&] {
    if (!past_targets) {
      past_targets = words.back().ends_with(':');
      words.back().clear();
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  };
  for (std::size_t at = 0; at < text.size() && text[at] != '\n'; ++at) {
    const std::size_t end = std::min(text.find_first_not_of('\\', at), text.size());
    const std::size_t backslashes = end - at;
    const char c = end < text.size() ? text[end] : '\n';
    at = end;
    if (c == ' ' || c == '\t' || c == '#' || c == '\n') {
      words.back().append(backslashes / 2, '\\');
      if (c != '\n' && (backslashes % 2 == 1 || c == '#')) {
        words.back() += c;
      } else {
        end_word();
      }
    } else {
      words.back().append(backslashes, '\\') += c;
      if (text.substr(at).starts_with("$$")) ++at;
    }
  }
  end_word();
  words.pop_back();
  return words;
}

std::string write_depfile(const std::string& target,
                          const std::vector<std::string>& prerequisites) {
  std::string rule = escaped(target) + ':';
  std::string empty_rules;
  for (const std::string& path : prerequisites) {
    rule += " \\\n  " + escaped(path);
    empty_rules += escaped(path) + ":\n";
  }
  return rule + '\n' + empty_rules;
}

}  // namespace kbuild::tool
