#include "source/slice/conditions.hpp"

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// A parameter or template argument of the form `const ns::Class<...>&`.
struct ClassMention {
  Word name = word::none;   ///< none where the form is any other
  bool is_deduced = false;  ///< an argument is a parameter of the template, as in `Class<char, T>`
  bool is_pointer = false;
};

bool is_standard(const Outline& outline, const Entry& entry) {
  return outline.qualified_name(entry).find("std::") != std::string::npos;
}

class ConditionFinder {
 public:
  ConditionFinder(const Outline& outline, const Entry& entry)
      : outline_(outline), tokens_(outline.tokens), entry_(entry) {}

  /// Of the list that opens at `open`. Where it cannot be read, one of no form ends it.
  std::vector<ClassMention> mentions(Index open, Index close, bool has_names) const {
    std::vector<ClassMention> list;
    for (Index begin = open + 1, at = begin; at <= close;) {
      if (at == close || tokens_[at] == ',') {
        list.push_back(mention(begin, at, has_names));
        begin = ++at;
      } else if (tokens_[at] != '<') {
        at = tokens_.after(at);
      } else if (const auto end = outline_.reader.after_arguments(at); end && *end <= close) {
        at = *end;
      } else {
        return {{}};
      }
    }
    return list;
  }

  Condition of_specialization() const {
    Condition condition;
    const auto end = outline_.reader.after_arguments(entry_.arguments_at);
    for (const ClassMention& argument : mentions(entry_.arguments_at, end.value_or(1) - 1, false)) {
      if (argument.name != word::none) condition.all_of.push_back(argument.name);
    }
    return condition;
  }

  Condition of_overload() const {
    Condition condition;
    for (const ClassMention& param : params()) {
      if (param.is_deduced) condition.all_of.push_back(param.name);
    }
    return condition;
  }

  /// One operand of an overloaded operator is a class or an enumeration. It fits a parameter of
  /// another class only through one of that class's constructors.
  Condition of_operator() const {
    Condition condition{.yields_to_conversion = true};
    std::vector<ClassMention> operands = params();
    const std::string_view last = tokens_.spelling(entry_.params_at - 1);
    // The right side of an assignment may be a braced list, and `++` takes an int as a mark.
    const bool is_step = last == "--" || (last == "+" && tokens_[entry_.params_at - 2] == '+');
    const bool assigns = last == "=" || last == "<<=" || tokens_[entry_.params_at - 2] == '>';
    bool knows_all = true;
    for (const ClassMention& operand :
         llvm::ArrayRef<ClassMention>(operands).take_front(is_step ? 1 : 2)) {
      const auto sources = operand.is_pointer ? std::nullopt : sources_of(operand.name);
      const bool may_be_list = assigns && &operand != operands.data();
      if (!may_be_list && operand.is_deduced) condition.deduced.push_back(operand.name);
      if (!may_be_list && (operand.is_deduced || (sources && sources->empty())))
        condition.all_of.push_back(operand.name);
      knows_all = knows_all && sources;
      if (!sources) continue;
      condition.any_of.push_back(operand.name);
      llvm::copy_if(*sources, std::back_inserter(condition.any_of), is_identifier);
    }
    const Word stream = tokens_.dictionary.find("ios_base");
    if (stream != word::none && is_for_any_stream(operands)) condition.deduced.push_back(stream);
    // The standard library has no operator that is meant for operands which all need converting.
    if (!knows_all && is_standard(outline_, entry_)) {
      for (const ClassMention& operand : operands) {
        if (operand.name != word::none) condition.any_of.push_back(operand.name);
      }
      knows_all = !entry_.is_template || llvm::all_of(operands, [](const ClassMention& one) {
        return one.name != word::none;
      }) || mentions_null(entry_.params_at);
    }
    if (!knows_all || !condition.all_of.empty()) condition.any_of.clear();
    return condition;
  }

  /// A static assertion is checked once the slice has all of the user's that it speaks of.
  Condition of_assertion() const {
    Condition condition;
    for (Index at = entry_.begin; at < entry_.end; ++at) {
      const auto is_users = [&](EntryId id) {
        const Entry& other = outline_.entries[id];
        return !other.is_library && other.kind != Kind::namespace_name;
      };
      if (is_identifier(tokens_[at]) && llvm::any_of(outline_.named(tokens_[at]), is_users))
        condition.all_of.push_back(tokens_[at]);
    }
    return condition;
  }

 private:
  std::vector<ClassMention> params() const {
    return mentions(entry_.params_at, tokens_.at(entry_.params_at).extent, true);
  }

