#include "commands/tune/calls.hpp"

#include <llvm/Support/FileSystem.h>

#include "commands/run/arguments.hpp"
#include "commands/run/elements.hpp"
#include "package/tuning/baking.hpp"
#include "support/process.hpp"
#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

constexpr std::size_t most_calls = 4096;

std::string name_in(llvm::StringRef word) { return word.split('=').first.str(); }
std::string value_in(llvm::StringRef word) { return word.split('=').second.str(); }

std::vector<std::string> size_names(const Signature& signature) {
  const detail::SignatureState& state = detail::state_of(signature);
  std::vector<std::string> names;
  for (const std::uint32_t input : shape_inputs(state))
    names.push_back(state.field_of(input).path());
  return names;
}

/// In decimal, as the loader will look for it.
Expected<std::string> size_word(const std::string& name, std::string_view value) {
  std::int64_t number = 0;
  if (llvm::Error error =
          parse_number(value, Type::of<std::int64_t>(), reinterpret_cast<std::byte*>(&number))) {
    consumeError(std::move(error));
    return usage_error(name, " takes whole numbers, as in ", name, "=1,64, not '", value, "'");
  }
  return cat(name, '=', number);
}

/// The folder is one saved call, or holds them.
Expected<std::vector<RecordedCall>> read_saved_calls(const std::string& folder) {
  std::vector<std::string> names = list_folder(folder);
  if (llvm::is_contained(names, SavedCall::index_name)) names = {""};
  std::vector<RecordedCall> calls;
  for (const std::string& name : names) {
    const std::string path = name.empty() ? folder : cat(folder, '/', name);
    if (name.starts_with('.') || !llvm::sys::fs::exists(cat(path, '/', SavedCall::index_name)))
      continue;
    SavedCall saved = KBUILD_TRY(SavedCall::read(path));
    if (!saved.family.empty())
      calls.push_back(
          {without_package(saved.family), shell_words(saved.selection), std::move(saved)});
  }
  if (calls.empty())
    return failure(folder,
                   " has no saved call of a family; run your program with KBUILD_CAPTURE set");
  return calls;
}

}  // namespace

std::string value_of(const CallWords& words, const std::string& name) {
  const auto word = std::ranges::find(words, name, name_in);
  return word != words.end() ? value_in(*word) : "";
}

void set_word(CallWords& words, const std::string& word) {
  const auto known = std::ranges::find(words, name_in(word), name_in);
  (known != words.end() ? *known : words.emplace_back()) = word;
}

Expected<std::size_t> bytes_of_call(const artifacts::Container& variant,
                                    const CallWords& call) try {
  const Signature signature = signature_of(variant);
  const CallArguments given = KBUILD_TRY(CallArguments::parse(
      signature, with_buffers(signature, call), 0, CallArguments::Shapes::ignored));
  const detail::CallPlan plan(signature, given.described(), given.with_grid());
  if (!plan.restricted_overlaps().empty()) return failure(plan.restricted_overlaps()[0].message);
  std::size_t bytes = 0;
  for (const detail::CallPlan::Buffer& buffer : plan.buffers())
    bytes += detail::element_count(*buffer.layout.shape) * buffer.layout.type->size();
  return bytes;
} catch (const Error& error) {
  return failure(error.what());
}

bool takes(const artifacts::Container& variant, const CallWords& call) {
  return !errorToBool(bytes_of_call(variant, call).takeError());
}

llvm::Error check_call(const Rivals& rivals, const CallWords& call) {
  if (llvm::any_of(rivals, [&](const auto* variant) { return takes(*variant, call); }))
    return llvm::Error::success();
  return failure("no variant takes the call '", join(call, " "), "'\n  ",
                 toString(bytes_of_call(*rivals[0], call).takeError()));
}

Expected<CallWords> with_inferred_sizes(const Rivals& rivals, CallWords call) {
  std::optional<std::string> refusal;
  for (const artifacts::Container* variant : rivals) {
    const Signature signature = signature_of(*variant);
    try {
      const CallArguments given =
          KBUILD_TRY(CallArguments::parse(signature, with_buffers(signature, call), 0));
      llvm::append_range(
          call, detail::CallPlan(signature, given.described(), given.with_grid()).inferred());
      return call;
    } catch (const Error& error) {
      if (!refusal) refusal = error.what();
    }
  }
  return failure("no variant takes the call '", join(call, " "), "'\n  ", refusal.value_or(""));
}

Expected<std::vector<RecordedCall>> read_recorded_calls(const std::string& path) {
  if (llvm::sys::fs::is_directory(path)) return read_saved_calls(path);
  const std::string text = KBUILD_TRY(read_text(path));
  std::vector<RecordedCall> calls;
  for (const llvm::StringRef line : artifacts::split(text, "\r\n")) {
    const CallWords words = shell_words(line.str());
    if (words.empty() || words[0].starts_with('#')) continue;
    const auto has_value = [](const std::string& word) { return !value_in(word).empty(); };
    if (words[0].find("::") == std::string::npos ||
        !llvm::all_of(llvm::drop_begin(words), has_value)) {
      return failure(path, " has the line '", line.take_front(60).str(),
                     "', which is not a call; KBUILD_RECORD writes lines such as "
                     "'pkg::mod::fn n=1024'");
    }
    calls.push_back({without_package(words[0]), {words.begin() + 1, words.end()}});
  }
  if (calls.empty()) return failure(path, " has no call; run your program with KBUILD_RECORD set");
  return calls;
}

