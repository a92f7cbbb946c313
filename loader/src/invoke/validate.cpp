#include "check/call.hpp"
#include "invoke/shape.hpp"
#include "kbuild/invoke.hpp"
#include "runtime/allocation.hpp"

namespace kbuild {

using namespace detail;

namespace {

// As well aligned as any allocation.
constexpr std::uint64_t imagined_address = 1 << 20;

Argument describe(const Output& buffer) {
  const std::size_t count = buffer.shape ? element_count(*buffer.shape) : 0;
  allocation_size(count, *buffer.type);
  // Until its size is known, the buffer's own rules are passed over.
  return Access::argument({.kind = ArgumentData::Kind::buffer,
                           .unchecked = !buffer.shape,
                           .type = buffer.type,
                           .words = {imagined_address, count}});
}

std::optional<Output> buffer_of(const HostArgument& argument, const Parameter* parameter) {
  if (const auto* tensor = std::get_if<Tensor>(&argument.value()))
    return Output{tensor->shape(), &tensor->type()};
  const auto* output = std::get_if<Output>(&argument.value());
  if (output == nullptr || output->type != nullptr)
    return output != nullptr ? std::optional(*output) : std::nullopt;
  const bool is_typed =
      parameter != nullptr && parameter->element != nullptr && parameter->element->size() != 0;
  return Output{output->shape, is_typed ? parameter->element : &Type::of<std::uint8_t>()};
}

/// Gives the buffers without a shape that of their extent.
void size_by_contract(const SignatureState& signature, std::vector<Argument>& described,
                      ValidatedCall& validated) {
  Call call(signature, described, nullptr);
  bool all_sized = true;
  for (std::size_t i = 0; i < described.size(); ++i) {
    std::optional<Output>& buffer = validated.buffers[i];
    if (!buffer || buffer->shape) continue;
    const Formula extent = signature.slots[i].extent;
    Integer count = 0;
    if (!extent && signature.slots[i].kind == artifacts::ParamKind::pointer) {
      call.refuse(ErrorCode::extent, static_cast<int>(i),
                  [] { return "the contract gives no extent, so it needs a length"; });
      all_sized = false;
    }
    if (extent && !call.evaluate(extent, count, static_cast<int>(i))) {
      all_sized = false;
      count = 0;
    }
    const Integer per_element = signature.slots[i].takes_any_element ? buffer->type->size() : 1;
    // A negative extent is refused with the rest of the call.
    buffer->shape = Shape{
        static_cast<std::size_t>((std::max<Integer>(count, 0) + per_element - 1) / per_element)};
    described[i] = describe(*buffer);
  }
  if (!all_sized) call.throw_if_refused();
}

}  // namespace

ValidatedCall validate(const Signature& signature, const HostArguments& arguments,
                       const LaunchOptions& options) {
  const std::vector<Parameter>& parameters = signature.parameters();
  ValidatedCall validated;
  std::vector<Argument> described;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& buffer = validated.buffers.emplace_back(
        buffer_of(arguments[i], i < parameters.size() ? &parameters[i] : nullptr));
    described.push_back(buffer ? describe(*buffer) : std::get<Argument>(arguments[i].value()));
  }
  size_by_contract(*Access::state(signature), described, validated);
  validated.launch = signature.check(options, described);
  return validated;
}

}  // namespace kbuild