  /// `operator<<(Stream&&, const T&)` and its like, which take only what derives from `ios_base`.
  bool is_for_any_stream(llvm::ArrayRef<ClassMention> operands) const {
    const std::string_view first = tokens_.spelling(entry_.name_at + 1);
    const bool is_shift = first == "<<" || (first == ">" && tokens_[entry_.name_at + 2] == '>');
    return is_shift && is_standard(outline_, entry_) && operands.size() == 2 &&
           is_template_param(tokens_[entry_.params_at + 1]) && operands[1].name == word::none;
  }

  bool mentions_null(Index open) const {
    return tokens_.spelling(open + 1) == "nullptr_t" ||
           tokens_.spelling(tokens_.at(open).extent - 1) == "nullptr_t";
  }

  bool is_template_param(Word name) const {
    return llvm::is_contained(entry_.template_params, name);
  }

  bool names_class(Index at) const {
    // After a qualified name, the look-up starts in some other scope.
    return entry_.qualifiers.empty() ? outline_.names_class(at, entry_)
                                     : outline_.names_only_classes(tokens_[at]);
  }

  bool has_deduced_argument(Index open, Index close) const {
    // Past a nested list or an expression, a parameter may stand where nothing is deduced.
    for (Index at = open + 1; at < close; at += 2) {
      const Word next = tokens_[at + 1];
      if (is_template_param(tokens_[at]) && (next == ',' || next == '>' || next == word::ellipsis))
        return true;
      if (next != ',') break;
    }
    return false;
  }

  ClassMention mention(Index at, Index end, bool has_name) const {
    while (tokens_[at] == word::specifier || tokens_[at] == word::scope ||
           (tokens_[at + 1] == word::scope && !is_template_param(tokens_[at]) &&
            !outline_.spaces_at(at, entry_.space).empty())) {
      ++at;
    }
    ClassMention found{tokens_[at++]};
    if (!is_identifier(found.name) || is_template_param(found.name) || !names_class(at - 1)) {
      return {};
    }
    if (tokens_[at] == '<') {
      const Index open = at;
      at = outline_.reader.after_arguments(open).value_or(end + 1);
      found.is_deduced = at <= end && has_deduced_argument(open, at - 1);
    }
    for (; tokens_[at] == word::specifier || tokens_[at] == '&' || tokens_[at] == '*'; ++at)
      found.is_pointer = found.is_pointer || tokens_[at] == '*';
    if (has_name && is_identifier(tokens_[at])) ++at;
    return at == end ? found : ClassMention{};
  }

  /// The types that convert to a class, if all are known: other classes, or `word::builtin_type`.
  std::optional<Words> sources_of(Word name) const {
    if (name == word::none) return std::nullopt;
    Words sources;
    for (const EntryId id : outline_.named(name)) {
      const Entry& definition = outline_.entries[id];
      if (definition.converts_from_anything) return std::nullopt;
      for (const Word source : definition.converts_from) {
        if (is_identifier(source) && (llvm::is_contained(definition.template_params, source) ||
                                      !outline_.names_only_classes(source))) {
          return std::nullopt;
        }
        if (source != name) sources.push_back(source);
      }
    }
    return sources;
  }

  const Outline& outline_;
  const Tokens& tokens_;
  const Entry& entry_;
};

/// The first of a name stays, so that a using-declaration or a qualified call finds something.
bool is_later_overload(const Outline& outline, EntryId id) {
  const Entry& entry = outline.entries[id];
  return llvm::any_of(outline.named(entry.names[0]), [&](EntryId other) {
    return other < id && outline.entries[other].space == entry.space;
  });
}

}  // namespace

Condition condition_of(const Outline& outline, EntryId id) {
  const Entry& entry = outline.entries[id];
  const ConditionFinder finder(outline, entry);
  if (entry.kind == Kind::assertion) return finder.of_assertion();
  if (!entry.is_library) return {};
  if (entry.arguments_at != 0 && entry.defined_friends.empty()) return finder.of_specialization();
  if (entry.kind != Kind::function || entry.owner != word::none || entry.names.size() != 1)
    return {};
  if (entry.names[0] == word::operator_) {
    const Word symbol = outline.tokens[entry.name_at + 1];
    return symbol == word::allocation ? Condition{} : finder.of_operator();
  }
  // With explicit template arguments, a call could convert its argument to the class. The standard
  // library's overloads, such as those of `swap` and `abs`, are not called so.
  return entry.is_template && is_standard(outline, entry) && is_later_overload(outline, id)
             ? finder.of_overload()
             : Condition{};
}

}  // namespace kbuild::tool::slice
