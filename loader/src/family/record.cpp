// KBUILD_RECORD.

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <set>

#include "artifacts/text.hpp"
#include "family/family_state.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::ParamKind;
using Kind = ArgumentData::Kind;

/// Nothing for a value that `kbuild tune` makes up, or must be told.
std::optional<std::string> word_for(const SignatureState& variant, std::size_t input,
                                    std::span<const Argument> args) {
  const Slot& slot = variant.slots[input];
  const ArgumentData& given = Access::data(args[slot.param]);
  const Reading reading = Reading::of(variant, input);
  const std::uint64_t bits = reading.in(args);
  if (slot.kind == ParamKind::pointer) {
    if (bits == 0 && slot.nullable) return "null";
    if (slot.extent || reading.is_member || given.kind != Kind::buffer) return std::nullopt;
    if (is_made_of_integers(*slot.type)) return std::nullopt;
    return cat("random:", given.words[1]);
  }
  if (slot.kind <= ParamKind::unsigned_integer || slot.kind == ParamKind::enumeration)
    return reading.is_signed ? cat(static_cast<std::int64_t>(bits)) : cat(bits);
  if (slot.kind == ParamKind::value && variant.field_of(input).item.definition) return "zeros";
  const NumberType* number = given.kind <= Kind::value ? NumberType::of(*given.type) : nullptr;
  return number != nullptr ? std::optional(number_text(*number, given.words)) : std::nullopt;
}

}  // namespace

void record_call(const std::string& path, const SignatureState& variant,
                 std::span<const Argument> args) {
  const artifacts::Variant& about = *variant.info.variant;
  std::string line = about.family;
  if (!about.selection().empty()) line += ' ' + about.selection();
  for (std::size_t input = 0; input < variant.slots.size(); ++input) {
    if (const auto word = word_for(variant, input, args))
      line += cat(' ', variant.field_of(input).path(), '=', *word);
  }
  static std::mutex mutex;
  static std::set<std::string>& written = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (!written.insert(path + line).second) return;
  // Appended as one piece, so that several processes can share the file.
  std::FILE* file = std::fopen(path.c_str(), "ae");
  const bool is_written = file != nullptr && std::fputs((line + '\n').c_str(), file) >= 0;
  if ((file != nullptr && std::fclose(file) == 0 && is_written) || !written.insert(path).second)
    return;
  std::fputs(
      cat("kbuild: warning: cannot write KBUILD_RECORD, ", path, ": ", std::strerror(errno), '\n')
          .c_str(),
      stderr);
}

}  // namespace kbuild::detail
