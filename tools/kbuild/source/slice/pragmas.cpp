#include "source/slice/pragmas.hpp"

#include <llvm/ADT/STLExtras.h>

namespace kbuild::tool::slice {
namespace {

using llvm::StringRef;

std::string_view body_of(StringRef text) {
  text = text.drop_front().ltrim();
  text.consume_front("pragma");
  return text.ltrim();
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return llvm::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

/// The stack that a pragma pushes, pops or changes the top of; empty for any other.
std::string_view stack_of(std::string_view body) {
  for (const std::string_view stack :
       {"GCC diagnostic", "clang diagnostic", "GCC visibility", "nv_diag"}) {
    if (body.starts_with(stack)) return stack;
  }
  return {};
}

bool does(std::string_view body, StringRef action) {
  const StringRef rest = body.substr(stack_of(body).size());
  return rest.split(' ').second.take_while(artifacts::is_word_char) == action;
}

}  // namespace

PragmaScope scope_of_pragma(std::string_view text) {
  const std::string_view body = body_of(text);
  if (starts_with_any(body, {"nv_exec_check_disable", "hd_warning_disable", "nv_abi", "unroll",
                             "nounroll", "GCC unroll", "GCC ivdep", "clang loop", "omp", "once",
                             "GCC system_header", "clang system_header", "region", "endregion"})) {
    return PragmaScope::next;
  }
  if (starts_with_any(body, {"pack", "GCC ", "clang ", "nv_diag", "diag", "STDC", "ms_struct",
                             "options", "scalar_storage_order", "warning", "message"})) {
    return PragmaScope::lasting;
  }
  return PragmaScope::unknown;
}

bool may_name_code(std::string_view text) {
  const std::string_view body = body_of(text);
  return stack_of(body).empty() && !starts_with_any(body, {"diag", "warning", "message"});
}

void add_pragma(std::vector<const Pragma*>& run, const Pragma& pragma) {
  const std::string_view stack = stack_of(body_of(pragma.text));
  const auto shares_stack = [&](const Pragma* other) {
    return stack_of(body_of(other->text)) == stack;
  };
  if (!stack.empty() && does(body_of(pragma.text), "pop")) {
    for (auto at = run.end(); at != run.begin();) {
      if (!shares_stack(*--at)) continue;
      if (does(body_of((*at)->text), "pop")) break;
      if (!does(body_of((*at)->text), "push")) continue;
      run.erase(std::remove_if(at, run.end(), shares_stack), run.end());
      return;
    }
  }
  run.push_back(&pragma);
}

}  // namespace kbuild::tool::slice
