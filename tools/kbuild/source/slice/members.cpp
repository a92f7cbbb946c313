#include "source/slice/members.hpp"

#include <llvm/ADT/STLExtras.h>

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// Whether a function has a parameter of the class itself, which every call must then give.
bool takes_class(const Tokens& tokens, const Declaration& function, Word class_name) {
  bool takes = false;
  int depth = 0;  // in template arguments
  for (Index at = function.params_at + 1; !tokens.at(at).closes(); at = tokens.after(at)) {
    if (tokens[at] == '=') return false;
    depth += (tokens[at] == '<' ? 1 : 0) - (tokens[at] == '>' ? 1 : 0);
    takes = takes || (depth == 0 && tokens[at] == class_name && tokens[at + 1] != word::scope);
  }
  return takes;
}

/// A friend that takes its class is found only through that class. Any other that is defined
/// here may be called by code that never names the class.
void note_friend(const Tokens& tokens, const Declaration& member, bool is_generic,
                 Declaration& owner) {
  if (member.params_at == 0 || member.names.empty()) return;
  const Word name = member.names[0];
  owner.friends.push_back(name);
  if (member.bodies.empty() || takes_class(tokens, member, owner.class_name)) return;
  if (is_identifier(name)) owner.defined_friends.push_back(name);
  if (is_generic && member.bodies[0].is_eager) owner.injected_friends.push_back(member.name_at);
}

void note_conversions(const Tokens& tokens, const Declaration& member, Declaration& owner) {
  const bool may_inherit_constructors = member.kind == Kind::using_declaration;
  if (member.kind == Kind::unread || may_inherit_constructors) owner.converts_from_anything = true;
  if (member.kind == Kind::unread && tokens.mentions(member.begin, member.end, word::operator_))
    owner.converts_to_anything = true;
  if (member.kind != Kind::function || member.is_explicit || member.params_at == 0) return;
  if (member.names[0] == word::operator_) {
    const auto is_in_target = [&](Word name) {
      return tokens.mentions(member.name_at, member.params_at, name);
    };
    if (llvm::any_of(member.template_params, is_in_target) || is_in_target(word::auto_))
      owner.converts_to_anything = true;
  }
  if (member.names[0] != owner.class_name) return;
  if (member.is_template) owner.converts_from_anything = true;
  // A parameter's type is its first name, or the last part of that.
  for (Index i = member.params_at + 1; !tokens.at(i).closes(); i = tokens.after(i)) {
    if (tokens[i] == word::specifier || tokens[i] == word::scope || tokens[i + 1] == word::scope)
      continue;
    if (tokens[i] == word::builtin_type || is_identifier(tokens[i])) {
      owner.converts_from.push_back(tokens[i]);
    } else {
      owner.converts_from_anything = true;
    }
    break;
  }
}

}  // namespace

void add_member(const Tokens& tokens, const Declaration& member, bool is_generic,
                Declaration& owner) {
  owner.bodies.append(member.bodies);
  owner.converts_to_anything = owner.converts_to_anything || member.converts_to_anything;
  owner.kernel_count += member.kernel_count;
  owner.promises.append(member.promises);
  owner.friends.append(member.friends);
  owner.defined_friends.append(member.defined_friends);
  owner.injected_friends.append(member.injected_friends);
  if (member.is_friend) {
    note_friend(tokens, member, is_generic, owner);
  } else {
    note_conversions(tokens, member, owner);
  }
}

}  // namespace kbuild::tool::slice
