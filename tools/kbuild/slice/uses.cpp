#include "slice/uses.hpp"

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
  }

 private:
  void unqualified(Word name, bool ignores_types = false) {
    const bool is_lost = entry_.space == unknown_space;
    uses_.push_back({name, is_lost ? global_space : entry_.space,
                     is_lost ? Way::anywhere : Way::unqualified, ignores_types});
  }

  void implied(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      if (const Word known = tokens_.dictionary.find(name)) uses_.push_back({known});
    }
  }

  void look_up(Word name, Index at, bool ignores_types = false) {
    const Index lead = lead_of(tokens_, at);
    if (tokens_[lead] != word::scope) return unqualified(name, ignores_types);
    // After `>` or `)` it is most likely a member, but `a > ::b` is not.
    if (!is_identifier(tokens_[lead - 1]))
      return uses_.push_back({name, global_space, Way::within, ignores_types});
    for (const Space space : outline_.spaces_at(lead - 1, entry_.space))
      uses_.push_back({name, space, Way::within, ignores_types});
  }

  void identifier(Index at) {
    if (outline_.reader.member_names()[at] || is_member_access(tokens_, at)) return;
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
    if (at != entry_.name_at && !outline_.reader.member_names()[at] && !is_only_member &&
        !follows_type && !is_member_access(tokens_, at)) {
      look_up(word::operator_, at, true);
    }
  }

  void construct(Index at) {
    switch (tokens_[at]) {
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
        for (const Space space : outline_.spaces_at(at, entry_.space))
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

std::vector<Use> uses_of_appendix(const Outline& outline, std::string_view text) {
  std::vector<Use> uses;
  for (const std::string_view name : artifacts::split(text, " \n\t!\"#%&'()*+,-./:;<=>?[]^{|}~")) {
    if (const Word known = outline.tokens.dictionary.find(name); is_identifier(known))
      uses.push_back({known});
  }
  return uses;
}

}  // namespace kbuild::tool::slice
