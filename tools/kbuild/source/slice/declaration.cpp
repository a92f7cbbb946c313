// Reads one declaration from left to right, without knowing which names are types.
//
//   template <class T> __attribute__((device)) inline Pair<T> ns::Box<T>::get(int i) const { ... }
//
// `prefix` takes the template's parameters and the attribute. `up_to_name` passes over `inline`,
// and takes the first name, `Pair<T>`, for the type, since a declaration needs one. So the next
// name is the declared one: `get`, with the qualifiers `ns` and `Box`. `suffixes` notes where its
// parameters are, which makes it a function, and `function_body` notes the braces without looking
// inside. A class's members are each read by a parser of their own.
//
// The lexer has matched all brackets, so `accept('(')` passes over everything up to the `)`. Where
// the tokens fit no step, `give_up` only finds the end. Such a declaration is unread, and is in
// every slice. In doubt it is safe to record too many names, which only keeps a declaration more
// often.

#include "source/slice/declaration.hpp"

#include <llvm/ADT/STLExtras.h>

#include "source/slice/members.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

}  // namespace

/// Each step gives false where the tokens are not as expected, which leaves the declaration unread.
class DeclarationReader::Parser {
 public:
  /// `outer` is the class that this is a member of, if any.
  Parser(DeclarationReader& reader, Index begin, Index limit, const Parser* outer)
      : reader_(reader),
        tokens_(reader.tokens_),
        at_(begin),
        limit_(limit),
        outer_(outer),
        depth_(outer != nullptr ? outer->depth_ + 1 : 0),
        is_generic_(outer != nullptr && outer->is_generic_) {
    out_.begin = begin;
  }

  Declaration run() {
    const std::size_t params_outside = reader_.plain_params_.size();
    if (depth_ > max_class_depth || !prefix() || !rest() || at_ > limit_) give_up();
    reader_.plain_params_.resize(params_outside);
    out_.end = at_;
    if (out_.is_kernel) ++out_.kernel_count;
    out_.has_auto_param =
        out_.params_at != 0 &&
        tokens_.mentions(out_.params_at, tokens_.after(out_.params_at), word::auto_);
    for (const Word name : out_.names) {
      if (out_.may_be_template()) reader_.template_names_[name] = true;
      if (out_.is_on_device && !is_member()) reader_.device_names_[name] = true;
    }
    const bool is_deleted = tokens_[at_ - 3] == '=';
    const bool lacks_body = out_.kind == Kind::function && out_.bodies.empty() && !is_deleted;
    // Every declaration of a function must agree on these.
    const bool is_eager = out_.is_constexpr || tokens_.mentions(out_.begin, at_, word::auto_);
    if (lacks_body && is_eager && !is_member()) out_.promises.push_back(out_.name_at);
    for (const Parser* owner = outer_; owner != nullptr && out_.is_on_device; owner = owner->outer_)
      reader_.device_names_[owner->out_.class_name] = true;
    return std::move(out_);
  }

 private:
  struct Name {
    Words qualifiers;
    Word last = word::none;
    Index first_at = 0;
    Index last_at = 0;
    Index arguments_at = 0;
    bool is_special = false;  ///< an operator or a destructor
    bool is_member_pointer = false;
  };

  bool is_member() const { return outer_ != nullptr && !out_.is_friend; }
  Word peek(Index ahead = 0) const { return at_ + ahead < limit_ ? tokens_[at_ + ahead] : 0; }
  bool accept(Word wanted) {
    if (peek() != wanted) return false;
    at_ = tokens_.after(at_);
    return true;
  }

  void give_up() {
    out_ = {.begin = out_.begin};
    for (at_ = out_.begin; at_ < limit_;) {
      const Word last = peek();
      at_ = tokens_.after(at_);
      const Word next = peek();
      const bool goes_on = next == ';' || next == ',' || next == '{' || next == '>' || next == '(';
      if (last == ';' || (last == '{' && !goes_on)) break;
    }
  }

  bool skip_to_semicolon() {
    while (peek() != ';' && peek() != word::none) at_ = tokens_.after(at_);
    return accept(';');
  }

  bool arguments() {
    const auto end = reader_.after_arguments(at_);
    if (end) at_ = *end;
    return end.has_value();
  }

