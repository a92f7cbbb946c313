#include "call/arguments.hpp"

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"
#include "cuda/pointer.hpp"

namespace kbuild::detail {

using artifacts::ParamKind;

Signature signature_of(const artifacts::Container& artifact) {
  return Access::wrap<Signature>(
      std::make_shared<const SignatureState>(*artifact.kernel, artifact.contract));
}

std::vector<std::uint32_t> shape_inputs(const SignatureState& signature) {
  std::vector<std::uint32_t> inputs;
  for (std::uint32_t i = 0; i < signature.slots.size(); ++i) {
    if (signature.slots[i].kind <= ParamKind::unsigned_integer) inputs.push_back(i);
  }
  return inputs;
}

bool is_made_of_integers(const Type& element) {
  const std::string lane = artifacts::vector_lane(element.name());
  const ParamKind kind = artifacts::kind_of(lane.empty() ? element.name() : lane);
  return kind == ParamKind::signed_integer || kind == ParamKind::unsigned_integer ||
         element.name() == "void";
}

AddressRange range_of(const Argument& buffer) {
  const ArgumentData& data = Access::data(buffer);
  return {data.words[0], data.words[1] * data.type->size()};
}

const Type* element_of(const Argument& argument) {
  const ArgumentData& data = Access::data(argument);
  return data.kind == ArgumentData::Kind::buffer ? data.type : nullptr;
}

Argument claimed_buffer(std::uintptr_t address, std::optional<std::uint64_t> count,
                        const Type& element, bool is_const, const StreamView* stream) {
  // As a plain pointer, one that is null or out of reach is refused in the right words.
  ArgumentData data{.kind = ArgumentData::Kind::pointer,
                    .is_const = is_const,
                    .type = &element,
                    .words = {address, count.value_or(0)}};
  if (!count || address == 0) return Access::argument(data);
  if (stream != nullptr) data.context = &context_of(*stream);
  if (stream != nullptr && *count != 0) {
    const std::size_t size = std::max<std::size_t>(element.size(), 1);
    const Pointee pointee = Pointee::at(address, *count, size, *stream);
    if (why_unreachable(pointee, *stream)) return Access::argument(data);
    data.words[1] = std::min<std::uint64_t>(*count, pointee.room / size);
  }
  data.kind = ArgumentData::Kind::buffer;
  return Access::argument(data);
}

Fault fault_in(ErrorCode code, std::size_t param, std::string_view path, std::string_view message) {
  return {code, static_cast<int>(param),
          artifacts::cat("argument ", param + 1, " (", path, "): ", message)};
}

}  // namespace kbuild::detail
