#include "kbuild/invoke.hpp"
#include "kbuild/kernels.hpp"

namespace kbuild_kernels {
namespace {

template <class T>
kbuild::Argument described(std::size_t count) {
  return kbuild::Argument::describe_buffer<T>(count);
}

}  // namespace

Fp4MatmulPlan::Fp4MatmulPlan(kbuild::StreamView stream, const Fp4MatmulShape& shape)
    : stream_(stream), shape_(shape) {
  const kbuild::Family family = kbuild::load_family("kbuild_kernels::fp4::grouped_matmul");
  const kbuild::Signature& signature = family.variants().front().signature();
  // The contract knows the sizes and the limits, so it is asked about buffers of no given size.
  kbuild::HostArguments arguments{shape.groups, shape.matrices, shape.m,
                                  shape.n,      shape.k,        shape.broadcast_input};
  const std::size_t first_buffer = arguments.size();
  arguments.resize(signature.parameters().size(), kbuild::Output{});
  const kbuild::ValidatedCall call = validate(signature, arguments);
  const auto size = [&](std::size_t buffer) {
    return call.buffers[first_buffer + buffer]->shape->front();
  };
  sizes_ = {size(0), size(1), size(2), size(3), size(4), size(5), size(6)};
  kernel_ = family.choose(
      {}, stream.device(), shape.groups, shape.matrices, shape.m, shape.n, shape.k,
      shape.broadcast_input, described<std::uint8_t>(sizes_.a),
      described<kbuild::Float8E4M3>(sizes_.a_scales), described<std::uint8_t>(sizes_.b),
      described<kbuild::Float8E4M3>(sizes_.b_scales), described<float>(sizes_.alphas),
      described<std::int32_t>(sizes_.indices), described<kbuild::BFloat16>(sizes_.c));
  kernel_.prepare(stream.device());
}

void Fp4MatmulPlan::execute(kbuild::StreamView stream, const Fp4MatmulOperands& operands) const {
  if (stream != stream_) {
    throw kbuild::Error(kbuild::ErrorCode::wrong_stream,
                        "cannot execute the FP4 plan: it was made for another stream\n  make a "
                        "plan for each stream");
  }
  kernel_.launch(stream, shape_.groups, shape_.matrices, shape_.m, shape_.n, shape_.k,
                 shape_.broadcast_input, operands.a, operands.a_scales, operands.b,
                 operands.b_scales, operands.alphas, operands.indices, operands.c);
}

}  // namespace kbuild_kernels
