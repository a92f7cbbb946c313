#include "commands/tune/size_check.hpp"

#include "package/tuning/baking.hpp"

namespace kbuild::tool {
namespace {

constexpr std::int64_t largest_tile = 1 << 16;
// A probe's buffers take at most three times the base's, or this.
constexpr std::size_t affordable_bytes = std::size_t{64} << 20;

void add_tile(std::set<std::int64_t>& tiles, artifacts::Integer size) {
  if (size > 1 && size <= largest_tile) tiles.insert(static_cast<std::int64_t>(size));
}

void add_constants(std::set<std::int64_t>& tiles, const std::vector<artifacts::Expression>& list) {
  for (const artifacts::Expression& expression : list) {
    for (const artifacts::Expression::Node& node : expression.nodes) {
      if (node.op == artifacts::Expression::Op::constant) add_tile(tiles, node.value);
    }
  }
}

/// Each number that may be how much of a size the variant handles at a time.
std::set<std::int64_t> tiles_of(const artifacts::Container& variant) {
  std::set<std::int64_t> tiles;
  add_constants(tiles, variant.contract.grid);
  add_constants(tiles, variant.contract.block);
  for (const artifacts::AxisValue& value : variant.kernel->variant->values) {
    if (!value.is_type) add_tile(tiles, value.label.value());
  }
  return tiles;
}

std::int64_t size_in(const CallWords& call, const std::string& name) {
  return static_cast<std::int64_t>(sizes_in({cat(name, '=', value_of(call, name))}).at(0).value());
}

}  // namespace

std::vector<std::string> size_parameters(const Signature& signature) {
  const detail::SignatureState& state = detail::state_of(signature);
  std::set<std::uint32_t> inputs;
  for (const artifacts::Expression& size : state.contract.grid)
    inputs.insert(size.params.begin(), size.params.end());
  for (std::size_t input = 0; input < state.slots.size(); ++input) {
    if (const auto& extent = state.contract.rule(input).extent)
      inputs.insert(extent->params.begin(), extent->params.end());
  }
  std::vector<std::string> names;
  for (const std::uint32_t input : inputs) {
    const artifacts::Field field = state.field_of(input);
    if (field.item.is_integer() && field.item.kind != artifacts::ParamKind::boolean)
      names.push_back(field.path());
  }
  return names;
}

SizeCheck::SizeCheck(const Rivals& rivals, std::span<TuningRow> rows, const CallWords& base,
                     Runner runner)
    : rivals_(rivals),
      rows_(rows),
      base_(base),
      runner_(runner),
      signature_(signature_of(*rivals[0])),
      names_(size_parameters(signature_)) {
  std::erase_if(names_, [&](const std::string& name) {
    return value_of(base, name).empty() || base_of(name) <= 0 || base_of(name) > INT64_MAX / 4;
  });
  const detail::SignatureState& state = detail::state_of(signature_);
  for (std::size_t input = 0; input < state.slots.size(); ++input) {
    const detail::Slot& slot = state.slots[input];
    const std::string word = value_of(base, state.field_of(input).path());
    if (word.empty() || word == "null") continue;
    const bool is_pointer = slot.kind == artifacts::ParamKind::pointer;
    const bool is_map = *slot.type == detail::tensor_map_type();
    if (is_map || (is_pointer && !slot.extent)) may_grow_ = false;
    const std::string pattern = word.substr(0, word.find(':'));
    if (is_pointer && detail::is_made_of_integers(*slot.type) && pattern != "random" &&
        pattern != "zeros" && pattern != "out")
      has_given_indices_ = true;
  }
}

llvm::Error SizeCheck::run(Reach reach) {
  for (const std::string& name : names_) {
    for (const std::int64_t size : probes_along(name, reach)) {
      KBUILD_CHECK(judge(with_size(name, size), name));
      judged_[name].insert(size);
    }
  }
  for (const CallWords& call : probes_along_all()) KBUILD_CHECK(judge(call, names_[0]));
  return llvm::Error::success();
}

std::int64_t SizeCheck::base_of(const std::string& name) const { return size_in(base_, name); }

CallWords SizeCheck::with_size(const std::string& name, std::int64_t size) const {
  CallWords call = base_;
  set_word(call, cat(name, '=', size));
  return call;
}

bool SizeCheck::is_affordable(const artifacts::Container& variant, const CallWords& call) const {
  const auto is_allowed = [&](const std::string& name) {
    return size_in(call, name) > 0 && (may_grow_ || size_in(call, name) <= base_of(name));
  };
  if (!llvm::all_of(names_, is_allowed)) return false;
  const auto bytes = llvm::expectedToOptional(bytes_of_call(variant, call));
  const auto base_bytes = llvm::expectedToOptional(bytes_of_call(variant, base_));
  return bytes && *bytes <= std::max(affordable_bytes, base_bytes ? 3 * *base_bytes : 0);
}

/// The distances at which the sizes that a variant accepts may lie from each other.
SizeCheck::Sizes SizeCheck::steps_for(const artifacts::Container& variant) {
  Sizes steps = tiles_of(variant);
  add_constants(steps, variant.contract.requirements);
  for (std::int64_t step = 1; step <= largest_tile; step *= 2) steps.insert(step);
  return steps;
}

/// The nearest to the base come first, so the first that fails shows where right sizes end.
std::vector<std::int64_t> SizeCheck::probes_along(const std::string& name, Reach reach) const {
  const std::int64_t base = base_of(name);
  Sizes sizes;
  for (std::size_t i = 0; i < rivals_.size(); ++i) {
    if (!rows_[i].rejection.empty() || !takes(*rivals_[i], base_)) continue;
    const auto suits = [&](std::int64_t size) {
      return size != base && is_affordable(*rivals_[i], with_size(name, size));
    };
    const Sizes steps = steps_for(*rivals_[i]);
    const auto step = llvm::find_if(
        steps, [&](std::int64_t one) { return suits(base - one) || suits(base + one); });
    if (step == steps.end()) continue;
    Sizes wanted{base - *step, base + *step};
    if (reach == Reach::all) {
      wanted.insert({*step, 3 * *step, 2 * base + *step});
      for (const std::int64_t tile : tiles_of(*rivals_[i]))
        wanted.insert((tile / *step + 1) * *step);
    }
    std::ranges::copy_if(wanted, std::inserter(sizes, sizes.end()), suits);
  }
  std::vector<std::int64_t> ordered(sizes.begin(), sizes.end());
  std::ranges::stable_sort(ordered, {}, [&](std::int64_t size) { return std::abs(size - base); });
  return ordered;
}

/// With every size ragged at once, which also reaches sizes that a contract ties to each other.
std::set<CallWords> SizeCheck::probes_along_all() const {
  std::set<CallWords> calls;
  for (std::size_t i = 0; i < rivals_.size() && names_.size() > 1; ++i) {
    if (!rows_[i].rejection.empty() || !takes(*rivals_[i], base_)) continue;
    for (const std::int64_t step : steps_for(*rivals_[i])) {
      CallWords call = base_;
      for (const std::string& name : names_)
        set_word(call, cat(name, '=', base_of(name) + (may_grow_ ? step : -step)));
      if (!is_affordable(*rivals_[i], call)) continue;
      calls.insert(call);
      break;
    }
  }
  return calls;
}

Expected<const ProbeOutcome*> SizeCheck::outcome_at(const CallWords& call) {
  if (!outcomes_.contains(call)) outcomes_[call] = KBUILD_TRY(runner_(call));
  return &outcomes_[call];
}

llvm::Error SizeCheck::judge(const CallWords& call, const std::string& name) {
  const ProbeOutcome& outcome = *KBUILD_TRY(outcome_at(call));
  const std::string sizes = join(shape_of(signature_, call), " ");
  // Where even the first variant goes wrong, indices for other sizes are the likelier cause.
  const bool first_fails = !outcome.faults.empty() && !outcome.faults.begin()->second.empty();
  if (has_given_indices_ && (first_fails || !outcome.doubt.empty())) return llvm::Error::success();
  if (!outcome.doubt.empty()) {
    const std::string condition = KBUILD_TRY(exclusion(call, name, std::nullopt));
    return failure("the contract also accepts ", sizes, ", and there ", outcome.doubt,
                   "\n  if the kernel is not meant for such a size, add a clause such as requires(",
                   condition, ')');
  }
  std::map<std::size_t, std::string> rejections;
  for (const auto& [rival, fault] : outcome.faults) {
    if (fault.empty() || !rows_[rival].rejection.empty()) continue;
    const std::string condition = KBUILD_TRY(exclusion(call, name, rival));
    rejections[rival] =
        cat("at ", sizes, ": ", fault, "; requires(", condition, ") would exclude that");
  }
  for (const auto& [rival, rejection] : rejections) rows_[rival].rejection = rejection;
  return llvm::Error::success();
}

Expected<std::string> SizeCheck::exclusion(const CallWords& failed, const std::string& name,
                                           std::optional<std::size_t> rival) {
  const std::int64_t base = base_of(name);
  const std::int64_t size = size_in(failed, name);
  if (failed != with_size(name, size)) return cat(name, " == ", base);
  Sizes right = judged_[name];
  right.insert(base);
  const artifacts::Container& variant = *rivals_[rival.value_or(0)];
  for (const std::int64_t step : steps_for(variant)) {
    const auto is_multiple = [&](std::int64_t one) { return one % step == 0; };
    if (is_multiple(size) || !llvm::all_of(right, is_multiple)) continue;
    // An odd multiple is none of any larger power of two.
    const CallWords call = with_size(name, (size / step | 1) * step);
    if (!is_affordable(variant, call)) continue;
    const ProbeOutcome& outcome = *KBUILD_TRY(outcome_at(call));
    const auto own = rival ? outcome.faults.find(*rival) : outcome.faults.begin();
    if (outcome.doubt.empty() && own != outcome.faults.end() && own->second.empty())
      return cat(name, " % ", step, " == 0");
  }
  const auto above = right.upper_bound(size);
  return size < base ? cat(name, " >= ", *above) : cat(name, " <= ", *std::prev(above));
}

}  // namespace kbuild::tool
