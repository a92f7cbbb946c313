#include "package/reflect/spelling.hpp"

#include "artifacts/canonical.hpp"
#include "artifacts/hash.hpp"
#include "artifacts/names.hpp"
#include "artifacts/text.hpp"

namespace kbuild::tool {
namespace {

using artifacts::cat;
using artifacts::Term;
using artifacts::TermPtr;
using Kind = Term::Kind;

constexpr std::size_t longest_name = 96;
constexpr std::size_t hash_digits = 12;

/// Saves spelling declarators inside out.
std::string alias(const std::string& type) { return cat("::kbuild_probe::Same<", type, '>'); }

std::string cpp_name(const Term& name) {
  if (!name.parts.empty() && name.parts[0]->kind == Kind::entity)
    return "?";  // local to a function
  const std::string scope = name.parts.empty() ? "" : cpp_spelling(*name.parts[0]);
  return artifacts::is_hidden_scope(name.text) ? scope : cat(scope, "::", name.text);
}

std::string cpp_literal(const Term& literal) {
  const std::string type = cpp_spelling(*literal.parts[0]);
  if (literal.parts[0]->kind == Kind::indirect || type == "decltype(nullptr)") return "nullptr";
  if (type == "float" || type == "double") return "?";
  return cat("static_cast<", type, ">(", literal.text,
             literal.text.starts_with('-') ? "LL)" : "ULL)");
}

/// The words of a canonical type, joined by single underscores.
std::string words_of(const std::string& canonical) {
  std::string words;
  const auto add = [&](std::string_view text) {
    if (!words.empty() && !words.ends_with('_')) words += '_';
    words += text;
  };
  bool in_word = false;
  for (const char c : canonical) {
    const bool is_letter = artifacts::is_word_char(c) || (c & 0x80) != 0;
    if (is_letter && in_word) {
      words += c;
    } else if (is_letter) {
      add({&c, 1});
    } else if (c == '*' || c == '&' || c == '-') {
      add(c == '*' ? "ptr" : (c == '&' ? "ref" : "neg"));
    }
    in_word = is_letter || c == '-';
  }
  return artifacts::sanitize(words);
}

std::string suffix_of(std::span<const TermPtr> terms) {
  std::string suffix;
  for (const TermPtr& term : terms) {
    const std::string words = words_of(canonical(*term));
    if (!words.empty()) suffix += '_' + words;
  }
  return suffix;
}

}  // namespace

std::string cpp_spelling(std::span<const TermPtr> terms) {
  std::string text;
  for (const TermPtr& term : terms) {
    const std::string item = cpp_spelling(*term);
    if (!item.empty()) text += cat(text.empty() ? "" : ", ", item);
  }
  return text;
}

std::string cpp_spelling(const Term& term) {
  const std::span<const TermPtr> parts = term.parts;
  const auto first = [&] { return cpp_spelling(*parts[0]); };
  switch (term.kind) {
    case Kind::builtin: return term.text;
    case Kind::name: return cpp_name(term);
    case Kind::instance: return cat(first(), "< ", cpp_spelling(parts.subspan(1)), '>');
    case Kind::qualified: return cat(first(), ' ', term.text);
    case Kind::indirect: return first() + term.text;
    case Kind::array: return alias(cat(first(), '[', term.text, ']'));
    case Kind::function: return alias(cat(first(), '(', cpp_spelling(parts.subspan(1)), ')'));
    case Kind::member_pointer: return alias(cat(cpp_spelling(*parts[1]), " (", first(), "::*)"));
    case Kind::literal: return cpp_literal(term);
    case Kind::braced: return cat(first(), '{', cpp_spelling(parts.subspan(1)), '}');
    case Kind::entity: return first();
    case Kind::pack: return cpp_spelling(parts);
    default: return "?";
  }
}

std::string readable_name(const Term& name) {
  if (name.kind == Kind::instance)
    return readable_name(*name.parts[0]) + suffix_of(std::span(name.parts).subspan(1));
  std::string scope = name.parts.empty() ? "" : readable_name(*name.parts[0]);
  if (name.kind == Kind::entity || artifacts::is_hidden_scope(name.text)) return scope;
  return cat(scope, scope.empty() ? "" : "::", artifacts::sanitize(name.text));
}

std::string overload_suffix(std::span<const TermPtr> params) {
  return params.empty() ? "_void" : suffix_of(params);
}

std::string given_name(std::string_view text) {
  return join(artifacts::split(text, ":"), "::", [](std::string_view part) {
    return artifacts::sanitize(llvm::StringRef(part).trim());
  });
}

std::string shortened(const std::string& name) {
  if (name.size() <= longest_name) return name;
  std::string kept = name.substr(0, longest_name - hash_digits - 1);
  while (kept.ends_with(':')) kept.pop_back();
  return cat(kept, '_', artifacts::Hash::of(name).hex().substr(0, hash_digits));
}

}  // namespace kbuild::tool
