#include "kbuild/invoke.hpp"

#include <algorithm>
#include <map>

#include "artifacts/text.hpp"
#include "invoke/plan.hpp"
#include "invoke/shape.hpp"
#include "runtime/stream_state.hpp"

namespace kbuild {

using artifacts::cat;
using artifacts::counted;
using detail::CallPlan;
using detail::index_text;

namespace {

constexpr std::byte first_poison{0xff};  // a NaN in every floating-point type
constexpr std::byte second_poison{0x5a};

void fill(BufferView<std::byte> memory, std::byte value) {
  if (memory.empty()) return;
  const StreamView stream = memory.stream();
  detail::check(detail::ContextScope(detail::context_of(stream))
                    ->cuMemsetD8Async(reinterpret_cast<detail::cu::Address>(memory.native_handle()),
                                      std::to_integer<unsigned char>(value), memory.size(),
                                      stream.native_handle()),
                "fill a buffer");
}

/// One buffer's device memory, between its guards.
struct Guarded {
  const CallPlan::Buffer& plan;
  std::size_t guard_bytes;
  Buffer<std::byte> memory;

  std::size_t size_bytes() const { return memory.size() - 2 * guard_bytes; }
  BufferView<std::byte> data() { return memory.slice(guard_bytes, size_bytes()); }
  /// Neighbours differ, so that copying one buffer's guard over another's shows. As floats they are
  /// of like size, so that adding one to another does too.
  std::byte guard() const { return static_cast<std::byte>(0x41 + plan.input % 7); }

  void reset(std::byte poison) {
    fill(memory.slice(0, guard_bytes), guard());
    fill(memory.slice(guard_bytes + size_bytes(), guard_bytes), guard());
    if (plan.data != nullptr) return data().upload(plan.data->bytes());
    fill(data(), poison);
  }

  Tensor download() {
    Tensor tensor(*plan.layout.type, *plan.layout.shape);
    data().download(tensor.bytes());
    return tensor;
  }

  void check_guards(std::vector<Invocation::Finding>& findings) {
    for (const bool after : {false, true}) {
      std::vector<std::byte> bytes =
          memory.slice(after ? guard_bytes + size_bytes() : 0, guard_bytes).to_host();
      if (!after) std::reverse(bytes.begin(), bytes.end());
      const auto changed =
          std::find_if(bytes.begin(), bytes.end(), [&](std::byte byte) { return byte != guard(); });
      if (changed == bytes.end()) continue;
      const std::size_t count = size_bytes() / plan.layout.type->size();
      const std::size_t distance =
          static_cast<std::size_t>(changed - bytes.begin()) / plan.layout.type->size();
      findings.push_back(
          {Invocation::Finding::Kind::out_of_bounds_write, plan.argument,
           cat(plan.name, ": the kernel wrote ", after ? "past the end" : "before the start",
               ", at element ", after ? cat(count + distance) : cat('-', distance + 1),
               " of a buffer of ", count)});
    }
  }
};

class Run {
 public:
  Run(const Kernel& kernel, StreamView stream, const HostArguments& arguments,
      const InvokeOptions& options)
      : kernel_(kernel),
        stream_(stream),
        options_(options.launch),
        plan_(kernel.signature(), arguments, options.launch,
              stream.device().limits().multiprocessors) {
    const std::size_t guard_bytes =
        (std::min<std::size_t>(options.guard_bytes, 1 << 30) + 255) / 256 * 256;
    for (const CallPlan::Buffer& buffer : plan_.buffers()) {
      if (&plan_.buffers()[buffer.memory] != &buffer) continue;
      require_data_if_read_only(buffer);
      const Output& layout = buffer.layout;
      const std::size_t bytes = detail::element_count(*layout.shape) * layout.type->size();
      memory_.emplace(buffer.memory, Guarded{buffer, guard_bytes,
                                             Buffer<std::byte>(bytes + 2 * guard_bytes, stream)});
    }
    std::vector<Argument> memory;
    for (const CallPlan::Buffer& buffer : plan_.buffers()) {
      const Argument plain =
          Argument::buffer(memory_.at(buffer.memory).data(), *buffer.layout.type);
      memory.push_back(buffer.map ? Argument(maps_.emplace_back(plain, *buffer.map)) : plain);
    }
    arguments_ = plan_.with_memory(memory);
  }

  const CallPlan& plan() const { return plan_; }
  std::size_t buffer_bytes() const {
    std::size_t bytes = 0;
    for (const auto& [index, buffer] : memory_) bytes += buffer.size_bytes();
    return bytes;
  }

  void reset(std::byte poison) {
    for (auto& [index, buffer] : memory_) buffer.reset(poison);
  }
  void launch() const { kernel_.launch(options_, stream_, arguments_.args); }

  Invocation invoke(std::byte poison) {
    reset(poison);
    launch();
    stream_.synchronize();
    Invocation invocation;
    for (const CallPlan::Buffer& buffer : plan_.buffers()) {
      if (buffer.writable)
        invocation.results.push_back(
            {buffer.argument, buffer.name, memory_.at(buffer.memory).download()});
    }
    for (auto& [index, buffer] : memory_) buffer.check_guards(invocation.findings);
    for (const Fault& overlap : plan_.restricted_overlaps()) {
      invocation.findings.push_back({Invocation::Finding::Kind::restricted_overlap,
                                     static_cast<std::size_t>(overlap.argument), overlap.message});
    }
    return invocation;
  }

 private:
  void require_data_if_read_only(const CallPlan::Buffer& buffer) const {
    if (buffer.data != nullptr || buffer.writable) return;
    throw Error("cannot launch " + kernel_.signature().to_string(),
                {{ErrorCode::const_buffer, static_cast<int>(buffer.argument),
                  cat(buffer.name,
                      ": the kernel only reads it, so it needs data and cannot be an output")}});
  }

  const Kernel& kernel_;
  StreamView stream_;
  LaunchOptions options_;
  CallPlan plan_;
  std::map<std::size_t, Guarded> memory_;  // by the place of its buffer in the plan
  std::deque<TensorMap> maps_;
  CallPlan::Launchable arguments_;
};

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
  Run run(kernel, stream, arguments, options);
  Invocation invocation = run.invoke(first_poison);
  std::optional<Invocation> again;
  std::size_t results = 0;
  for (const CallPlan::Buffer& buffer : run.plan().buffers()) {
    if (!buffer.writable) continue;
    const std::size_t i = results++;
    const auto& [argument, name, tensor] = invocation.results[i];
    if (buffer.data != nullptr) continue;
    std::size_t unwritten = 0;
    std::size_t first = 0;
    for (std::size_t index = 0; index < tensor.size(); ++index) {
      if (!holds_poison(tensor, index, first_poison)) continue;
      if (!again) again = run.invoke(second_poison);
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
  Run run(kernel, stream, arguments, options);
  const Invocation first = run.invoke(first_poison);
  for (int number = 2; number <= runs; ++number) {
    if (const auto difference = first_difference(run.invoke(first_poison), first)) {
      return cat("run ", number, " differs from run 1 in ", *difference);
    }
  }
  return std::nullopt;
}

Timing time_kernel(const Kernel& kernel, StreamView stream, const HostArguments& arguments,
                   const InvokeOptions& options) {
  Run run(kernel, stream, arguments, options);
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
      for (int i = 0; i < launches; ++i) run.launch();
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
