#include "cuda/tensor_layout.hpp"

#include <algorithm>

#include "artifacts/expression.hpp"
#include "artifacts/text.hpp"
#include "kbuild/error.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::Integer;
using Format = TensorMapOptions::Format;
using Interleave = TensorMapOptions::Interleave;
using Swizzle = TensorMapOptions::Swizzle;

struct DataType {
  std::string_view element;
  Format format;
  unsigned number;  // CUtensorMapDataType
  int bits;
  bool is_floating;
};

// A copy does no arithmetic, so types that CUDA does not list go as unsigned ones of their size.
constexpr DataType data_types[] = {
    {"u8", Format::of_element, 0, 8, false},     {"i8", Format::of_element, 0, 8, false},
    {"bool", Format::of_element, 0, 8, false},   {"f8e4m3", Format::of_element, 0, 8, false},
    {"f8e5m2", Format::of_element, 0, 8, false}, {"u16", Format::of_element, 1, 16, false},
    {"i16", Format::of_element, 1, 16, false},   {"u32", Format::of_element, 2, 32, false},
    {"i32", Format::of_element, 3, 32, false},   {"u64", Format::of_element, 4, 64, false},
    {"i64", Format::of_element, 5, 64, false},   {"f16", Format::of_element, 6, 16, true},
    {"f32", Format::of_element, 7, 32, true},    {"f64", Format::of_element, 8, 64, true},
    {"bf16", Format::of_element, 9, 16, true},   {"f32", Format::f32_flush_to_zero, 10, 32, true},
    {"f32", Format::tf32, 11, 32, true},         {"f32", Format::tf32_flush_to_zero, 12, 32, true},
    {"u8", Format::u4_align8, 13, 4, false},     {"u8", Format::u4_align16, 14, 4, false},
    {"u8", Format::u6_align16, 15, 6, false}};

class Checker {
 public:
  Checker(const ArgumentData& buffer, const TensorMapOptions& options)
      : buffer_(buffer),
        options_(options),
        rank_(options.shape.size()),
        is_padded_(options.format >= Format::u4_align16),
        alignment_(is_padded_ || options.interleave == Interleave::bytes32 ? 32 : 16) {}

  TensorLayout run() {
    find_type();
    check_lists();
    stop_at_faults();
    check_address();
    check_innermost();
    check_modes();
    check_strides();
    stop_at_faults();
    check_reach();
    stop_at_faults();
    TensorLayout layout{type_->number, static_cast<unsigned>(rank_)};
    for (std::size_t i = 0, outer = rank_ - 1; i < rank_; ++i, --outer) {
      layout.shape[i] = static_cast<std::uint64_t>(size(outer));
      if (i > 0)
        layout.strides[i - 1] = static_cast<std::uint64_t>(strides_[outer] * type_->bits / 8);
      layout.box[i] = static_cast<std::uint32_t>(options_.box[outer].value());
      layout.steps[i] =
          options_.steps.empty() ? 1 : static_cast<std::uint32_t>(options_.steps[outer].value());
    }
    return layout;
  }

 private:
  std::int64_t size(std::size_t dimension) const { return options_.shape[dimension].value(); }

  template <class... Parts>
  void require(bool holds, const Parts&... message) {
    if (!holds) faults_.push_back({ErrorCode::tensor_map, -1, cat(message...)});
  }
  void stop_at_faults() {
    if (!faults_.empty()) throw Error("cannot make the tensor map", std::move(faults_));
  }

  void find_type() {
    for (const DataType& type : data_types) {
      if (type.element == buffer_.type->name() && type.format == options_.format) type_ = &type;
    }
    const char* wanted = options_.format >= Format::u4_align8 ? "u8" : "f32";
    require(type_ != nullptr, "the buffer holds ", buffer_.type->name(), ", but ",
            options_.format == Format::of_element
                ? "a map's elements are numbers of at most 8 bytes; view it as such with as<T>()"
                : cat("this format needs ", wanted));
  }

  void check_list(const char* name, const std::vector<Size>& list, std::int64_t least,
                  std::int64_t most) {
    require(list.size() == rank_, name, " has ", artifacts::counted(list.size(), "item"),
            ", but the shape has ", rank_);
    for (std::size_t i = 0; i < list.size(); ++i) {
      require(list[i].value() >= least && list[i].value() <= most, name, '[', i, "] is ",
              list[i].value(), ", but must be from ", least, " to ", most);
    }
  }

  void check_lists() {
    require(rank_ >= 1 && rank_ <= TensorLayout::max_rank, "the shape has ", rank_,
            " dimensions, but must have from 1 to ", TensorLayout::max_rank);
    require(options_.interleave == Interleave::none || rank_ >= 3,
            "an interleaved tensor needs at least 3 dimensions");
    check_list("shape", options_.shape, 1, std::int64_t{1} << 32);
    check_list("box", options_.box, 1, 256);
    if (!options_.strides.empty()) check_list("strides", options_.strides, 0, INT64_MAX);
    if (!options_.steps.empty()) check_list("steps", options_.steps, 1, 8);
  }