  bool attribute() {
    const bool is_standard = peek() == '[' && peek(1) == '[';
    if (!is_standard && !accept(word::attribute)) return false;
    if (is_standard || (peek() == '(' && peek(1) == '(')) {
      for (Index i = at_ + 2; !tokens_.at(i).closes(); i = tokens_.after(i)) note(tokens_[i]);
    }
    accept(is_standard ? '[' : '(');
    return true;
  }

  void note(Word name) {
    const bool is_memory = name == word::constant || name == word::managed || name == word::shared;
    out_.is_kernel = out_.is_kernel || name == word::global || name == word::tile_global;
    out_.is_on_device = out_.is_on_device || out_.is_kernel || is_memory || name == word::device;
    out_.is_marked_used = out_.is_marked_used || name == word::used;
    is_memory_ = is_memory_ || is_memory;
  }

  bool template_params() {
    const Index open = at_;
    bool is_template_param = false;
    for (++at_; peek() != '>';) {
      const Word next = peek(1);
      const Word before = tokens_[at_ - 1];
      if (peek() == word::none || peek() == ';') return false;
      const bool ends_a_name = is_identifier(peek()) && (next == ',' || next == '>' || next == '=');
      const bool is_used_not_declared = before == '=' || before == word::scope;
      if (ends_a_name && !is_used_not_declared) {
        out_.template_params.push_back(peek());
        reader_.inner_names_[at_] = before == word::class_key;
        if (std::exchange(is_template_param, false)) {
          reader_.template_names_[peek()] = true;
        } else {
          reader_.plain_params_.push_back(peek());
        }
      }
      is_template_param = is_template_param || (peek() == word::template_ && next == '<');
      if (peek() == ',') is_template_param = false;
      if (peek() != '<' || !reader_.opens_arguments(at_)) {
        at_ = tokens_.after(at_);
      } else if (!arguments()) {
        return false;
      }
    }
    (++at_ == open + 2 ? out_.is_specialization : out_.is_template) = true;
    is_generic_ = is_generic_ || out_.is_template;
    return true;
  }

  bool constraint() {
    do {
      if (accept(word::requires_)) {
        accept('(');
        if (!accept('{')) return false;
      } else if (!accept('(') && !accept(word::keyword)) {
        const bool is_builtin = tokens_.spelling(at_).starts_with("__is_") && peek(1) == '(';
        if (!name() || (is_builtin && !accept('('))) return false;
      }
    } while (connective());
    return true;
  }

  /// `and` and `or`, or `&&` and `||`, which are two tokens each.
  bool connective() {
    const bool is_doubled = (peek() == '&' || peek() == '|') && peek(1) == peek();
    if (is_doubled) at_ += 2;
    return is_doubled || accept(word::connective);
  }

  bool prefix() {
    for (;;) {
      if (peek() == word::specifier && tokens_.spelling(at_) == "__extension__") {
        ++at_;
      } else if (peek() == word::extern_ &&
                 (peek(1) == word::literal || peek(1) == word::template_)) {
        at_ += peek(1) == word::literal ? 2 : 1;
      } else if (accept(word::template_)) {
        is_instantiation_ = peek() != '<';
        if (!is_instantiation_ && !template_params()) return false;
      } else if (accept(word::requires_)) {
        if (!constraint()) return false;
      } else if (!attribute()) {
        return true;
      }
    }
  }

  void add_name(Word spelling, Index at) {
    if (out_.names.empty()) out_.name_at = at;
    out_.names.push_back(spelling);
    if (is_member() && out_.kind != Kind::using_declaration) reader_.inner_names_[at] = true;
  }

  bool rest() {
    if (accept(';')) {
      out_.kind = Kind::empty;
    } else if (accept(word::static_assert_)) {
      out_.kind = Kind::assertion;
      return accept('(') && accept(';');
    } else if (peek() == word::using_) {
      return using_declaration();
    } else if ((peek() == word::namespace_ || peek() == word::concept_) && is_identifier(peek(1))) {
      out_.kind = Kind::alias;
      add_name(peek(1), at_ + 1);
      return skip_to_semicolon();
    } else if (!declarators()) {
      return false;
    }
    if (is_instantiation_) out_.kind = Kind::instantiation;
    return true;
  }

