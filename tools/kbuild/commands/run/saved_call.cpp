#include "commands/run/saved_call.hpp"

#include <llvm/Support/FileSystem.h>

#include "commands/run/arguments.hpp"
#include "commands/run/elements.hpp"
#include "commands/run/values.hpp"
#include "support/json.hpp"
#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view newest_format = "1";

/// An object that may be absent. `known` are the names that it may have, unless that is empty.
Expected<Json::Object> object_in(const Json::Object& holder, const std::string& name,
                                 std::initializer_list<std::string_view> known = {}) {
  if (!holder.contains(name)) return Json::Object();
  const std::optional<Json::Object> members = holder.at(name).members();
  if (!members) return failure('"', name, "\" is not an object");
  for (const auto& [key, value] : *members) {
    if (known.size() != 0 && !llvm::is_contained(known, key))
      return failure('"', name, "\" has \"", key, "\", which is not one of ", join(known, ", "));
  }
  return *members;
}

/// A list's items are joined by `separator`.
Expected<std::string> word_of(const std::string& name, const Json& value,
                              std::string_view separator) {
  std::vector<std::string> words;
  for (const Json& item : value.items().value_or(Json::Array{value})) {
    const std::optional<std::string> word = item.word();
    if (!word) return failure('"', name, "\" is not a number, a string or a list of those");
    words.push_back(*word);
  }
  return join(words, separator);
}

Expected<LaunchOptions> options_in(const Json::Object& top, const std::string& key) {
  LaunchOptions options;
  const std::map<std::string, Dim3*> lists{
      {"grid", &options.grid}, {"block", &options.block}, {"cluster", &options.cluster}};
  for (const auto& [name, value] : KBUILD_TRY(
           object_in(top, key, {"grid", "block", "cluster", "shared_bytes", "cooperative"}))) {
    const std::string text = KBUILD_TRY(word_of(name, value, ","));
    if (name == "cooperative") {
      options.cooperative = text == "true";
      continue;
    }
    const std::optional<Dim3> sizes = parse_sizes(text);
    if (!sizes) return failure('"', name, "\" is not one to three sizes");
    if (name == "shared_bytes") options.shared_bytes = sizes->x;
    if (lists.contains(name)) *lists.at(name) = *sizes;
  }
  return options;
}

class CallReader {
 public:
  explicit CallReader(const std::string& folder) : folder_(folder) {}

  Expected<SavedCall> read(const Json& json) {
    Json::Object top = json.members().value_or(Json::Object());
    const std::string format = top["format"].word().value_or("");
    if (format == "null" || format.empty() || !llvm::all_of(format, artifacts::is_digit))
      return failure("it has no \"format\" number, so it is no saved call");
    if (format != newest_format)
      return failure("it has format ", format, ", and this kbuild reads ", newest_format,
                     "; update kbuild");
    call_.family = top["family"].string().value_or("");
    call_.selection = top["selection"].string().value_or("");
    call_.options = KBUILD_TRY(options_in(top, "options"));
    call_.geometry = KBUILD_TRY(options_in(top, "geometry"));
    const Json::Object arguments = KBUILD_TRY(object_in(top, "arguments"));
    for (const auto& [name, value] : arguments) {
      if (value.members()) {
        KBUILD_CHECK(read_buffer(
            name,
            KBUILD_TRY(object_in(arguments, name, {"before", "after", "address", "type", "map"}))));
      } else {
        call_.words.push_back(cat(name, '=', KBUILD_TRY(word_of(name, value, ","))));
      }
    }
    const Json::Object variables = KBUILD_TRY(object_in(top, "variables"));
    for (const auto& [name, value] : variables)
      KBUILD_CHECK(read_variable(
          name, KBUILD_TRY(object_in(variables, name, {"before", "after", "is_initial"}))));
    return std::move(call_);
  }

