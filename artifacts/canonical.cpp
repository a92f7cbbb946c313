#include "artifacts/canonical.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Kind = Term::Kind;

struct Scalar {
  std::string_view name;
  std::uint32_t size;
  ParamKind kind;
  std::array<std::string_view, 4> spellings;
};

constexpr std::string_view signed_char = std::is_signed_v<char> ? "char" : "";
constexpr std::string_view unsigned_char = std::is_signed_v<char> ? "" : "char";

constexpr std::array<Scalar, 17> scalars{{
    {"bool", 1, ParamKind::boolean, {}},
    {"i8", 1, ParamKind::signed_integer, {"signed char", signed_char}},
    {"i16", 2, ParamKind::signed_integer, {"short"}},
    {"i32", 4, ParamKind::signed_integer, {"int", "wchar_t"}},
    {"i64", 8, ParamKind::signed_integer, {"long", "long long"}},
    {"u8", 1, ParamKind::unsigned_integer, {"unsigned char", "char8_t", unsigned_char}},
    {"u16", 2, ParamKind::unsigned_integer, {"unsigned short", "char16_t"}},
    {"u32", 4, ParamKind::unsigned_integer, {"unsigned", "char32_t"}},
    {"u64", 8, ParamKind::unsigned_integer, {"unsigned long", "unsigned long long"}},
    {"i128", 16, ParamKind::value, {"__int128"}},
    {"u128", 16, ParamKind::value, {"unsigned __int128"}},
    {"f16", 2, ParamKind::floating, {"__half", "_Float16", "kbuild::Half"}},
    {"bf16", 2, ParamKind::floating, {"__nv_bfloat16", "__bf16", "kbuild::BFloat16"}},
    {"f32", 4, ParamKind::floating, {"float"}},
    {"f64", 8, ParamKind::floating, {"double"}},
    {"f8e4m3", 1, ParamKind::value, {"__nv_fp8_e4m3", "kbuild::Float8E4M3"}},
    {"f8e5m2", 1, ParamKind::value, {"__nv_fp8_e5m2", "kbuild::Float8E5M2"}},
}};

const Scalar* find_scalar(std::string_view name) {
  const auto* found = std::find_if(scalars.begin(), scalars.end(),
                                   [&](const Scalar& scalar) { return scalar.name == name; });
  return found == scalars.end() ? nullptr : found;
}

std::string scalar_name(std::string spelling) {
  for (const Scalar& scalar : scalars) {
    for (const std::string_view other : scalar.spellings) {
      if (!other.empty() && other == spelling) return std::string(scalar.name);
    }
  }
  return spelling;
}

/// `words` are a run such as `unsigned long int`, `const half` or `4u`.
std::string canonical_words(std::vector<std::string_view> words) {
  const auto take = [&](std::string_view word) { return std::erase(words, word) != 0; };
  const std::string qualifiers =
      cat(take("const") ? "const" : "", take("volatile") ? "volatile" : "");
  const bool is_unsigned = take("unsigned");
  const bool is_signed = take("signed");
  if (words.size() > 1) take("int");
  std::string name = words.empty() && (is_unsigned || is_signed) ? "int" : join(words, " ");
  if (!name.empty() && is_digit(name[0])) name.erase(name.find_last_not_of("uUlL") + 1);
  if (name == "half" || name.starts_with("nv_bfloat16") || name == "half2") name = "__" + name;
  if (name == "size_t" || name == "uintptr_t") name = "u64";
  if (name == "ptrdiff_t" || name == "intptr_t") name = "i64";
  for (const int bits : {8, 16, 32, 64}) {
    if (name == cat("int", bits, "_t") || name == cat("uint", bits, "_t"))
      name = cat(name[0], bits);
  }
  name = scalar_name(name);
  if (is_unsigned || is_signed) name[0] = is_unsigned ? 'u' : 'i';
  return qualifiers + name;
}

std::string list(std::span<const TermPtr> terms) {
  std::string out;
  for (const TermPtr& term : terms) {
    const std::string text = canonical(*term);  // empty for an empty pack
    if (!text.empty()) out += out.empty() ? text : ", " + text;
  }
  return out;
}

std::string scoped(const Term& term) {
  std::string scope = term.parts.empty() ? "" : canonical(*term.parts[0]);
  if (is_hidden_scope(term.text)) return scope;
  return scope.empty() ? term.text : cat(scope, "::", term.text);
}

std::string function_type(const Term& function, std::string_view declarator) {
  return cat(canonical(*function.parts[0]), declarator, '(',
             list(std::span(function.parts).subspan(1)), ')');
}

std::string array_type(const Term& array, std::string_view declarator) {
  std::string lengths;
  const Term* element = &array;
  for (; element->kind == Kind::array; element = element->parts[0].get()) {
    lengths += cat('[', element->text, ']');
  }
  return cat(canonical(*element), declarator, lengths);
}

