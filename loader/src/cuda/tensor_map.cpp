#include "kbuild/tensor_map.hpp"

#include "artifacts/text.hpp"
#include "cuda/allocation.hpp"
#include "cuda/provenance.hpp"
#include "cuda/tensor_layout.hpp"

namespace kbuild {

using namespace detail;

namespace {

void require_support(const Context& context, const TensorMapOptions& options) {
  const bool is_newer = options.format >= TensorMapOptions::Format::u4_align8 ||
                        options.swizzle > TensorMapOptions::Swizzle::bytes128;
  const int least = is_newer ? 100 : 90;
  if (context.capability >= least) return;
  throw Error(
      ErrorCode::unsupported,
      artifacts::cat("cannot make the tensor map: ",
                     is_newer ? "packed formats and swizzles with atoms need" : "it needs", " sm_",
                     least, " or later, and the device is sm_", context.capability));
}

}  // namespace

TensorMap::TensorMap(const Argument& buffer, const TensorMapOptions& options)
    : context_(Access::data(buffer).context), allocation_(Access::data(buffer).allocation) {
  const ArgumentData& memory = Access::data(buffer);
  if (memory.kind == ArgumentData::Kind::moved_from) fail_moved_from("the buffer");
  if (memory.kind != ArgumentData::Kind::buffer || context_ == nullptr) {
    throw Error(ErrorCode::tensor_map,
                "cannot make the tensor map: it needs a kbuild::Buffer or a kbuild::BufferView "
                "that has memory");
  }
  const TensorLayout layout = TensorLayout::of(memory, options);
  require_support(*context_, options);
  check(ContextScope(*context_)->cuTensorMapEncodeTiled(
            descriptor_, layout.data_type, layout.rank, reinterpret_cast<void*>(memory.words[0]),
            layout.shape.data(), layout.strides.data(), layout.box.data(), layout.steps.data(),
            static_cast<unsigned>(options.interleave), static_cast<unsigned>(options.swizzle),
            static_cast<unsigned>(options.l2_promotion), options.fill_with_nan ? 1 : 0),
        "make the tensor map (is its box larger than shared memory?)");
  if (context_->api.saves_calls) note_map_origin(descriptor_, {memory, options});
  if (allocation_ != nullptr) Access::keep(owner_) = allocation_->shared_from_this();
}

Argument::Argument(const TensorMap& map)
    : data_{.kind = Kind::tensor_map,
            .type = &tensor_map_type(),
            .words = {reinterpret_cast<std::uintptr_t>(map.descriptor_)},
            .context = map.context_,
            .allocation = map.allocation_} {}

}  // namespace kbuild
