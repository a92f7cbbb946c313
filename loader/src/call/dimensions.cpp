#include "call/dimensions.hpp"

#include <numeric>

#include "artifacts/text.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::Expression;

/// An array as its rule sees it: with one size for each of the rule's dimensions.
class RuledArray {
 public:
  RuledArray(const SignatureState& signature, const ShapedArray& array)
      : rule_(signature.contract.rule(array.input)),
        array_(array),
        element_bytes_(static_cast<std::int64_t>(signature.slots[array.input].element_size)),
        run_(rule_.shape.empty() ? 0 : rule_.run),
        dimensions_(rule_.dimensions()) {}

  std::span<const Expression> dimensions() const { return dimensions_; }
  bool is_flat() const { return rule_.shape.empty(); }
  bool has_rank() const {
    return run_ ? array_.sizes.size() + 1 >= dimensions_.size()
                : array_.sizes.size() == dimensions_.size();
  }

  /// Nothing where that is no whole number of the kernel's elements.
  std::optional<std::int64_t> size(std::size_t dimension) const {
    const std::size_t run_length = array_.sizes.size() + 1 - dimensions_.size();
    const std::size_t first = run_ && dimension > *run_ ? dimension + run_length - 1 : dimension;
    std::int64_t product = 1;
    for (const std::int64_t one : array_.sizes.subspan(first, run_ == dimension ? run_length : 1))
      product *= one;
    const std::size_t innermost = rule_.channels_last ? 1 : dimensions_.size() - 1;
    if (array_.lane_bytes == 0 || dimension != innermost) return product;
    const std::int64_t bytes = product * static_cast<std::int64_t>(array_.lane_bytes);
    return bytes % element_bytes_ == 0 ? std::optional(bytes / element_bytes_) : std::nullopt;
  }

  std::string mismatch() const {
    std::string wanted;
    for (std::size_t i = 0; i < dimensions_.size(); ++i)
      wanted += cat(i > 0 ? ", " : "", dimensions_[i].text, rule_.run == i ? "..." : "");
    return cat("its shape is (", artifacts::join(array_.sizes, ", "), "), but the contract has [",
               wanted, ']');
  }

 private:
  const artifacts::Contract::Rule& rule_;
  const ShapedArray& array_;
  std::int64_t element_bytes_;
  std::optional<std::size_t> run_;
  std::span<const Expression> dimensions_;
};

std::optional<Integer> integer_in(const SignatureState& signature, const Integers& integers,
                                  std::size_t input) {
  if (input >= signature.slots.size()) {
    const Size size = integers.options != nullptr
                          ? along(integers.options->grid, input - signature.slots.size())
                          : Size();
    return size.is_set() ? std::optional<Integer>(size.value()) : std::nullopt;
  }
  const Inputs& inputs = integers.inputs;
  const std::size_t member = input - inputs.args.size();
  if (input >= inputs.args.size() && (inputs.members.empty() || !inputs.members[member]))
    return std::nullopt;
  const ArgumentData& given =
      Access::data(input < inputs.args.size() ? inputs.args[input] : *inputs.members[member]);
  if (given.kind == ArgumentData::Kind::signed_integer)
    return static_cast<std::int64_t>(given.words[0]);
  if (given.kind == ArgumentData::Kind::unsigned_integer) return given.words[0];
  return std::nullopt;
}

/// Nothing where only the launch can tell, whose check of the extent then has to do.
std::optional<Integer> value_of(const Expression& size, const SignatureState& signature,
                                const Integers& integers) {
  if (size.is_constant()) return size.nodes.back().value;
  if (const auto whole = size.whole_integer(signature.slots.size()))
    return integer_in(signature, integers, *whole);
  if (size.reads_block() || size.reads(artifacts::LaunchFact::sm_count)) return std::nullopt;
  Expression known = size;
  for (Expression::Node& node : known.nodes) {
    if (node.op != Expression::Op::param && node.op != Expression::Op::launch_fact) continue;
    const std::size_t integer =
        Expression{.nodes = {node}}.whole_integer(signature.slots.size()).value_or(0);
    node = {.value =
                integer_in(signature, integers, integer).value_or(artifacts::no_value::bad_input)};
  }
  const Integer value = evaluate(known, {});
  return artifacts::has_value(value) ? std::optional(value) : std::nullopt;
}

/// Empty where the array fits.
std::string why_misshapen(const RuledArray& array, const SignatureState& signature,
                          const Integers& integers) {
  const std::span<const Expression> dimensions = array.dimensions();
  if (!array.has_rank()) return array.mismatch();
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const auto size = array.size(i);
    if (!size) return array.mismatch() + ", and that is no whole number of the kernel's elements";
    const auto wanted = value_of(dimensions[i], signature, integers);
    if (!wanted || *wanted == *size) continue;
    const std::string number = artifacts::integer_text(*wanted);
    return array.mismatch() +
           (number == dimensions[i].text ? "" : cat(" with ", dimensions[i].text, " = ", number));
  }
  return "";
}

