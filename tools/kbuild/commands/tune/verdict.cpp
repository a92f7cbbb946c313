#include "commands/tune/verdict.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "commands/run/elements.hpp"

namespace kbuild::tool {
namespace {

/// Room for sums in another order, and for a few steps of rounding.
double usual_tolerance(const detail::NumberType& number) {
  if (number.is_integer()) return 0;
  if (number.type.size() > 2) return number.type.size() == 4 ? 1e-4 : 1e-9;
  if (number.type.size() == 1) return 0.25;
  return number.type.name() == "f16" ? 4e-3 : 2e-2;
}

/// The middle one of sorted numbers, or the lower of the two.
double median(std::span<const double> sorted) { return sorted[(sorted.size() - 1) / 2]; }

}  // namespace

bool ExpectedResults::Result::is_changed(const Tensor& after, std::size_t index) const {
  const std::size_t size = numbers.type().size();
  const auto bytes = after.bytes().subspan(index * size, size);
  if (before != nullptr)
    return std::memcmp(bytes.data(), &before->bytes()[index * size], size) != 0;
  return llvm::any_of(bytes, [](std::byte byte) { return byte != poison; });
}

// It is a median, which no single element moves. Masks such as -1e30 can fill most of a buffer, so
// they are set aside first: among distinct sizes they count once, and lie far above the middle.
std::optional<double> ExpectedResults::Result::typical_size() const {
  const detail::NumberType& number = *detail::NumberType::of(numbers.type());
  std::vector<double> sizes;
  // An odd stride does not fall on the same column of each row.
  for (const std::size_t stride : {numbers.size() >> 16 | 1, std::size_t{1}}) {
    for (std::size_t i = 0; i < numbers.size(); i += stride) {
      if (!is_changed(numbers, i)) continue;
      const auto value = static_cast<double>(number.read(&numbers.bytes()[i * number.type.size()]));
      if (std::isfinite(value)) sizes.push_back(std::fabs(value));
    }
    if (!sizes.empty()) break;
  }
  if (sizes.empty()) return std::nullopt;
  std::ranges::sort(sizes);
  std::vector<double> distinct;
  std::ranges::unique_copy(sizes, std::back_inserter(distinct));
  constexpr double outlier_ratio = 1024;
  const std::span<const double> usual(
      std::ranges::upper_bound(sizes, 0.0),
      std::ranges::upper_bound(sizes, outlier_ratio * median(distinct)));
  // For normally distributed numbers, this is their root mean square.
  return usual.empty() ? 0 : 1.5 * median(usual);
}

ExpectedResults::ExpectedResults(const Invocation& reference, const detail::CallPlan& plan,
                                 const TrialRules& rules) {
  // This throws for a name that is no buffer.
  for (const std::string& name : rules.scratch) reference[name];
  for (const Invocation::Result& result : reference.results) {
    const auto names_it = [&](const std::string& name) {
      return detail::is_name_of(name, result.name, result.argument);
    };
    const auto buffer =
        std::ranges::find(plan.buffers(), result.name, &detail::CallPlan::Buffer::name);
    Result& one = results_.emplace_back(Result{result.name, as_numbers(result.tensor),
                                               plan.buffers()[buffer->memory].data,
                                               llvm::any_of(rules.scratch, names_it)});
    for (std::size_t i = 0; i < one.numbers.size() && !one.has_changes; ++i)
      one.has_changes = one.is_changed(one.numbers, i);
    const detail::NumberType* number = detail::NumberType::of(one.numbers.type());
    one.has_finite_changes = one.has_changes;
    if (number == nullptr) continue;
    const std::optional<double> size = one.has_changes ? one.typical_size() : std::nullopt;
    one.has_finite_changes = size.has_value();
    one.tolerance.relative = rules.relative_bits ? std::bit_cast<double>(*rules.relative_bits)
                                                 : usual_tolerance(*number);
    one.tolerance.absolute = rules.absolute_bits ? std::bit_cast<double>(*rules.absolute_bits)
                                                 : one.tolerance.relative * size.value_or(0);
  }
}

llvm::Error ExpectedResults::require_telling() const {
  constexpr std::string_view advice =
      ", so no variant can be checked; give inputs that suit the kernel, as in x=ones or "
      "x=FILE.npy";
  bool has_changes = false;
  for (const Result& result : results_) {
    if (!result.is_scratch && result.has_changes && !result.has_finite_changes)
      return failure("the reference gives only NaN or infinity in ", result.name, advice);
    has_changes = has_changes || (!result.is_scratch && result.has_changes);
  }
  // To name every buffer as scratch is to ask for times alone.
  if (has_changes ||
      (!results_.empty() && llvm::all_of(results_, std::mem_fn(&Result::is_scratch))))
    return llvm::Error::success();
  return failure("the reference writes nothing new to any buffer", advice);
}

bool ExpectedResults::has_changed(const std::string& buffer) const {
  return std::ranges::find(results_, buffer, &Result::name)->has_changes;
}

std::optional<std::string> ExpectedResults::difference_of(const Invocation& actual) const {
  for (const Result& result : results_) {
    if (result.is_scratch) continue;
    const Comparison comparison =
        compare(as_numbers(actual[result.name]), result.numbers, result.tolerance);
    if (!comparison.matches()) return cat(result.name, ": ", comparison.summary);
  }
  return std::nullopt;
}

std::optional<std::string> ExpectedResults::left_unwritten(const Invocation& actual) const {
  for (const Result& result : results_) {
    if (result.is_scratch) continue;
    const Tensor numbers = as_numbers(actual[result.name]);
    std::size_t more = 0;
    std::size_t fewer = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const bool is_changed = result.is_changed(numbers, i);
      if (is_changed != result.is_changed(result.numbers, i)) ++(is_changed ? more : fewer);
    }
    const std::size_t mismatches = compare(numbers, result.numbers, result.tolerance).mismatches;
    if (mismatches != 0 && mismatches <= more && fewer == 0) return result.name;
  }
  return std::nullopt;
}

bool ExpectedResults::repeats_changes(const Invocation& actual) const {
  return llvm::all_of(results_, [&](const Result& result) {
    const std::span<const std::byte> bytes = actual[result.name].bytes();
    if (std::ranges::equal(bytes, result.numbers.bytes())) return true;
    const std::size_t size = result.numbers.type().size();
    for (std::size_t i = 0; i < result.numbers.size(); ++i) {
      if (result.is_changed(result.numbers, i) &&
          std::memcmp(&bytes[i * size], &result.numbers.bytes()[i * size], size) != 0)
        return false;
    }
    return true;
  });
}

}  // namespace kbuild::tool
