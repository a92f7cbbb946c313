#include "kbuild/invoke.hpp"

#include <algorithm>

#include "artifacts/text.hpp"
#include "call/guarded_run.hpp"
#include "call/shape.hpp"

namespace kbuild {

using artifacts::cat;
using artifacts::counted;
using detail::CallPlan;
using detail::GuardedRun;
using detail::index_text;

namespace {

constexpr std::byte first_poison{0xff};  // a NaN in every floating-point type
constexpr std::byte second_poison{0x5a};

bool holds_poison(const Tensor& tensor, std::size_t index, std::byte poison) {
  const auto element = tensor.bytes().subspan(index * tensor.type().size(), tensor.type().size());
  return std::all_of(element.begin(), element.end(),
                     [&](std::byte byte) { return byte == poison; });
}

}  // namespace

const Tensor& Invocation::operator[](const std::string& name) const {
  for (const Result& result : results) {
    if (result.name == name) return result.tensor;
  }
  for (const Result& result : results) {
    if (detail::is_name_of(name, result.name, result.argument)) return result.tensor;
  }
  throw Error(
      ErrorCode::unknown_name,
      cat("the kernel writes no buffer '", name, "'; it writes: ",
          artifacts::join(results, ", ", [](const Result& result) { return result.name; })));
}

Invocation invoke(const Kernel& kernel, StreamView stream, const HostArguments& arguments,
                  const InvokeOptions& options) {
  GuardedRun run(kernel.signature(), stream, arguments, options);
  Invocation invocation = run.invoke(kernel, first_poison);
  std::optional<Invocation> again;
  std::size_t results = 0;
  for (const CallPlan::Buffer& buffer : run.plan().buffers()) {
    if (!buffer.writable) continue;
    const std::size_t i = results++;
    const auto& [argument, name, tensor] = invocation.results[i];
    if (buffer.data != nullptr || buffer.is_zeroed) continue;
    std::size_t unwritten = 0;
    std::size_t first = 0;
    for (std::size_t index = 0; index < tensor.size(); ++index) {
      if (!holds_poison(tensor, index, first_poison)) continue;
      if (!again) again = run.invoke(kernel, second_poison);
      if (holds_poison(again->results[i].tensor, index, second_poison) && unwritten++ == 0)
        first = index;
    }
    if (unwritten == 0) continue;
    invocation.findings.push_back({Invocation::Finding::Kind::unwritten_output, argument,
                                   cat(name, ": the kernel never wrote ", unwritten, " of ",
                                       counted(tensor.size(), "element"), "; the first is at ",
                                       index_text(first, tensor.shape()))});
  }
  return invocation;
}

std::optional<std::string> first_difference(const Invocation& actual, const Invocation& expected) {
  if (actual.results.size() != expected.results.size()) {
    return cat("one writes ", counted(actual.results.size(), "buffer"), " and the other ",
               expected.results.size());
  }
  for (std::size_t i = 0; i < actual.results.size(); ++i) {
    const Comparison comparison =
        compare_bits(actual.results[i].tensor, expected.results[i].tensor);
    if (!comparison.matches()) return cat(actual.results[i].name, ": ", comparison.summary);
  }
  return std::nullopt;
}

std::optional<std::string> find_instability(const Kernel& kernel, StreamView stream,
                                            const HostArguments& arguments, int runs,
                                            const InvokeOptions& options) {
  GuardedRun run(kernel.signature(), stream, arguments, options);
  const Invocation first = run.invoke(kernel, first_poison);
  for (int number = 2; number <= runs; ++number) {
    if (const auto difference = first_difference(run.invoke(kernel, first_poison), first)) {
      return cat("run ", number, " differs from run 1 in ", *difference);
    }
  }
  return std::nullopt;
}

Timing time_kernel(const Kernel& kernel, StreamView stream, const HostArguments& arguments,
                   const InvokeOptions& options) {
  GuardedRun run(kernel.signature(), stream, arguments, options);
  run.reset(first_poison);
  const Event start(stream.device());
  const Event end(stream.device());
  const auto microseconds = [&](const Graph& graph) {
    start.record(stream);
    graph.launch(stream);
    end.record(stream);
    return 1000.0 * end.milliseconds_since(start);
  };
  const auto graph_of = [&](int launches) {
    return Graph::capture(stream, [&] {
      for (int i = 0; i < launches; ++i) run.launch(kernel);
    });
  };
  // A sample is a graph of several launches, so that neither the host nor the events' own time
  // shows.
  const Graph single = graph_of(1);
  microseconds(single);
  const double estimate = std::max(microseconds(single), 1.0);
  const int batch = static_cast<int>(std::clamp(400 / estimate, 1.0, 100.0));
  const Graph sample = graph_of(batch);
  std::vector<double> times(
      static_cast<std::size_t>(std::clamp(2e5 / (estimate * batch), 11.0, 101.0)));
  for (std::size_t i = 0; i < times.size() / 4; ++i) microseconds(sample);
  for (double& time : times) time = microseconds(sample) / batch;
  std::sort(times.begin(), times.end());

  Timing timing{static_cast<int>(times.size()), times[times.size() / 2], times[times.size() / 10],
                times[times.size() - 1 - times.size() / 10]};
  timing.buffer_bytes = run.buffer_bytes();
  return timing;
}

}  // namespace kbuild
