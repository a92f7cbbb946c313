#include "commands/run/report.hpp"

#include <llvm/Support/FormatVariadic.h>

#include "call/shape.hpp"
#include "commands/run/elements.hpp"

namespace kbuild::tool {
namespace {

using Array = Json::Array;
using Object = Json::Object;

constexpr std::size_t previewed_elements = 8;

/// The first and the last element whose bits differ, for tensors of one type.
std::optional<std::pair<std::size_t, std::size_t>> span_of_differences(const Tensor& one,
                                                                       const Tensor& other) {
  const std::span<const std::byte> ours = one.bytes();
  const std::span<const std::byte> theirs = other.bytes();
  const auto first = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
  if (first == std::ssize(ours)) return std::nullopt;
  const auto last =
      ours.rend() - std::mismatch(ours.rbegin(), ours.rend(), theirs.rbegin()).first - 1;
  return std::pair(first / one.type().size(), last / one.type().size());
}

}  // namespace

void report_call(const Signature& signature, const LaunchOptions& launch, RunReport& report) {
  const auto sizes = [](const Dim3& dim) {
    return std::vector{dim.x.value(), dim.y.value(), dim.z.value()};
  };
  report.json = Object{{"kernel", signature.name()},
                       {"grid", sizes(launch.grid)},
                       {"block", sizes(launch.block)},
                       {"shared_bytes", launch.shared_bytes.value()}};
  report.line(cat(signature.to_string(), "\n  grid(", join(sizes(launch.grid), ", "), ") block(",
                  join(sizes(launch.block), ", "), ") shared(", launch.shared_bytes.value(), ')'));
}

void report_results(const Invocation& invocation, RunReport& report) {
  Array outputs;
  for (const auto& [argument, name, tensor] : invocation.results) {
    const std::size_t shown = std::min(tensor.size(), previewed_elements);
    const Tensor start = as_numbers(
        Tensor(tensor.type(), {shown}, tensor.bytes().first(shown * tensor.type().size())));
    std::vector<std::string> preview;
    preview.reserve(start.size());
    for (std::size_t i = 0; i < start.size(); ++i)
      preview.push_back(start.element_text(i).substr(0, 70));
    report.line(cat(name, " = ", tensor.type().name(), '[', join(tensor.shape(), ", "), "] {",
                    join(preview, ", "), shown < tensor.size() ? ", ...}" : "}"));
    outputs.push_back(Object{{"name", name},
                             {"type", std::string(tensor.type().name())},
                             {"shape", tensor.shape()},
                             {"preview", preview}});
  }
  report.json["outputs"] = outputs;
  for (const Invocation::Finding& finding : invocation.findings) report.fail(finding.message);
}

Object report_comparison(const std::string& name, const Tensor& actual, const Tensor& expected,
                         const Tolerance& tolerance, RunReport& report) {
  const Comparison comparison = compare(actual, expected, tolerance);
  const bool has_one_type = actual.type() == expected.type();
  const auto differing = has_one_type ? span_of_differences(actual, expected) : std::nullopt;
  std::string text =
      cat(name, ": ", comparison.summary, has_one_type && !differing ? ", bit for bit" : "");
  if (differing && !comparison.matches() && differing->first != differing->second) {
    text +=
        cat("\n  the first difference is at ", detail::index_text(differing->first, actual.shape()),
            ", and the last at ", detail::index_text(differing->second, actual.shape()));
  }
  comparison.matches() ? report.line(text) : report.fail(text);
  return Object{{"name", name},
                {"elements", comparison.elements},
                {"mismatches", comparison.mismatches},
                {"same_bits", has_one_type && !differing},
                {"worst_index", comparison.index},
                {"worst_error", comparison.error}};
}

void report_timing(const Kernel& kernel, Device device, const Timing& timing,
                   const LaunchOptions& launch, RunReport& report) {
  const auto threads =
      static_cast<int>(launch.block.x.value() * launch.block.y.value() * launch.block.z.value());
  const int blocks =
      kernel.occupancy(device, threads, static_cast<std::size_t>(launch.shared_bytes.value()));
  const int warps = (threads + 31) / 32;
  const double occupancy =
      32 * warps * blocks / static_cast<double>(device.limits().threads_per_multiprocessor);
  const double bandwidth =
      static_cast<double>(timing.buffer_bytes) / std::max(timing.median_microseconds, 1e-3) / 1e3;
  const int registers = kernel.attributes(device).registers;
  report.json["bench"] = Object{{"median_us", timing.median_microseconds},
                                {"p10_us", timing.p10_microseconds},
                                {"p90_us", timing.p90_microseconds},
                                {"samples", timing.samples},
                                {"gigabytes_per_second", bandwidth},
                                {"registers", registers},
                                {"occupancy", occupancy}};
  report.line(
      llvm::formatv("{0:f2} us median ({1:f2} to {2:f2} from p10 to p90, {3} samples) on {4}\n"
                    "{5:f1} GB/s with each buffer counted once, {6} registers, {7:p0} occupancy",
                    timing.median_microseconds, timing.p10_microseconds, timing.p90_microseconds,
                    timing.samples, device.name(), bandwidth, registers, occupancy));
}

void report_duel(const Duel& duel, const std::string& other, RunReport& report) {
  report.json["duel"] = Object{{"ratio", duel.ratio},
                               {"uncertainty", duel.uncertainty},
                               {"differs", duel.differs()},
                               {"median_us", duel.own_microseconds},
                               {"other_median_us", duel.other_microseconds}};
  const std::string verdict =
      !duel.differs() ? "no difference in time from"
                      : llvm::formatv("{0:f1}% {1} time than", 100 * std::abs(duel.ratio - 1),
                                      duel.ratio > 1 ? "more" : "less")
                            .str();
  report.line(llvm::formatv("{0} {1}: the ratio is {2:f3} ± {3:f3} ({4:f2} us against {5:f2})",
                            verdict, other, duel.ratio, duel.uncertainty, duel.own_microseconds,
                            duel.other_microseconds));
}

}  // namespace kbuild::tool
