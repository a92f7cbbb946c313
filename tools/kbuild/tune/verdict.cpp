#include "tune/verdict.hpp"

#include <bit>
#include <cmath>

#include "for_tool.hpp"
#include "run/elements.hpp"

namespace kbuild::tool {
namespace {

/// Room for sums in another order, and for a few steps of rounding.
double usual_tolerance(const detail::NumberType& number) {
  if (number.is_integer()) return 0;
  if (number.type.size() > 2) return number.type.size() == 4 ? 1e-4 : 1e-9;
  if (number.type.size() == 1) return 0.25;
  return number.type.name() == "f16" ? 4e-3 : 2e-2;
}

/// The root mean square of a sample of the finite values; nothing if there is none.
std::optional<double> typical_size(const Tensor& tensor, const detail::NumberType& number) {
  long double squares = 0;
  std::size_t count = 0;
  // An odd stride does not fall on the same column of each row.
  for (std::size_t i = 0; i < tensor.size(); i += tensor.size() >> 16 | 1) {
    const long double value = number.read(&tensor.bytes()[i * tensor.type().size()]);
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  if (count == 0) return std::nullopt;
  return static_cast<double>(std::sqrt(squares / static_cast<long double>(count)));
}

}  // namespace

Expected<ExpectedResults> ExpectedResults::of(const Invocation& reference,
                                              const TrialRules& rules) {
  // This throws for a name that is no buffer.
  for (const std::string& name : rules.scratch) reference[name];
  ExpectedResults expected;
  for (const Invocation::Result& result : reference.results) {
    const auto names_it = [&](const std::string& name) {
      return detail::is_name_of(name, result.name, result.argument);
    };
    if (llvm::any_of(rules.scratch, names_it) || result.tensor.size() == 0) continue;
    Result& one = expected.results_.emplace_back(Result{result.name, as_numbers(result.tensor)});
    const detail::NumberType* number = detail::NumberType::of(one.numbers.type());
    if (number == nullptr) continue;
    const std::optional<double> size = typical_size(one.numbers, *number);
    if (!size) {
      return failure("the reference gives only NaN or infinity in ", result.name,
                     ", so no variant can be checked; give inputs that suit the kernel, as in "
                     "x=ones or x=FILE.npy");
    }
    one.tolerance.relative = rules.relative_bits ? std::bit_cast<double>(*rules.relative_bits)
                                                 : usual_tolerance(*number);
    one.tolerance.absolute = rules.absolute_bits ? std::bit_cast<double>(*rules.absolute_bits)
                                                 : one.tolerance.relative * *size;
  }
  return expected;
}

std::optional<std::string> ExpectedResults::difference_of(const Invocation& actual) const {
  for (const Result& result : results_) {
    const Comparison comparison =
        compare(as_numbers(actual[result.name]), result.numbers, result.tolerance);
    if (!comparison.matches()) return cat(result.name, ": ", comparison.summary);
  }
  return std::nullopt;
}

}  // namespace kbuild::tool