  void check_address() {
    const std::uint64_t past = buffer_.words[0] % alignment_;
    require(past == 0, "the buffer must be aligned to ", alignment_, " bytes, but starts ", past,
            " bytes past that");
  }

  void check_innermost() {
    const std::int64_t multiple = is_padded_ ? 128 : (options_.format == Format::u4_align8 ? 2 : 1);
    require(size(rank_ - 1) % multiple == 0,
            "in this format the innermost size must be a multiple of ", multiple, ", but it is ",
            size(rank_ - 1));
    const std::int64_t box = options_.box.back().value();
    require(!is_padded_ || box == 128,
            "in this format the box's innermost size must be 128, but it is ", box);
    if (options_.interleave != Interleave::none) return;
    const std::int64_t bytes = box * type_->bits / 8;
    require(box * type_->bits % 128 == 0, "the box's innermost size is ", bytes,
            " bytes, but must be a multiple of 16");
    const int span = 16 << static_cast<int>(std::min(options_.swizzle, Swizzle::bytes128));
    require(options_.swizzle == Swizzle::none || bytes <= span, "the box's innermost size is ",
            bytes, " bytes, but this swizzle spans only ", span);
    require(options_.steps.empty() || options_.steps.back().value() == 1,
            "the innermost step must be 1, as TMA ignores it unless the tensor is interleaved");
  }

  void check_modes() {
    const Swizzle swizzle = options_.swizzle;
    const bool is_u6 = options_.format == Format::u6_align16;
    require(options_.interleave != Interleave::bytes32 || swizzle == Swizzle::bytes32,
            "an interleave of 32 bytes needs the swizzle bytes32");
    require(!is_u6 || options_.interleave == Interleave::none,
            "6-bit elements cannot be interleaved");
    require(!is_padded_ || swizzle == Swizzle::none || swizzle == Swizzle::bytes128 ||
                swizzle == Swizzle::bytes128_atom32 ||
                (is_u6 && swizzle == Swizzle::bytes128_atom64),
            "in this format the swizzle must be none, bytes128",
            is_u6 ? ", bytes128_atom32 or bytes128_atom64" : " or bytes128_atom32");
    require(!options_.fill_with_nan || type_->is_floating,
            "fill_with_nan needs elements of f16, bf16, f32 or f64");
  }

  void check_strides() {
    constexpr Integer limit = Integer{1} << 40;
    Integer dense = 1;
    for (std::size_t i = rank_; i-- > 0; dense = std::min(dense * size(i), 8 * limit)) {
      strides_[i] = options_.strides.empty() ? dense : options_.strides[i].value();
      if (i == rank_ - 1) {
        require(strides_[i] == 1, "the innermost stride must be 1, but it is ",
                artifacts::integer_text(strides_[i]), "; list the dimensions outermost first");
        continue;
      }
      const Integer bits = strides_[i] * type_->bits;
      require(bits / 8 < limit, "the stride of dimension ", i, " must be below 2^40 bytes");
      require(bits / 8 >= limit || bits % (8 * alignment_) == 0, "the stride of dimension ", i,
              " is ", artifacts::integer_text(bits / 8), " bytes, but must be a multiple of ",
              alignment_, "; pad the rows, and give their strides");
    }
  }

  /// Dimensions may lie in any order, as long as each stride clears all the smaller ones.
  void check_reach() {
    std::array<std::size_t, TensorLayout::max_rank> order{0, 1, 2, 3, 4};
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return strides_[i]; });
    Integer reach = 1;
    for (const std::size_t i : order) {
      if (i >= rank_ || size(i) == 1) continue;
      require(strides_[i] >= reach || options_.allow_overlap, "the stride of dimension ", i, " is ",
              artifacts::integer_text(strides_[i]), ", but the dimensions inside it span ",
              artifacts::integer_text(reach), " elements; set allow_overlap if that is meant");
      reach += (size(i) - 1) * strides_[i];
    }
    const Integer needed = std::min<Integer>((reach * type_->bits + 7) / 8, UINT64_MAX);
    const std::uint64_t held = buffer_.words[1] * buffer_.type->size();
    require(needed <= held, "the tensor spans ", artifacts::integer_text(needed),
            " bytes, but the buffer holds ", held);
  }

  const ArgumentData& buffer_;
  const TensorMapOptions& options_;
  std::size_t rank_;
  bool is_padded_;  // a packed format with gaps in shared memory
  std::uint64_t alignment_;
  const DataType* type_ = nullptr;
  std::array<Integer, TensorLayout::max_rank> strides_{};
  std::vector<Fault> faults_;
};

}  // namespace

TensorLayout TensorLayout::of(const ArgumentData& buffer, const TensorMapOptions& options) {
  return Checker(buffer, options).run();
}

const Type& tensor_map_type() {
  static const Type& type = Type::named("CUtensorMap_st", 128, 128);
  return type;
}

}  // namespace kbuild::detail
