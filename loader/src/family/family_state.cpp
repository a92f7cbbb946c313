// Makes a family's tables, when it is loaded.

#include "family/family_state.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "artifacts/text.hpp"
#include "family/grids.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::Measurement;

constexpr std::uint64_t all_bits = ~std::uint64_t{0};

Error mixed_family(const std::string& name) {
  return {ErrorCode::mixed_builds,
          cat("cannot load ", name,
              ": its variants come from different builds\n  build its whole source again")};
}

Integer size_named(const std::vector<artifacts::Constant>& shape, const std::string& name) {
  const auto found = std::ranges::find(shape, name, &artifacts::Constant::name);
  return found != shape.end() ? found->value() : 0;
}

}  // namespace

Reading Reading::of(const SignatureState& signature, std::size_t input) {
  const Slot& slot = signature.slots[input];
  return {slot.param,  input >= signature.parameter_count,
          slot.offset, slot.first_bit,
          slot.width,  slot.kind == artifacts::ParamKind::signed_integer};
}

FamilyState::FamilyState(std::vector<Kernel> kernels) : variants(std::move(kernels)) {
  std::ranges::stable_sort(variants, {}, [](const Kernel& kernel) {
    return state_of(kernel).signature->info.variant->order;
  });
  if (variants.size() > artifacts::max_variants) throw mixed_family(name());
  find_axes();
  watched_bits_.resize(signature(0).parameter_count);
  for (Index i = 0; i < static_cast<Index>(variants.size()); ++i) {
    if (signature(i).parameter_count != watched_bits_.size()) throw mixed_family(name());
    auto branch = std::ranges::find(branches, selections[i], &Branch::selection);
    if (branch == branches.end()) branch = branches.insert(branch, {selections[i]});
    branch->variants.push_back(i);
    watch_contract(signature(i));
  }
  for (Branch& branch : branches) rank(branch);
  if (const char* path = std::getenv("KBUILD_RECORD")) record_path_ = path;
}

void FamilyState::find_axes() {
  std::vector<std::vector<std::uint64_t>> positions(variants.size());
  for (Index i = 0; i < static_cast<Index>(variants.size()); ++i) {
    for (const artifacts::AxisValue& value : about(i).values) {
      if (value.is_tuned) continue;
      if (i == 0) axes.push_back({{value}});
      const std::size_t axis = positions[i].size();
      if (axis >= axes.size() || axes[axis].name() != value.axis) throw mixed_family(name());
      std::vector<artifacts::AxisValue>& known = axes[axis].values;
      auto found = std::ranges::find(known, value.label, &artifacts::AxisValue::label);
      if (found == known.end()) found = known.insert(found, value);
      positions[i].push_back(static_cast<std::uint64_t>(found - known.begin()));
    }
    if (positions[i].size() != axes.size()) throw mixed_family(name());
  }
  unsigned shift = 0;
  for (Axis& axis : axes) {
    const auto width = static_cast<unsigned>(std::bit_width(axis.values.size() - 1));
    if (shift + width >= 64) throw mixed_family(name());
    axis.shift = std::exchange(shift, shift + width);
    axis.mask = ((std::uint64_t{1} << width) - 1) << axis.shift;
  }
  for (const std::vector<std::uint64_t>& along : positions) {
    std::uint64_t& bits = selections.emplace_back();
    for (std::size_t axis = 0; axis < axes.size(); ++axis) bits |= along[axis] << axes[axis].shift;
  }
}

void FamilyState::rank(Branch& branch) {
  struct Timed {
    const Measurement* first;
    std::multimap<std::uint64_t, Index> by_time;
  };
  std::map<std::string, Timed> shapes;
  const SignatureState& first = signature(branch.variants.front());
  for (const Index variant : branch.variants) {
    branch.has_telling_grids = branch.has_telling_grids && grow_alike(first, signature(variant));
    for (const Measurement& one : about(variant).measurements) {
      const std::string key =
          cat(one.gpu, one.capability, artifacts::join(one.shape, "", [](const auto& size) {
                return cat(' ', size.name, '=', size.bits);
              }));
      shapes.try_emplace(key, Timed{&one}).first->second.by_time.emplace(one.nanoseconds, variant);
    }
  }
  std::vector<std::string> names;
  for (const std::uint32_t input : shape_inputs(first)) {
    const std::string path = first.field_of(input).path();
    const auto differs = [&](const auto& shape) {
      return size_named(shape.second.first->shape, path) !=
             size_named(shapes.begin()->second.first->shape, path);
    };
    if (std::ranges::none_of(shapes, differs)) continue;
    names.push_back(path);
    watch(branch.sizes.emplace_back(Reading::of(first, input)), all_bits);
  }
  for (const auto& [key, timed] : shapes) {
    Ranking& ranking = branch.rankings.emplace_back(
        Ranking{timed.first->gpu, static_cast<int>(timed.first->capability)});
    for (const std::string& path : names)
      ranking.place.push_back(
          logarithm_of(static_cast<std::int64_t>(size_named(timed.first->shape, path))));
    for (const auto& [time, variant] : timed.by_time) {
      const float blocks = blocks_at(signature(variant), timed.first->shape);
      ranking.fastest_first.push_back(
          {variant, logarithm_of(static_cast<std::int64_t>(time)), blocks});
      branch.has_telling_grids = branch.has_telling_grids && blocks != 0;
    }
  }
}

void FamilyState::watch(const Reading& reading, std::uint64_t bits) {
  if (!reading.is_member) {
    watched_bits_[reading.param] |= bits;
    return;
  }
  auto known =
      std::ranges::find_if(watched_members_, [&](const auto& one) { return one.first == reading; });
  if (known == watched_members_.end()) known = watched_members_.emplace(known, reading, 0);
  known->second |= bits;
}

void FamilyState::watch_contract(const SignatureState& signature) {
  for (const artifacts::Expression* expression : signature.sources) {
    for (const std::uint32_t input : expression->params)
      watch(Reading::of(signature, input), all_bits);
  }
  for (std::size_t input = 0; input < signature.slots.size(); ++input) {
    const Slot& slot = signature.slots[input];
    if (slot.kind != artifacts::ParamKind::pointer) continue;
    std::uint64_t bits = slot.align - 1;
    if (slot.alignment) {
      const artifacts::Expression& stated = *signature.sources[slot.alignment.source];
      const auto bytes = static_cast<std::uint64_t>(stated.nodes.back().value);
      bits |= stated.is_constant() && std::has_single_bit(bytes) ? bytes - 1 : all_bits;
    }
    if (slot.alignment || input < signature.parameter_count)
      watch(Reading::of(signature, input), bits);
  }
}

}  // namespace kbuild::detail
