#include "artifacts/mangled.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Kind = Term::Kind;

constexpr std::size_t max_weight = std::size_t{1} << 20;
constexpr int max_depth = 200;

struct Abbreviation {
  std::string_view mangled;
  std::string_view spelling;
};

constexpr std::array<Abbreviation, 29> builtins{{
    // clang-format off
    {"v", "void"}, {"b", "bool"}, {"c", "char"}, {"a", "signed char"}, {"h", "unsigned char"},
    {"s", "short"}, {"t", "unsigned short"}, {"i", "int"}, {"j", "unsigned"}, {"l", "long"},
    {"m", "unsigned long"}, {"x", "long long"}, {"y", "unsigned long long"}, {"n", "__int128"},
    {"o", "unsigned __int128"}, {"f", "float"}, {"d", "double"}, {"e", "long double"},
    {"g", "__float128"}, {"w", "wchar_t"}, {"z", "..."}, {"Du", "char8_t"}, {"Ds", "char16_t"},
    {"Di", "char32_t"}, {"Dn", "decltype(nullptr)"}, {"Dh", "_Float16"}, {"DF16_", "_Float16"},
    {"DF16b", "__bf16"}, {"Da", "auto"},
    // clang-format on
}};

constexpr std::array<Abbreviation, 6> standard_names{{{"Sa", "allocator"},
                                                      {"Sb", "basic_string"},
                                                      {"Ss", "string"},
                                                      {"Si", "istream"},
                                                      {"So", "ostream"},
                                                      {"Sd", "iostream"}}};

/// Null stands for failure, and spreads to whatever is built from it.
TermPtr make(Kind kind, std::string_view text, std::vector<TermPtr> parts = {}) {
  std::size_t weight = text.size() + 1;
  int depth = 0;
  for (const TermPtr& part : parts) {
    if (!part) return nullptr;
    weight += part->weight;
    depth = std::max(depth, part->depth + 1);
  }
  if (weight > max_weight || depth > max_depth) return nullptr;
  return std::make_shared<const Term>(
      Term{kind, std::string(text), std::move(parts), weight, depth});
}

TermPtr unresolved() { return make(Kind::unresolved, {}); }

/// Replaces template parameters by a function's template arguments.
class Resolver {
 public:
  explicit Resolver(const Term& name) : name_(name) {}

  /// An expansion adds any number of terms.
  void add(const TermPtr& term, std::vector<TermPtr>& out) {
    if (term->kind != Kind::expansion) return out.push_back(resolve(term));
    const TermPtr pack = pack_in(*term->parts[0]);
    if (!pack) return out.push_back(unresolved());
    const std::size_t outer = pack_index_;
    for (std::size_t i = 0; i < pack->parts.size() && budget_ > 0; ++i) {
      pack_index_ = i;
      out.push_back(resolve(term->parts[0]));
    }
    pack_index_ = outer;
  }

 private:
  TermPtr argument(const Term& param) const {
    const std::size_t position = std::stoul(param.text) + 1;
    return name_.kind == Kind::instance && position < name_.parts.size() ? name_.parts[position]
                                                                         : nullptr;
  }

  TermPtr pack_in(const Term& pattern) const {
    if (pattern.kind == Kind::template_param) {
      TermPtr found = argument(pattern);
      return found && found->kind == Kind::pack ? found : nullptr;
    }
    for (const TermPtr& part : pattern.parts) {
      if (TermPtr found = pack_in(*part)) return found;
    }
    return nullptr;
  }

  TermPtr resolve(const TermPtr& term) {
    if (budget_ < term->weight) {
      budget_ = 0;
      return nullptr;
    }
    budget_ -= term->weight;
    if (!term->contains(Kind::template_param)) return term;
    // A member of a dependent class may be an alias.
    if (term->kind == Kind::name) return unresolved();
    if (term->kind == Kind::template_param) {
      TermPtr found = argument(*term);
      if (found && found->kind == Kind::pack) {
        found = pack_index_ < found->parts.size() ? found->parts[pack_index_] : nullptr;
      }
      return found ? found : unresolved();
    }
    std::vector<TermPtr> parts;
    for (const TermPtr& part : term->parts) add(part, parts);
    // No kind but these has parts that an empty expansion may remove.
    const bool variadic =
        term->kind == Kind::pack || term->kind == Kind::function || term->kind == Kind::instance;
    if ((!variadic && parts.size() != term->parts.size()) ||
        (parts.empty() && term->kind != Kind::pack)) {
      return nullptr;
    }
    return make(term->kind, term->text, std::move(parts));
  }