  bool using_declaration() {
    const Index first = ++at_;
    if (peek() == word::namespace_ || peek() == word::enum_) {
      out_.kind = Kind::using_directive;
      return skip_to_semicolon();
    }
    if (is_identifier(peek()) && peek(1) != word::scope && peek(1) != '<') {
      out_.kind = Kind::alias;
      add_name(peek(), at_);
      return skip_to_semicolon();
    }
    out_.kind = Kind::using_declaration;
    if (!skip_to_semicolon()) return false;
    for (Index i = first; i < at_; ++i) {
      const bool is_last = tokens_[i + 1] == ',' || tokens_[i + 1] == ';';
      if (tokens_[i] == word::operator_) add_name(operator_name(i), i);
      if (is_last && is_identifier(tokens_[i])) add_name(tokens_[i], i);
    }
    return !out_.names.empty();
  }

  Word operator_name(Index at) const {
    const bool is_literal =
        tokens_[at + 1] == word::literal || tokens_[at + 1] == word::user_literal;
    return is_literal ? word::user_literal : word::operator_;
  }

  /// Up to the parameters. A conversion's type may hold parentheses and arguments of its own.
  bool operator_symbol() {
    accept('(');
    while (peek() != '(' && peek() != ')' && peek() != word::attribute) {
      if (peek() == word::none || peek() == ';') return false;
      const bool has_arguments = is_identifier(peek()) && peek(1) == '<';
      if (!accept(word::type_operator) || !accept('(')) at_ = tokens_.after(at_);
      if (has_arguments && !arguments()) return false;
    }
    return true;
  }

  std::optional<Name> name() {
    Name read;
    accept(word::scope);
    read.first_at = at_;
    for (;;) {
      accept(word::template_);
      read.last_at = at_;
      if (peek() == '*' && !read.qualifiers.empty()) return Name{.is_member_pointer = true};
      if (peek() == word::operator_) {
        read.last = operator_name(at_++);
        read.is_special = true;
        return operator_symbol() ? std::optional(std::move(read)) : std::nullopt;
      }
      read.is_special = accept('~');
      if (!is_identifier(peek())) return std::nullopt;
      read.last_at = at_;
      read.last = tokens_[at_++];
      if (peek() == '<' && read.arguments_at == 0) read.arguments_at = at_;
      if (peek() == '<' && !arguments()) return std::nullopt;
      if (!accept(word::scope)) return read;
      read.qualifiers.push_back(read.last);
    }
  }

  void declare(const Name& declared) {
    if (out_.names.empty()) {
      out_.qualifiers = declared.qualifiers;
      out_.qualifier_at = declared.first_at;
      out_.arguments_at = declared.arguments_at;
      out_.is_specialization = out_.is_specialization || declared.arguments_at > declared.last_at;
    }
    add_name(declared.last, declared.last_at);
  }

  bool class_specifier() {
    const bool is_enum = tokens_[at_++] == word::enum_;
    const bool is_scoped = is_enum && accept(word::class_key);
    while (attribute()) continue;
    std::optional<Name> named;
    if (is_identifier(peek()) || peek() == word::scope) {
      named = name();
      if (!named) return false;
    }
    if (peek() == word::final_ && (peek(1) == ':' || peek(1) == '{')) ++at_;
    const bool is_declared = peek() == ':' || peek() == '{' || peek() == ';';
    // `typedef struct Stream* Handle` may declare Stream too, though never as a member.
    const bool may_be_new = named && is_typedef_ && named->qualifiers.empty() && outer_ == nullptr;
    if (named && (is_declared || may_be_new)) {
      declare(*named);
      out_.class_name = named->last;
      if (out_.is_template) reader_.template_names_[named->last] = true;
    }
    if (accept(':')) {
      while (peek() != '{' && peek() != ';' && peek() != word::none) {
        if (peek() != '<') {
          at_ = tokens_.after(at_);
        } else if (!arguments()) {
          return false;
        }
      }
    }
    if (peek() != '{') return named.has_value();
    out_.defines_type = true;
    const Index close = tokens_.at(at_).extent;
    for (Index i = at_ + 1; i < close && is_enum && !is_scoped; i = tokens_.after(i)) {
      if (is_identifier(tokens_[i]) && (i == at_ + 1 || tokens_[i - 1] == ','))
        add_name(tokens_[i], i);
    }
    if (!is_enum && !members(at_ + 1, close)) return false;
    at_ = close + 1;
    return true;
  }

