#pragma once

// For callers that learn a kernel's parameters only at run time: the tool, Python and C.

#include "access.hpp"
#include "artifacts/container.hpp"
#include "check/signature_state.hpp"

namespace kbuild::detail {

/// What the kernel and its contract ask of each input.
inline const SignatureState& state_of(const Signature& signature) {
  return require(Access::state(signature), "the signature");
}
Signature signature_of(const artifacts::Container& artifact);

/// A call's shape: its integer parameters, and the integer members that its contract reads.
std::vector<std::uint32_t> shape_inputs(const SignatureState& signature);
/// Such elements may be offsets or indices, which `kbuild tune` cannot make up. So may `void`'s.
bool is_made_of_integers(const Type& element);

struct AddressRange {
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;
};

/// Memory that another library owns. Without a context it only describes a buffer.
inline Argument foreign_buffer(std::uintptr_t address, std::uint64_t count, const Type& element,
                               const Context* context) {
  return Access::argument({.kind = ArgumentData::Kind::buffer,
                           .type = &element,
                           .words = {address, count},
                           .context = context});
}
AddressRange range_of(const Argument& buffer);
/// Null for an argument that is no buffer.
const Type* element_of(const Argument& argument);

/// A pointer from a caller whose `count`, if it gives one, is believed as far as the allocation
/// goes.
Argument claimed_buffer(std::uintptr_t address, std::optional<std::uint64_t> count,
                        const Type& element, bool is_const, const StreamView* stream);

/// "argument 1 (job.q): " and the message.
Fault fault_in(ErrorCode code, std::size_t param, std::string_view path, std::string_view message);

}  // namespace kbuild::detail