  const Term& name_;
  std::size_t pack_index_ = 0;
  std::size_t budget_ = 4 * max_weight;
};

class Demangler {
 public:
  explicit Demangler(std::string_view text) : rest_(text) {}

  bool at_end() const { return rest_.empty(); }

  TermPtr type() { return guarded(&Demangler::unguarded_type); }

  TermPtr encoding() {
    const TermPtr entity_name = guarded(&Demangler::name);
    if (!entity_name) return nullptr;
    std::vector<TermPtr> parts{entity_name};
    Resolver resolver(*entity_name);
    for (bool is_result = entity_name->kind == Kind::instance; !at_list_end(); is_result = false) {
      const TermPtr param = type();
      if (!param) {
        // The length of what was not understood is unknown, so nothing after it can be read.
        gave_up_ = true;
        rest_ = {};
        parts.push_back(unresolved());
      } else if (!is_result && !is_void(*param)) {
        resolver.add(param, parts);
      }
    }
    return make(Kind::entity, {}, std::move(parts));
  }

  std::vector<std::string_view> leading_names() {
    take_while([](char c) { return c == 'Z'; });
    const bool nested = accept("N");
    std::vector<std::string_view> names;
    accept("K");
    if (accept("St")) names.emplace_back("std");
    do {
      accept("L");
      names.push_back(identifier());
    } while (nested && (is_digit(peek()) || peek() == 'L'));
    return names;
  }

 private:
  static bool is_void(const Term& term) {
    return term.kind == Kind::builtin && term.text == "void";
  }

  char peek() const { return rest_.empty() ? '\0' : rest_[0]; }
  bool at_list_end() const { return rest_.empty() || peek() == 'E'; }
  bool accept(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }
  bool close() { return accept("E") || gave_up_; }

  std::string_view take_while(bool (*test)(char)) {
    const auto size = std::find_if_not(rest_.begin(), rest_.end(), test) - rest_.begin();
    const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(size));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// `_` is 0, and `<n>_` is n + 1.
  std::optional<std::size_t> index(int base) {
    const std::string_view digits =
        take_while([](char c) { return is_digit(c) || (c >= 'A' && c <= 'Z'); });
    const bool decimal = std::all_of(digits.begin(), digits.end(), is_digit);
    if (digits.size() > 6 || (base == 10 && !decimal) || !accept("_")) return std::nullopt;
    return digits.empty() ? 0 : std::stoul(std::string(digits), nullptr, base) + 1;
  }

  TermPtr guarded(TermPtr (Demangler::*rule)()) {
    if (depth_ == max_depth) return nullptr;
    ++depth_;
    TermPtr term = (this->*rule)();
    --depth_;
    return term;
  }

  TermPtr remember(TermPtr term) {
    if (term) substitutions_.push_back(term);
    return term;
  }

  /// Reads items up to an `E`, after those given.
  TermPtr list(Kind kind, std::vector<TermPtr> parts, TermPtr (Demangler::*item)()) {
    while (!close()) {
      parts.push_back(guarded(item));
      if (!parts.back()) return nullptr;
    }
    return make(kind, {}, std::move(parts));
  }

  TermPtr instance(const TermPtr& of) { return list(Kind::instance, {of}, &Demangler::argument); }

  std::string_view identifier() {
    const std::string_view digits = take_while(is_digit);
    if (digits.empty() || digits.size() > 6) return {};
    const std::size_t size = std::stoul(std::string(digits));
    if (size > rest_.size()) return {};
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }

  TermPtr unqualified(const TermPtr& scope) {
    std::vector<TermPtr> parts;
    if (scope) parts.push_back(scope);
    const bool lambda = accept("Ul");
    if (lambda || accept("Ut")) {
      if (lambda && !list(Kind::pack, {}, &Demangler::type)) return nullptr;
      const auto number = index(10);
      if (!number) return nullptr;
      return make(Kind::unnamed, cat(lambda ? "lambda" : "unnamed", *number + 1), std::move(parts));
    }
    accept("L");  // internal linkage
    const std::string_view text = accept("cl") ? "operator()" : identifier();
    if (text.empty()) return nullptr;
    while (accept("B")) identifier();  // ABI tags
    return make(Kind::name, text, std::move(parts));
  }

  TermPtr substitution() {
    for (const Abbreviation& code : standard_names) {
      if (accept(code.mangled)) return make(Kind::name, code.spelling, {make(Kind::name, "std")});
    }
    accept("S");
    const auto position = index(36);
    return position && *position < substitutions_.size() ? substitutions_[*position] : nullptr;
  }

  TermPtr template_param() {
    const auto position = index(10);
    return position ? make(Kind::template_param, cat(*position)) : nullptr;
  }

  TermPtr nested_name() {
    take_while([](char c) { return c == 'K' || c == 'V' || c == 'r'; });
    TermPtr prefix;
    while (!close()) {
      bool is_new = true;
      if (accept("St")) {
        prefix = make(Kind::name, "std");
        is_new = false;
      } else if (peek() == 'S') {
        prefix = substitution();
        is_new = false;
      } else if (accept("T")) {
        prefix = template_param();
      } else if (accept("I")) {
        prefix = instance(prefix);
      } else {
        prefix = unqualified(prefix);
        accept("M");  // a lambda in a member's initializer
      }
      if (!prefix) return nullptr;
      if (is_new && peek() != 'E') remember(prefix);
    }
    return prefix;
  }

  /// Puts a name that was read on its own into the scope of a function.
  static TermPtr within(const TermPtr& scope, const TermPtr& inner) {
    if (!inner) return nullptr;
    std::vector<TermPtr> parts = inner->parts;
    if (parts.empty()) {
      parts.push_back(scope);
    } else {
      parts[0] = within(scope, parts[0]);
    }
    return make(inner->kind, inner->text, std::move(parts));
  }

  TermPtr local_name() {
    const TermPtr function = encoding();
    if (!function || !accept("E")) return nullptr;
    TermPtr local = within(function, guarded(&Demangler::name));
    if (accept("__")) {  // discriminators
      index(10);
    } else if (rest_.size() > 1 && rest_[0] == '_' && is_digit(rest_[1])) {
      rest_.remove_prefix(2);
    }
    return local;
  }

  TermPtr name() {
    if (accept("N")) return nested_name();
    if (accept("Z")) return local_name();
    const bool in_std = accept("St");
    const bool is_new = in_std || peek() != 'S';
    TermPtr base =
        is_new ? unqualified(in_std ? make(Kind::name, "std") : nullptr) : substitution();
    if (!accept("I")) return base;
    return instance(is_new ? remember(base) : base);
  }

