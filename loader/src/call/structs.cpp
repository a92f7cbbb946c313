#include "call/structs.hpp"

#include "cuda/context.hpp"
#include "cuda/provenance.hpp"

namespace kbuild::detail {

using artifacts::Field;

MemberInputs::MemberInputs(const SignatureState& own, std::span<const Field> members) {
  artifacts::Contract contract = own.contract;
  for (std::size_t i = 0; i < contract.members.size(); ++i)
    inputs_[contract.members[i].field.path()] = own.parameter_count + i;
  for (const Field& member : members) {
    if (inputs_.emplace(member.path(), own.parameter_count + contract.members.size()).second)
      contract.members.push_back({member, {member.path()}});
  }
  signature_ = std::make_unique<SignatureState>(own.info, std::move(contract));
}

std::optional<std::size_t> MemberInputs::input_of(const Field& member) const {
  const auto found = inputs_.find(member.path());
  return found != inputs_.end() ? std::optional(found->second) : std::nullopt;
}

bool MemberInputs::may_be_left_out(const Field& member) const {
  const auto input = input_of(member);
  return member.is_in_union || member.size() == 0 ||
         (member.is_pointer() && input && signature_->slots[*input].nullable);
}

Argument StructArguments::begin(const SignatureState& signature, std::size_t param) {
  const Type& type = *signature.slots[param].type;
  members_.resize(signature.slots.size() - signature.parameter_count);
  structs_[param].resize(type.size());
  return Argument::value(structs_[param].data(), type);
}

void StructArguments::note_buffers() const {
  bool is_first = true;
  for (const std::optional<Argument>& member : members_) {
    const ArgumentData* given = member ? &Access::data(*member) : nullptr;
    if (given == nullptr || given->kind != ArgumentData::Kind::buffer || given->context == nullptr)
      continue;
    if (!given->context->api.saves_calls) return;
    if (std::exchange(is_first, false)) buffers_in_structs().clear();
    buffers_in_structs().push_back(*given);
  }
}

void StructArguments::write(Call& checked, std::span<Argument> args, bool are_final) {
  const SignatureState& signature = checked.signature();
  for (std::size_t input = args.size(); input < signature.slots.size(); ++input) {
    if (is_empty() || !members_[input - args.size()]) continue;
    write_field(signature.contract.members[input - args.size()].field, checked.pointers()[input],
                structs_[signature.slots[input].param].data());
  }
  note_buffers();
  for (const auto& [param, bytes] : structs_) {
    const Argument value = Argument::value(bytes.data(), *signature.slots[param].type);
    args[param] = are_final ? unchecked(value) : value;
  }
}

}  // namespace kbuild::detail
