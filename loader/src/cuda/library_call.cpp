#include "kbuild/detail/library_call.hpp"

#include "cuda/capture.hpp"

namespace kbuild::detail {

struct LibraryCall::State : Recording {
  using Recording::Recording;
};

LibraryCall::LibraryCall(StreamView stream)
    : state_(Access::share(std::make_shared<const State>(stream, "use the stream"))) {}

std::optional<Fault> LibraryCall::fault_of(const Argument& buffer, StreamView stream) {
  const ArgumentData& data = Access::data(buffer);
  if (data.kind == ArgumentData::Kind::moved_from) {
    return Fault{ErrorCode::moved_from, -1, "the buffer was moved from"};
  }
  if (may_use(stream, data.context, data.allocation)) return std::nullopt;
  return why_not_use(stream, data.context, data.allocation);
}

void LibraryCall::use_workspace(const Argument& buffer) const {
  state_.get()->keep(Access::data(buffer).allocation->shared_from_this());
}

void LibraryCall::use_operand(const Argument& buffer) const {
  state_.get()->use(Access::data(buffer).allocation);
}

}  // namespace kbuild::detail
