#pragma once

#include "commands/diff/changes.hpp"
#include "support/json.hpp"

namespace kbuild::tool {

std::string changes_as_text(const Changes& changes);
/// A pull request's comment has a limit, so this lists only the worst.
std::string changes_as_markdown(const Changes& changes);
Json::Object changes_as_json(const Changes& changes);

}  // namespace kbuild::tool
