#include "source/slice/uses.hpp"

#include "source/slice/pragmas.hpp"

namespace kbuild::tool::slice {
namespace {

using Way = Use::Way;

/// The token before a name, past `template` and `~`.
Index lead_of(const Tokens& tokens, Index at) {
  return tokens[at - 1] == word::template_ || tokens[at - 1] == '~' ? at - 2 : at - 1;
}

class UseFinder {
 public:
  UseFinder(const Outline& outline, const Entry& entry, std::vector<Use>& uses)
      : outline_(outline), tokens_(outline.tokens), entry_(entry), uses_(uses) {}

  void find(Index begin, Index end) {
    // Any expression may call an operator.
    unqualified(word::operator_);
    for (Index at = begin; at < end; ++at) {
      if (is_identifier(tokens_[at])) {
        identifier(at);
      } else if (tokens_[at] >= word::literal) {
        construct(at);
      }
    }
    auto pragma =
        llvm::partition_point(tokens_.pragmas, [&](const Pragma& one) { return one.next < begin; });
    for (; pragma != tokens_.pragmas.end() && pragma->next < end; ++pragma) {
      if (may_name_code(pragma->text)) add_uses_in_text(outline_, pragma->text, uses_);
    }
  }

 private:
  void unqualified(Word name, std::uint32_t symbol = 0) {
    const bool is_lost =
        entry_.space == unknown_space || (!entry_.is_library && !entry_.qualifiers.empty());
    uses_.push_back({name, is_lost ? global_space : entry_.space,
                     is_lost ? Way::anywhere : Way::unqualified, symbol});
  }

  void implied(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (const Word known = tokens_.dictionary.find(name)) uses_.push_back({known});
    }
  }

  void look_up(Word name, Index at, std::uint32_t symbol = 0) {
    const Index lead = lead_of(tokens_, at);
    if (tokens_[lead] != word::scope) return unqualified(name, symbol);
    if (!entry_.is_library) return uses_.push_back({name, global_space, Way::anywhere, symbol});
    // After `>` or `)` it is most likely a member, but `a > ::b` is not.
    if (!is_identifier(tokens_[lead - 1]))
      return uses_.push_back({name, global_space, Way::within, symbol});
    for (const Space space : outline_.spaces_at(lead - 1, entry_.space))
      uses_.push_back({name, space, Way::within, symbol});
  }

  void identifier(Index at) {
    if (entry_.is_library &&
        (outline_.reader.declares_inner_name(at) || is_member_access(tokens_, at)))
      return;
    if (!outline_.named(tokens_[at]).empty()) look_up(tokens_[at], at);
    llvm::StringRef spelling = tokens_.spelling(at);
    if (spelling.consume_front("__builtin_")) implied({spelling});
  }

  bool is_range_for(Index at) const {
    if (tokens_[at + 1] != '(') return false;
    for (Index i = at + 2; !tokens_.at(i).closes(); i = tokens_.after(i)) {
      if (tokens_[i] == ':') return true;
    }
    return false;
  }

  bool is_structured_binding(Index at) const {
    ++at;
    while (tokens_[at] == '&' || tokens_[at] == word::specifier) ++at;
    return tokens_[at] == '[';
  }

  /// An operator that is spelt as a name, other than to declare it.
  void named_operator(Index at) {
    const Word before = tokens_[at - 1];
    const Word symbol = tokens_[at + 1];
    if (symbol == word::literal || symbol == word::user_literal)
      return look_up(word::user_literal, at);
    const bool is_only_member =
        symbol == '(' || symbol == '[' || symbol == '=' || symbol == word::arrow;
    const bool follows_type = is_identifier(before) || before == word::builtin_type ||
                              before == word::specifier || before == word::auto_ ||
                              (before == '>' || before == '&' || before == '*');
    if (at != entry_.name_at && !outline_.reader.declares_inner_name(at) && !is_only_member &&
        !follows_type && !is_member_access(tokens_, at)) {
      look_up(word::operator_, at, symbol_at(tokens_, at));
    }
  }