 private:
  Expected<std::string> file_in(const std::string& name, Json::Object facts,
                                const char* key) const {
    const std::optional<std::string> file = facts[key].string();
    if (!file) return failure('"', name, "\" has no file for \"", key, '"');
    const std::string path = cat(folder_, '/', *file);
    KBUILD_CHECK(ArrayFile::open(path).takeError());
    return path;
  }

  llvm::Error read_buffer(const std::string& name, const Json::Object& facts) {
    call_.before[name] = KBUILD_TRY(file_in(name, facts, "before"));
    if (facts.contains("after")) call_.after[name] = KBUILD_TRY(file_in(name, facts, "after"));
    call_.words.push_back(cat(name, '=', call_.before[name]));
    Json::Object parts = KBUILD_TRY(object_in(facts, "map"));
    if (facts.contains("address")) parts["at"] = facts.at("address");
    if (facts.contains("type")) parts["type"] = facts.at("type");
    for (const auto& [part, value] : parts)
      call_.words.push_back(cat(name, '.', part, '=', KBUILD_TRY(word_of(part, value, "x"))));
    return llvm::Error::success();
  }

  llvm::Error read_variable(const std::string& name, Json::Object facts) {
    const std::string before = KBUILD_TRY(file_in(name, facts, "before"));
    const bool is_initial = facts["is_initial"].word() == "true";
    if (!is_initial) call_.words.push_back(cat(CallArguments::variable_prefix, name, '=', before));
    if (!facts.contains("after")) return llvm::Error::success();
    const std::string after = KBUILD_TRY(file_in(name, facts, "after"));
    // A table that nothing writes is the source's to change.
    if (!is_initial || after != before) call_.variables_after[name] = after;
    return llvm::Error::success();
  }

  std::string folder_;
  SavedCall call_;
};

}  // namespace

Expected<SavedCall> SavedCall::read(const std::string& folder) {
  const std::string path = cat(folder, '/', index_name);
  if (llvm::sys::fs::is_directory(folder) && !llvm::sys::fs::exists(path))
    return failure(folder, " has no ", index_name, "; name the folder of one saved call");
  auto json = Json::parse(KBUILD_TRY(read_text(path)));
  auto call = json ? CallReader(folder).read(*json) : json.takeError();
  if (call) return call;
  return failure("cannot read the saved call ", path, ": ", toString(call.takeError()),
                 "\n  mend it, or capture the call again");
}

Expected<CallWords> SavedCall::words_for(const Signature& signature) const {
  const detail::SignatureState& state = detail::state_of(signature);
  CallWords own = words;
  for (std::size_t input = 0; input < state.slots.size(); ++input) {
    const detail::Slot& slot = state.slots[input];
    const std::string path = state.field_of(input).path();
    if (!before.contains(path)) continue;
    if (slot.kind == artifacts::ParamKind::pointer && slot.type->name().ends_with('*'))
      return failure("cannot replay the call: ", path,
                     " holds pointers, and saved ones would be stale");
    const artifacts::Contract::Rule& rule = state.contract.rule(input);
    if (!rule.output || rule.zeroed || slot.takes_any_element) continue;
    const Shape shape =
        KBUILD_TRY(ArrayFile::open(before.at(path))).layout_as(*slot.type).shape.value_or(Shape());
    *llvm::find(own, cat(path, '=', before.at(path))) =
        cat(path, "=out:", shape.empty() ? "1" : join(shape, "x"));
  }
  return own;
}

LaunchOptions SavedCall::options_for(const Signature& signature) const {
  const artifacts::Contract& contract = detail::state_of(signature).contract;
  LaunchOptions own = options;
  if (!own.grid.x.is_set() && contract.grid.empty()) own.grid = geometry.grid;
  if (!own.block.x.is_set() && contract.block.empty()) own.block = geometry.block;
  if (!own.shared_bytes.is_set() && !contract.shared) own.shared_bytes = geometry.shared_bytes;
  return own;
}

}  // namespace kbuild::tool