std::optional<CallWords> without_selection(const artifacts::Variant& variant,
                                           const CallWords& words) {
  CallWords rest;
  for (const std::string& word : words) {
    const auto axis = std::ranges::find(variant.values, name_in(word), &artifacts::AxisValue::axis);
    const std::string values = value_in(word);
    const auto is_this = [&](std::string_view value) {
      return value == axis->label.name || value == axis->spelling;
    };
    if (axis == variant.values.end() || axis->is_tuned) {
      rest.push_back(word);
    } else if (llvm::none_of(artifacts::split(values, ","), is_this)) {
      return std::nullopt;
    }
  }
  return rest;
}

Expected<std::vector<CallWords>> combine_calls(const Signature& signature,
                                               const std::vector<CallWords>& bases,
                                               const CallWords& words) {
  const std::vector<std::string> sizes = size_names(signature);
  std::vector<CallWords> calls = bases;
  for (const std::string& word : words) {
    std::string name = name_in(word);
    const std::string parameter = name.substr(0, name.find('.'));
    const detail::SignatureState& state = detail::state_of(signature);
    if (!name.starts_with(CallArguments::variable_prefix) &&
        !llvm::is_contained(state.contract.grid_names, name)) {
      const std::size_t position = KBUILD_TRY(find_parameter(signature, parameter));
      name.replace(0, parameter.size(), state.field_of(position).path());
    }
    const std::string values = value_in(word);
    CallWords choices{cat(name, '=', values)};
    if (llvm::is_contained(sizes, name)) {
      choices.clear();
      for (const std::string_view value : artifacts::split(values, ","))
        choices.push_back(KBUILD_TRY(size_word(name, value)));
    }
    if (choices.empty() || calls.size() * choices.size() > most_calls)
      return usage_error("the sizes must make from 1 to ", most_calls, " combinations");
    for (const CallWords& call : std::exchange(calls, {})) {
      for (const std::string& choice : choices) set_word(calls.emplace_back(call), choice);
    }
  }
  return calls;
}

CallWords shape_of(const Signature& signature, const CallWords& words) {
  CallWords shape;
  for (const std::string& name : size_names(signature)) {
    const auto word = std::ranges::find(words, name, name_in);
    if (word != words.end()) shape.push_back(*word);
  }
  return shape;
}

std::vector<CallWords> thinned(const Signature& signature, const std::vector<CallWords>& calls) {
  using Sizes = std::vector<artifacts::Constant>;
  const auto is_near = [](const artifacts::Constant& a, const artifacts::Constant& b) {
    return a == b || (4 * a.value() < 5 * b.value() && 4 * b.value() < 5 * a.value());
  };
  std::vector<CallWords> kept;
  std::vector<Sizes> known;
  for (const CallWords& call : calls) {
    const Sizes sizes = sizes_in(shape_of(signature, call));
    if (llvm::any_of(known,
                     [&](const Sizes& one) { return std::ranges::equal(one, sizes, is_near); }))
      continue;
    known.push_back(sizes);
    kept.push_back(call);
  }
  return kept;
}

std::vector<std::size_t> buffers_left_out(const Signature& signature, const CallWords& words) {
  std::vector<std::size_t> inputs;
  const detail::SignatureState& state = detail::state_of(signature);
  for (std::size_t input = 0; input < state.slots.size(); ++input) {
    const detail::Slot& slot = state.slots[input];
    const std::string path = state.field_of(input).path();
    if (slot.kind != artifacts::ParamKind::pointer ||
        std::ranges::find(words, path, name_in) != words.end()) {
      continue;
    }
    // A member that the contract says nothing of may go unused.
    if (input >= state.parameter_count && slot.nullable && !slot.extent) continue;
    const bool has_numbers = slot.takes_any_element || Lanes::of(*slot.type).lane != nullptr;
    if (has_numbers) inputs.push_back(input);
  }
  return inputs;
}

CallWords with_buffers(const Signature& signature, CallWords words) {
  const detail::SignatureState& state = detail::state_of(signature);
  for (const std::size_t input : buffers_left_out(signature, words)) {
    const detail::Slot& slot = state.slots[input];
    const bool is_output = state.contract.rule(input).output ||
                           (slot.writable && detail::is_made_of_integers(*slot.type));
    words.push_back(state.field_of(input).path() + (is_output ? "=out" : "=random"));
  }
  return words;
}

llvm::Error require_integers(const Signature& signature, const CallWords& words) {
  const detail::SignatureState& state = detail::state_of(signature);
  std::vector<std::string> names;
  for (const std::size_t input : buffers_left_out(signature, words)) {
    const detail::Slot& slot = state.slots[input];
    if (!slot.writable && detail::is_made_of_integers(*slot.type))
      names.push_back(state.field_of(input).path());
  }
  return names.empty() ? llvm::Error::success() : ask_for_integers(names);
}

llvm::Error ask_for_integers(const std::vector<std::string>& names) {
  return failure("the kernel reads integers from ", join(names, " and "),
                 ", and with made-up ones a wrong variant could pass\n  give them, as in ",
                 names[0], "=iota, zeros, 0,4,8 or FILE.npy; where any bits will do, say ",
                 names[0], "=random");
}

}  // namespace kbuild::tool