  /// The strings of `asm("...")` and of attributes can name variables and functions.
  void quoted_names(Index at) {
    if (entry_.is_library) return;
    while (tokens_[at + 1] == word::specifier || tokens_[at + 1] == word::inline_) ++at;
    if (tokens_[++at] != '(') return;
    std::string text;
    for (const Index end = tokens_.after(at); at < end; ++at) {
      const llvm::StringRef spelling = tokens_.spelling(at);
      text += tokens_[at] == word::literal ? spelling.split('"').second.rsplit('"').first : " ";
    }
    // `\tname` is a tab and a name.
    for (std::size_t i = 0; (i = text.find('\\', i)) != std::string::npos;) text.replace(i, 2, " ");
    add_uses_in_text(outline_, text, uses_);
  }

  void construct(Index at) {
    switch (tokens_[at]) {
      case word::attribute: return quoted_names(at);
      case word::user_literal: return unqualified(word::user_literal);
      case word::operator_: return named_operator(at);
      case word::typeid_: return implied({"type_info"});
      case word::spaceship:
        return implied({"strong_ordering", "weak_ordering", "partial_ordering"});
      case word::coroutine: return implied({"coroutine_traits", "coroutine_handle"});
      case word::launch:
        return implied(
            {"dim3", "cudaStream_t", "cudaConfigureCall", "__cudaPushCallConfiguration"});
      case word::for_:
        if (!is_range_for(at)) return;
        for (const char* name : {"begin", "end"}) unqualified(tokens_.dictionary.find(name));
        return implied({"initializer_list"});
      case word::auto_:
        if (tokens_[at + 2] == '=' && tokens_[at + 3] == '{') implied({"initializer_list"});
        if (!is_structured_binding(at)) return;
        unqualified(tokens_.dictionary.find("get"));
        return implied({"tuple_size", "tuple_element"});
      case word::namespace_:
        if (tokens_[at - 1] != word::using_) return;
        for (++at; tokens_[at] == word::scope || tokens_[at + 1] == word::scope;) ++at;
        for (const Space space : entry_.is_library ? outline_.spaces_at(at, entry_.space)
                                                   : outline_.spaces_named(tokens_[at]))
          uses_.push_back({word::none, space, Way::opening});
        return;
      default: return;
    }
  }

  const Outline& outline_;
  const Tokens& tokens_;
  const Entry& entry_;
  std::vector<Use>& uses_;
};

}  // namespace

std::uint32_t symbol_at(const Tokens& tokens, Index at) {
  std::uint32_t number = 1;
  for (const char c : tokens.spelling(at + 1).substr(0, 3))
    number = number << 8 | static_cast<unsigned char>(c);
  return number;
}

bool is_member_access(const Tokens& tokens, Index at) {
  // `object.Base::f` and `object.~Alias()` do look a name up outside the class.
  if (tokens[at + 1] == word::scope || tokens[at - 1] == '~') return false;
  const Index lead = lead_of(tokens, at);
  // Any other arrow may come before a result type.
  const Word object = tokens[lead - 1];
  return tokens[lead] == '.' ||
         (tokens[lead] == word::arrow && (object == word::this_ || object > word::override_));
}

void add_uses(const Outline& outline, const Entry& entry, Index begin, Index end,
              std::vector<Use>& uses) {
  UseFinder(outline, entry, uses).find(begin, end);
}

void add_uses_in_text(const Outline& outline, std::string_view text, std::vector<Use>& uses) {
  const auto add = [&](std::string_view name) {
    if (const Word known = outline.tokens.dictionary.find(name); is_identifier(known))
      uses.push_back({known});
  };
  for (const std::string_view name : artifacts::split(text, " \n\t!\"#%&'()*+,-./:;<=>?@[]^{|}~")) {
    add(name);
    // In `_ZN2ns5countE`, each name follows its length.
    for (llvm::StringRef rest = name.starts_with("_Z") ? name : ""; !rest.empty();) {
      rest = rest.drop_until(artifacts::is_digit);
      std::size_t size = 0;
      if (rest.consumeInteger(10, size)) break;
      add(rest.take_front(size));
      rest = rest.substr(size);
    }
  }
}

Words unspelt_names(const Dictionary& dictionary) {
  Words names{word::operator_, word::user_literal};
  for (const char* name : {"begin", "end", "get"}) {
    if (const Word known = dictionary.find(name)) names.push_back(known);
  }
  return names;
}

}  // namespace kbuild::tool::slice