bool is_row_major(const ShapedArray& array) {
  const ShapedArray plain{array.input, array.sizes};
  for (std::size_t axis = 0; axis < array.sizes.size(); ++axis) {
    if (array.sizes[axis] > 1 && array.stride(axis) != plain.stride(axis))
      return std::ranges::count(array.sizes, 0) != 0;
  }
  return true;
}

/// Whether the same place in their memory is the same element of both.
bool are_alike_in_memory(const ShapedArray& one, const ShapedArray& other) {
  if (is_row_major(one) && is_row_major(other)) return true;
  if (!std::ranges::equal(one.sizes, other.sizes)) return false;
  for (std::size_t axis = 0; axis < one.sizes.size(); ++axis) {
    if (one.sizes[axis] > 1 && one.stride(axis) != other.stride(axis)) return false;
  }
  return true;
}

}  // namespace

std::int64_t ShapedArray::stride(std::size_t axis) const {
  if (!strides.empty()) return strides[axis];
  return std::accumulate(sizes.begin() + static_cast<std::ptrdiff_t>(axis) + 1, sizes.end(),
                         std::int64_t{1}, std::multiplies());
}

void add_left_out_grid(const SignatureState& signature, const LaunchOptions* options,
                       std::pmr::vector<std::size_t>& left_out) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (!signature.contract.grid_names.at(axis).empty() &&
        (options == nullptr || !along(options->grid, axis).is_set()))
      left_out.push_back(signature.slots.size() + axis);
  }
}

void set_grid_size(const SignatureState& signature, std::size_t integer, std::int64_t size,
                   LaunchOptions& options) {
  *std::array{&options.grid.x, &options.grid.y, &options.grid.z}.at(integer -
                                                                    signature.slots.size()) = size;
}

std::optional<std::int64_t> infer_dimension(const SignatureState& signature,
                                            std::span<const ShapedArray> arrays,
                                            std::size_t input) {
  std::optional<std::int64_t> from_extent;
  for (const ShapedArray& given : arrays) {
    const RuledArray array(signature, given);
    for (std::size_t i = 0; i < array.dimensions().size() && array.has_rank(); ++i) {
      const auto size = array.dimensions()[i].whole_integer(signature.slots.size()) == input
                            ? array.size(i)
                            : std::nullopt;
      if (size && !array.is_flat()) return size;
      if (!from_extent) from_extent = size;
    }
  }
  return from_extent;
}

Shape stated_shape(const SignatureState& signature, std::size_t input, const Integers& integers) {
  Shape shape;
  for (const Expression& size : signature.contract.rule(input).shape) {
    const auto value = value_of(size, signature, integers);
    if (!value || *value < 0) return {};
    shape.push_back(static_cast<std::size_t>(*value));
  }
  return shape;
}

std::vector<Fault> shape_faults(const SignatureState& signature,
                                std::span<const ShapedArray> arrays, const Integers& integers,
                                std::span<const std::size_t> left_out) {
  std::vector<Fault> faults;
  const auto refuse = [&](ErrorCode code, std::size_t input, const std::string& why) {
    faults.push_back(
        fault_in(code, signature.slots[input].param, signature.field_of(input).path(), why));
  };
  const ShapedArray* first_elementwise = nullptr;
  for (const ShapedArray& given : arrays) {
    if (signature.slots[given.input].order == Order::without_gaps) {
      if (first_elementwise == nullptr) first_elementwise = &given;
      if (!are_alike_in_memory(*first_elementwise, given)) {
        refuse(ErrorCode::array_layout, given.input,
               cat("its elements lie in another order than those of ",
                   signature.field_of(first_elementwise->input).path(),
                   "; give both the same shape and strides"));
      }
    }
    const RuledArray array(signature, given);
    const auto is_extent = [&](std::size_t input) {
      return !array.dimensions().empty() &&
             array.dimensions()[0].whole_integer(signature.slots.size()) == input;
    };
    if (array.is_flat() && std::ranges::none_of(left_out, is_extent)) continue;
    const std::string why = why_misshapen(array, signature, integers);
    if (!why.empty()) refuse(ErrorCode::shape, given.input, why);
  }
  // A misshapen array is the likelier reason for an integer to be unknown.
  if (!faults.empty()) return faults;
  for (const std::size_t input : left_out) {
    // The launch says what a grid lacks.
    if (input < signature.slots.size() && !integer_in(signature, integers, input))
      refuse(ErrorCode::argument_count, input, "it is missing");
  }
  return faults;
}

}  // namespace kbuild::detail