  bool members(Index at, Index close) {
    while (at < close) {
      if (tokens_[at] == word::access) {
        at += 2;
        continue;
      }
      const Declaration member = Parser(reader_, at, close, this).run();
      at = member.end;
      if (member.is_kernel && !member.bodies.empty()) return false;
      add_member(tokens_, member, is_generic_, out_);
    }
    return true;
  }

  bool specifier() {
    switch (peek()) {
      case word::typedef_: is_typedef_ = true; break;
      case word::friend_: out_.is_friend = true; break;
      case word::constexpr_: out_.is_constexpr = true; break;
      case word::explicit_:
        out_.is_explicit = peek(1) != '(';
        if (!out_.is_explicit) ++at_;
        break;
      case word::type_operator:
        has_type_ = true;
        if (peek(1) != '(') return false;
        at_ = tokens_.after(at_ + 1);
        return peek() != word::scope || name();
      case word::builtin_type:
      case word::auto_: has_type_ = true; break;
      case word::specifier:
      case word::inline_:
      case word::extern_:
      case word::static_:
      case word::ellipsis: break;
      default: return attribute();
    }
    at_ = tokens_.after(at_);
    return true;
  }

  /// For a name before a parenthesis, with no type before it.
  bool is_constructor_or_guide(const Name& read) const {
    if (peek() != '(' || peek(1) == '*' || peek(1) == '&') return false;
    if (!read.qualifiers.empty()) return read.qualifiers.back() == read.last;
    if (tokens_[tokens_.after(at_)] == word::arrow) return true;
    return outer_ != nullptr && outer_->out_.class_name == read.last;
  }

  /// Reads up to and including the next declared name, if there is one before the end.
  bool up_to_name(bool& is_indirect) {
    for (;;) {
      if (peek() == ';' || (peek() == ':' && outer_ != nullptr)) return true;
      if (peek() == word::class_key || peek() == word::enum_) {
        has_type_ = true;
        if (!class_specifier()) return false;
      } else if (peek() == '*' || peek() == '&' || (peek() == '(' && has_type_)) {
        is_indirect = is_indirect || (nesting_ > 0 && peek() != '(');
        if (tokens_[at_++] == '(') ++nesting_;
      } else if (!specifier()) {
        const auto read = name();
        if (!read) return false;
        if (read->is_member_pointer) continue;
        if (has_type_ || read->is_special || is_constructor_or_guide(*read)) {
          is_guide_ =
              !has_type_ && !read->is_special && read->qualifiers.empty() && outer_ == nullptr;
          declare(*read);
          has_declarator_ = true;
          return true;
        }
        has_type_ = true;
      }
    }
  }

  bool trailing_type() {
    while (peek() != '{' && peek() != ';' && peek() != '=' && peek() != word::requires_) {
      if (peek() == word::none) return false;
      if (peek() != '<') {
        at_ = tokens_.after(at_);
      } else if (!arguments()) {
        return false;
      }
    }
    return true;
  }

  /// Reads what follows a name: parameters, bounds, qualifiers and attributes.
  bool suffixes(bool is_indirect) {
    for (bool is_first = true;;) {
      if (peek() == ')' && nesting_ > 0) {
        is_first = is_first && !is_indirect;
        --nesting_;
        ++at_;
      } else if (accept(word::arrow)) {
        if (!trailing_type()) return false;
      } else if (accept(word::requires_)) {
        if (!constraint()) return false;
      } else if (attribute()) {
        continue;
      } else if (peek() == '(' || peek() == '[') {
        const bool is_initializer = peek(1) == word::literal || peek(1) == '-' || is_memory_;
        if (peek() == '(' && is_first && !is_initializer && out_.params_at == 0)
          out_.params_at = at_;
        has_variable_ = has_variable_ || (is_first && (peek() == '[' || is_initializer));
        is_first = false;
        at_ = tokens_.after(at_);
      } else if (!accept(word::specifier) && !accept('&') && !accept(word::final_) &&
                 !accept(word::override_)) {
        has_variable_ = has_variable_ || is_first || is_indirect;
        return nesting_ == 0;
      }
    }
  }

