#include "support/depfile.hpp"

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