  TermPtr literal() {
    if (accept("_Z") || accept("Z")) {
      TermPtr entity = encoding();
      return close() ? entity : nullptr;
    }
    const TermPtr of = type();
    const bool negative = accept("n");
    const std::string_view digits =
        take_while([](char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); });
    if (!accept("E")) return nullptr;
    return make(Kind::literal, cat(negative ? "-" : "", digits.empty() ? "0" : digits), {of});
  }

  TermPtr expression() {
    if (accept("L")) return literal();
    if (accept("T")) return template_param();
    if (accept("ad")) return guarded(&Demangler::expression);
    if (accept("sp")) return make(Kind::expansion, {}, {guarded(&Demangler::expression)});
    if (accept("tl")) return list(Kind::braced, {type()}, &Demangler::expression);
    return nullptr;
  }

  TermPtr argument() {
    if (accept("L")) return literal();
    if (accept("J") || accept("I")) return list(Kind::pack, {}, &Demangler::argument);
    if (!accept("X")) return type();
    TermPtr value = expression();
    return close() ? value : nullptr;
  }

  TermPtr function_type() {
    accept("Y");
    const TermPtr function = list(Kind::function, {type()}, &Demangler::type);
    if (!function) return nullptr;
    const bool takes_nothing = function->parts.size() == 2 && is_void(*function->parts[1]);
    return takes_nothing ? make(Kind::function, {}, {function->parts[0]}) : function;
  }

  TermPtr qualified_type() {
    accept("r");  // __restrict__ is a promise by the kernel, and no part of the type
    const bool is_volatile = accept("V");
    const bool is_const = accept("K");
    TermPtr inner = type();
    if (!is_const && !is_volatile) return inner;
    const std::string_view both = "const volatile";
    return make(Kind::qualified, is_const ? both.substr(0, is_volatile ? 14 : 5) : "volatile",
                {inner});
  }

  TermPtr unguarded_type() {
    for (const Abbreviation& code : builtins) {
      if (accept(code.mangled)) return make(Kind::builtin, code.spelling);
    }
    if (accept("u")) return remember(make(Kind::builtin, identifier()));
    if (peek() == 'r' || peek() == 'V' || peek() == 'K') return remember(qualified_type());
    if (accept("P")) return remember(make(Kind::indirect, "*", {type()}));
    if (accept("R")) return remember(make(Kind::indirect, "&", {type()}));
    if (accept("O")) return remember(make(Kind::indirect, "&&", {type()}));
    if (accept("Dp")) return remember(make(Kind::expansion, {}, {type()}));
    if (accept("M")) return remember(make(Kind::member_pointer, {}, {type(), type()}));
    if (accept("F") || accept("DoF")) return remember(function_type());
    if (accept("A")) {
      const std::string_view length = take_while(is_digit);
      return accept("_") ? remember(make(Kind::array, length, {type()})) : nullptr;
    }
    const bool is_param = accept("T");
    if (is_param || (peek() == 'S' && !rest_.starts_with("St"))) {
      TermPtr base = is_param ? remember(template_param()) : substitution();
      return accept("I") ? remember(instance(base)) : base;
    }
    return remember(name());
  }

  std::string_view rest_;
  std::vector<TermPtr> substitutions_;
  int depth_ = 0;
  bool gave_up_ = false;
};

}  // namespace

bool Term::contains(Kind wanted) const {
  return kind == wanted || std::any_of(parts.begin(), parts.end(),
                                       [&](const TermPtr& part) { return part->contains(wanted); });
}

TermPtr parse_mangled_type(std::string_view mangled) {
  if (mangled.starts_with('*')) mangled.remove_prefix(1);  // GCC's mark for internal linkage
  Demangler parser(mangled);
  const TermPtr type = parser.type();
  return parser.at_end() ? type : nullptr;
}

std::string_view without_static_prefix(std::string_view symbol) {
  constexpr std::string_view prefix = "__nv_static_";
  std::size_t size = 0;
  if (!symbol.starts_with(prefix)) return symbol;
  const auto [end, error] =
      std::from_chars(symbol.data() + prefix.size(), symbol.data() + symbol.size(), size);
  const std::string_view rest = symbol.substr(static_cast<std::size_t>(end - symbol.data()));
  return error == std::errc{} && size < rest.size() && size + 2 < rest.size()
             ? rest.substr(size + 2)
             : symbol;
}

TermPtr parse_mangled_symbol(std::string_view symbol) {
  symbol = without_static_prefix(symbol);
  if (!symbol.starts_with("_Z")) return make(Kind::entity, {}, {make(Kind::name, symbol)});
  Demangler parser(symbol.substr(2));
  const TermPtr entity = parser.encoding();
  return parser.at_end() ? entity : nullptr;
}

std::vector<std::string_view> leading_names(std::string_view symbol) {
  symbol = without_static_prefix(symbol);
  if (!symbol.starts_with("_Z")) return {symbol};
  return Demangler(symbol.substr(2)).leading_names();
}

}  // namespace kbuild::artifacts