  /// Commas in template arguments look like those between declarators, which costs a few names too
  /// many.
  bool initializer() {
    for (bool expects_name = false; peek() != ';'; at_ = tokens_.after(at_)) {
      if (peek() == word::none) return false;
      if (peek() == ',') expects_name = !out_.is_template && outer_ == nullptr;
      if (peek() == '=' || peek() == '>' || peek() == '{') expects_name = false;
      for (Index i = at_; expects_name && i < tokens_.after(at_); ++i) {
        if (is_identifier(tokens_[i])) add_name(tokens_[i], i);
      }
    }
    return accept(';');
  }

  bool function_body() {
    const bool has_handlers = accept(word::try_);
    for (bool more = accept(':'); more; more = accept(',')) {
      const bool is_named = accept(word::type_operator) ? accept('(') : name().has_value();
      if (!is_named || (!accept('(') && !accept('{'))) return false;
      accept(word::ellipsis);
    }
    if (peek() != '{') return false;
    const bool deduces = tokens_.mentions(out_.begin, at_, word::auto_);
    const bool is_eager = out_.is_constexpr || deduces;
    Body body{.open = at_,
              .is_kernel = out_.is_kernel,
              .is_host_only = !out_.is_on_device && !is_eager,
              .is_generic = is_generic_ || deduces,
              .is_eager = is_eager};
    if (!is_member()) body.redeclares = out_.names[0];
    out_.bodies.push_back(body);
    accept('{');
    while (has_handlers && accept(word::catch_)) {
      if (!accept('(') || !accept('{')) return false;
    }
    return true;
  }

  bool declarators() {
    do {
      bool is_indirect = false;
      const std::size_t before = out_.names.size();
      if (!up_to_name(is_indirect)) return false;
      if (has_declarator_ && out_.names.size() > before && !suffixes(is_indirect)) return false;
      const bool is_function = out_.params_at != 0 && !has_variable_;
      out_.kind = is_function ? Kind::function : Kind::variable;
      if (is_guide_ || !has_declarator_) out_.kind = Kind::type;
      if (is_typedef_) out_.kind = Kind::alias;
      // An indirect one with parameters may return a pointer to a function: `int (*f(int))() {`.
      const bool may_have_body =
          out_.params_at != 0 && has_declarator_ && (is_function || is_indirect);
      const bool body_follows = peek() == '{' || peek() == ':' || peek() == word::try_;
      if (may_have_body && body_follows) {
        out_.kind = Kind::function;
        return function_body();
      }
      if (peek() == '=' || peek() == ':') return initializer() && finish();
      accept('{');
    } while (accept(','));
    return accept(';') && finish();
  }

  /// An anonymous union at namespace scope declares its members there.
  bool finish() {
    // `typedef struct { ... } Name` gives the class its name.
    const bool defines_nameless = out_.defines_type && out_.class_name == word::none;
    const bool name_follows_brace = !out_.names.empty() && tokens_[out_.name_at - 1] == '}';
    if (is_typedef_ && defines_nameless && name_follows_brace) out_.class_name = out_.names[0];
    return !out_.names.empty() || outer_ != nullptr;
  }

  DeclarationReader& reader_;
  const Tokens& tokens_;
  Index at_;
  Index limit_;
  const Parser* outer_;
  unsigned depth_;
  bool is_generic_;
  unsigned nesting_ = 0;  // of parentheses around a name
  bool has_type_ = false, has_declarator_ = false, has_variable_ = false;
  bool is_typedef_ = false, is_guide_ = false, is_instantiation_ = false;
  bool is_memory_ = false;
  Declaration out_;
};

DeclarationReader::DeclarationReader(const Tokens& tokens)
    : tokens_(tokens),
      template_names_(tokens.dictionary.size()),
      device_names_(tokens.dictionary.size()),
      inner_names_(tokens.size()) {
  for (const char* builtin : {"__make_integer_seq", "__type_pack_element"})
    template_names_[tokens.dictionary.find(builtin)] = true;
}

Declaration DeclarationReader::read(Index begin, Index limit) {
  return Parser(*this, begin, limit, nullptr).run();
}

}  // namespace kbuild::tool::slice
