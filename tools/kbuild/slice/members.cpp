#include "slice/members.hpp"

#include <llvm/ADT/STLExtras.h>

namespace kbuild::tool::slice {
namespace {

using Kind = Declaration::Kind;

/// A friend that takes its class is found only through that class. Any other that is defined
/// here may be called by code that never names the class.
void note_friend(const Tokens& tokens, const Declaration& member, bool is_generic,
                 Declaration& owner) {
  if (member.bodies.empty() || member.kind != Kind::function || member.params_at == 0 ||
      tokens.mentions(member.params_at, tokens.after(member.params_at), owner.class_name) ||
      !is_identifier(member.names[0])) {
    return;
  }
  owner.defined_friends.push_back(member.names[0]);
  const bool is_constant =
      member.is_constexpr || tokens.mentions(member.begin, member.name_at, word::auto_);
  owner.injects_friend = owner.injects_friend || (is_generic && is_constant);
}

void note_conversions(const Tokens& tokens, const Declaration& member, Declaration& owner) {
  const bool may_inherit_constructors = member.kind == Kind::using_declaration;
  if (member.kind == Kind::unread || may_inherit_constructors) owner.converts_from_anything = true;
  if (member.kind == Kind::unread && tokens.mentions(member.begin, member.end, word::operator_))
    owner.converts_to_anything = true;
  if (member.kind != Kind::function || member.is_explicit || member.params_at == 0) return;
  if (member.names[0] == word::operator_ && member.is_template) {
    Index type = member.name_at + 1;
    while (tokens[type] == word::specifier) ++type;
    if (llvm::is_contained(member.template_params, tokens[type]) || tokens[type] == word::auto_)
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
  owner.injects_friend = owner.injects_friend || member.injects_friend;
  owner.defined_friends.append(member.defined_friends);
  if (member.is_friend) {
    note_friend(tokens, member, is_generic, owner);
  } else {
    note_conversions(tokens, member, owner);
  }
}

}  // namespace kbuild::tool::slice