std::string indirect_type(const Term& term) {
  const Term& target = *term.parts[0];
  if (target.kind == Kind::function) return function_type(target, cat('(', term.text, ')'));
  if (target.kind == Kind::array) return array_type(target, cat('(', term.text, ')'));
  return canonical(target) + term.text;
}

std::string qualified_type(const Term& term) {
  const Term& inner = *term.parts[0];
  std::string text = canonical(inner);
  if (inner.kind == Kind::qualified && inner.text == term.text) return text;
  return inner.kind == Kind::indirect ? cat(text, ' ', term.text) : cat(term.text, ' ', text);
}

std::string literal(const Term& term) {
  const Term& type = *term.parts[0];
  if (type.kind != Kind::builtin) return cat(canonical(type), '(', term.text, ')');
  if (type.text == "bool") return term.text == "0" ? "false" : "true";
  return term.text;
}

}  // namespace

bool is_hidden_scope(std::string_view identifier) {
  const auto numbered = [&](std::string_view prefix) {
    return identifier.size() > prefix.size() && identifier.starts_with(prefix) &&
           is_digit(identifier[prefix.size()]);
  };
  return identifier.starts_with("_GLOBAL__N_") || identifier.starts_with("_INTERNAL") ||
         identifier.starts_with("__version_bump_") || numbered("THRUST_") || numbered("CUB_") ||
         numbered("_V_") || numbered("__") || numbered("__v") || identifier == "__cxx11";
}

std::string canonical(const Term& term) {
  const std::span<const TermPtr> parts = term.parts;
  switch (term.kind) {
    case Kind::builtin: return scalar_name(term.text);
    case Kind::name:
    case Kind::unnamed: return scalar_name(scoped(term));
    case Kind::instance: return cat(canonical(*parts[0]), '<', list(parts.subspan(1)), '>');
    case Kind::qualified: return qualified_type(term);
    case Kind::indirect: return indirect_type(term);
    case Kind::array: return array_type(term, "");
    case Kind::function: return function_type(term, "");
    case Kind::member_pointer: return cat(canonical(*parts[1]), ' ', canonical(*parts[0]), "::*");
    case Kind::literal: return literal(term);
    case Kind::braced: return cat(canonical(*parts[0]), '{', list(parts.subspan(1)), '}');
    case Kind::entity: return canonical(*parts[0]);
    case Kind::pack: return list(parts);
    default: return "?";
  }
}

std::string canonical_spelling(std::string_view name) {
  std::string out;
  while (!name.empty()) {
    const std::size_t end = std::min(name.find_first_of("<>,:*&()[]-"), name.size());
    const std::string words = canonical_words(split(name.substr(0, end), " \t"));
    const bool is_scope = name.substr(end).starts_with("::");
    const std::string_view sign = name.substr(end, is_scope ? 2 : 1);
    // Neither the global scope nor the standard library's tells names apart here.
    const bool is_global = words.empty() && !out.ends_with('>');
    if (!is_scope || !(is_global || words == "std")) out += cat(words, sign);
    name.remove_prefix(end + sign.size());
  }
  return out;
}

std::string symbol_stem(std::string_view symbol) {
  std::vector<std::string_view> names = leading_names(symbol);
  std::erase_if(names, is_hidden_scope);
  return join(names, "::");
}

std::string vector_lane(std::string_view type) {
  if (type == "__half2" || type == "__nv_bfloat162") return type == "__half2" ? "f16" : "bf16";
  if (type.empty() || type.back() < '1' || type.back() > '4') return {};
  type.remove_suffix(1);
  for (const std::string_view lane :
       {"char", "short", "int", "long", "longlong", "float", "double"}) {
    std::string name =
        lane == "char" ? "i8" : scalar_name(std::string(lane == "longlong" ? "long" : lane));
    if (type == lane) return name;
    if (type == cat('u', lane) && name.starts_with('i')) return 'u' + name.substr(1);
  }
  return {};
}

std::optional<Layout> known_layout(std::string_view type) {
  if (const Scalar* scalar = find_scalar(type)) return Layout{scalar->size, scalar->size};
  if (type.ends_with('*')) return Layout{8, 8};
  const Scalar* lane = find_scalar(vector_lane(type));
  if (lane == nullptr) return std::nullopt;
  const auto lanes = static_cast<std::uint32_t>(type.back() - '0');
  const std::uint32_t size = lanes * lane->size;
  return Layout{size, lanes == 3 ? lane->size : std::min(size, 16U)};
}

ParamKind kind_of(std::string_view type) {
  const Scalar* scalar = find_scalar(type);
  return scalar != nullptr ? scalar->kind : ParamKind::value;
}

TermPtr unqualified(const TermPtr& type, bool& was_const) {
  if (type->kind == Kind::qualified) {
    was_const = was_const || type->text.starts_with("const");
    return unqualified(type->parts[0], was_const);
  }
  if (type->kind != Kind::array) return type;
  Term array = *type;
  array.parts[0] = unqualified(type->parts[0], was_const);
  return std::make_shared<const Term>(std::move(array));
}

}  // namespace kbuild::artifacts
