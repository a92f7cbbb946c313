// Chooses a family's variant for a call.
//
// Say the family is `select(T: float, half) tune(Block: 64, 256)`, and was tuned at n = 1,000 and
// n = 1,000,000. It has two branches, one for each T, and each of those has two rankings. A call
// has n = 5,000 and a buffer of floats:
//
// 1. `hash_of` hashes what can change the choice: the types, the sizes that the contract or a
//    ranking reads, and the low bits of addresses. If `choices_` has that hash, that is all.
// 2. Otherwise `search` tries each branch that the named values allow. That of half ends at its
//    first variant, whose types are not the call's.
// 3. In the branch of float, the nearest rankings are the call's *neighbours*. 5,000 is nearer to
//    1,000 by ratio, so that one weighs more. Each says how much slower than its winner a variant
//    was, apart from how its blocks filled the GPU there. The variant's time is guessed from that,
//    and from how its blocks fill the GPU now. Of the neighbours' leaders that pass the launch's
//    checks, the best guess is the choice. If none passes, the rankings are tried whole, nearest
//    first, and last the variants in the source's order.
// 4. Where two branches take the call, the one that converts fewer numbers wins. A tie is refused.

#include <bitset>

#include "check/dry_check.hpp"
#include "family/family_state.hpp"
#include "family/grids.hpp"

namespace kbuild::detail {
namespace {

using Index = FamilyState::Index;
using Kind = ArgumentData::Kind;

constexpr std::uint64_t index_bits = 0xFFFF;
// More of either hardly betters the choice, and each leader costs a check of the call.
constexpr std::size_t most_neighbours = 4;
constexpr std::size_t leaders = 4;

/// The halves of a wide product, folded. Those of several values are independent, and so overlap.
std::uint64_t mixed(std::uint64_t first, std::uint64_t second) {
  __extension__ using Wide = unsigned __int128;
  const Wide product = Wide{first ^ 0x9E3779B97F4A7C15} * (second ^ 0xD1B54A32D192ED03);
  return static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
}

std::uint64_t hash_of_options(const LaunchOptions& options) {
  std::uint64_t hash = 0;
  const auto add = [&](const Size& size) {
    if (size.is_set()) hash = mixed(hash, static_cast<std::uint64_t>(size.value()));
    ++hash;
  };
  for (const Dim3* sizes : {&options.grid, &options.block, &options.cluster}) {
    for (std::size_t axis = 0; axis < 3; ++axis) add(along(*sizes, axis));
  }
  add(options.shared_bytes);
  return hash;
}

/// How many numbers would be converted.
int conversions(const SignatureState& signature, std::span<const Argument> args) {
  int count = 0;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const ArgumentData& given = Access::data(args[i]);
    if (given.kind <= Kind::value && *given.type != *signature.slots[i].type) ++count;
  }
  return count;
}

/// Goes through one branch's variants, best first, until one fits.
class BranchSearch {
 public:
  BranchSearch(const FamilyState& family, const FamilyState::Branch& branch, const Request& request)
      : family_(family), branch_(branch), request_(request), place_(branch.sizes.size()) {}

  std::optional<Index> run() {
    for (std::size_t i = 0; i < branch_.sizes.size(); ++i)
      place_[i] = logarithm_of(static_cast<std::int64_t>(branch_.sizes[i].in(request_.args)));
    find_neighbours();
    if (const auto found = best_leader()) return found;
    for (auto next = ranking_after({}); next && !has_other_types_; next = ranking_after(next)) {
      for (const FamilyState::Timing& timing : branch_.rankings[std::get<2>(*next)].fastest_first) {
        if (fits(timing.variant)) return timing.variant;
      }
    }
    for (const Index variant : branch_.variants) {
      if (fits(variant)) return variant;
    }
    return std::nullopt;
  }

  /// Only types and `requires` tell branches apart: a limit of the device must not change the
  /// result.
  bool is_meant() const { return is_meant_; }

 private:
  /// How far a ranking's GPU and then its shape are from the call's, and its position.
  using Distance = std::tuple<int, float, std::size_t>;

  struct Neighbour {
    const FamilyState::Ranking* ranking;
    float weight;
    float pace;  ///< its winner's
  };

  Distance distance_to(std::size_t position) {
    const FamilyState::Ranking& ranking = branch_.rankings[position];
    const Context* context = request_.context;
    const bool is_same_gpu = context == nullptr || (ranking.capability == context->capability &&
                                                    ranking.gpu == context->name);
    float squares = 0;
    for (std::size_t size = 0; size < ranking.place.size(); ++size)
      squares += (ranking.place[size] - place_[size]) * (ranking.place[size] - place_[size]);
    return {is_same_gpu ? 0 : 1 + std::abs(ranking.capability - context->capability), squares,
            position};
  }

  std::optional<Distance> ranking_after(const std::optional<Distance>& last) {
    std::optional<Distance> nearest;
    for (std::size_t i = 0; i < branch_.rankings.size(); ++i) {
      const Distance distance = distance_to(i);
      if (distance > last && (!nearest || distance < *nearest)) nearest = distance;
    }
    return nearest;
  }

  /// They are all of the nearest GPU. A shape that was tuned is its own only neighbour.
  void find_neighbours() {
    std::array<Distance, most_neighbours> nearest;
    std::size_t count = 0;
    for (std::size_t i = 0; i < branch_.rankings.size(); ++i) {
      Distance distance = distance_to(i);
      for (std::size_t place = 0; place < count; ++place) {
        if (distance < nearest[place]) std::swap(distance, nearest[place]);
      }
      if (count < nearest.size()) nearest[count++] = distance;
    }
    const auto [nearest_gpu, least_squares, first] = nearest[0];
    for (const auto& [gpu, squares, position] : std::span(nearest).first(count)) {
      const float nearness = squares == least_squares ? 1 : least_squares / squares;
      if (gpu == nearest_gpu && nearness > 0)
        neighbours_[neighbour_count_++] = {
            &branch_.rankings[position], nearness * nearness,
            pace_of(branch_.rankings[position].fastest_first.front())};
    }
  }

  float load_of(float blocks) const {
    const LaunchOptions* options = request_.options;
    const bool is_contracts =
        options == nullptr || (!options->grid.x.is_set() && !options->block.x.is_set());
    if (!branch_.has_telling_grids || !is_contracts) return 0;
    return logarithm_of_load(blocks, request_.context != nullptr
                                         ? request_.context->limits.multiprocessors
                                         : imagined_multiprocessors);
  }

  /// The logarithm of a time, apart from how the blocks filled the GPU.
  float pace_of(const FamilyState::Timing& timing) const {
    return timing.time - load_of(timing.blocks);
  }

  /// The logarithm of a leader's time, but for a factor that all share.
  float guess_for(Index variant, float blocks) const {
    float sum = 0;
    float weights = 0;
    for (const auto& [ranking, weight, pace] : std::span(neighbours_).first(neighbour_count_)) {
      const auto own =
          std::ranges::find(ranking->fastest_first, variant, &FamilyState::Timing::variant);
      if (own == ranking->fastest_first.end()) continue;
      sum += weight * (pace_of(*own) - pace);
      weights += weight;
    }
    return sum / weights + load_of(blocks);
  }

  std::optional<Index> best_leader() {
    std::optional<Index> best;
    float least = 0;
    for (const Neighbour& neighbour : std::span(neighbours_).first(neighbour_count_)) {
      const std::span timings(neighbour.ranking->fastest_first);
      for (const FamilyState::Timing& timing : timings.first(std::min(leaders, timings.size()))) {
        if (!fits(timing.variant)) continue;
        const float guess = guess_for(timing.variant, blocks_);
        if (best && guess >= least) continue;
        best = timing.variant;
        least = guess;
      }
    }
    return best;
  }

  /// Each variant is tried once. One that fits leaves its number of blocks in `blocks_`.
  bool fits(Index variant) {
    if (has_other_types_ || tried_[variant]) return false;
    tried_[variant] = true;
    const KernelState& kernel = state_of(family_.variants[variant]);
    const bool has_image =
        request_.context == nullptr || kernel.entry_for(request_.context->capability) != nullptr;
    const bool may_run = has_image && !family_.about(variant).is_rejected;
    if (!may_run && is_meant_) return false;
    const LaunchLimits limits = limits_for(kernel, request_.context);
    Misfit misfit;
    Call call(*kernel.signature, {request_.args, {}, &misfit}, nullptr, request_.options, limits);
    has_other_types_ = misfit.in_types;
    if (misfit.in_types || misfit.in_requirements) return false;
    is_meant_ = true;
    const Geometry geometry = resolve_geometry(call, request_.options, limits);
    blocks_ =
        static_cast<float>(std::uint64_t{geometry.grid[0]} * geometry.grid[1] * geometry.grid[2]);
    return may_run && !misfit.in_placement;
  }

  const FamilyState& family_;
  const FamilyState::Branch& branch_;
  const Request& request_;
  Scratch<float> place_;
  std::array<Neighbour, most_neighbours> neighbours_{};
  std::size_t neighbour_count_ = 0;
  float blocks_ = 0;
  std::bitset<artifacts::max_variants> tried_;
  bool has_other_types_ = false;
  bool is_meant_ = false;
};

}  // namespace

std::uint64_t Reading::in(std::span<const Argument> args) const {
  const ArgumentData& given = Access::data(args[param]);
  if (!is_member) return given.words[0];
  if (given.kind != Kind::value || offset + (first_bit + width + 7U) / 8 > given.type->size())
    return 0;
  return static_cast<std::uint64_t>(artifacts::read_integer(
      static_cast<const char*>(bytes_of(given)) + offset, first_bit, width, is_signed));
}

LaunchLimits limits_for(const KernelState& kernel, const Context* context) {
  const artifacts::Entry* entry =
      context != nullptr ? kernel.entry_for(context->capability) : nullptr;
  if (entry == nullptr) return DryCheck{*kernel.signature, {}}.limits();
  // Each quarter of a multiprocessor has 16,384 registers, and a thread takes them in eights.
  const auto registers = static_cast<int>(entry->resources.registers);
  const int warps = 4 * (16384 / (32 * std::max(8, (registers + 7) / 8 * 8)));
  return {context->limits,
          entry->bounds,
          std::min(32 * warps, context->limits.threads_per_block),
          registers,
          static_cast<int>(entry->resources.shared),
          context->capability >= 90};
}

FamilyState::Named FamilyState::resolve(std::span<const NamedValue> named) const {
  Named fields;
  for (const NamedValue& one : named) {
    const auto axis = std::ranges::find(axes, one.axis, &Axis::name);
    if (axis == axes.end() || (fields.mask & axis->mask) != 0) fail_named_value(*this, one);
    std::uint64_t position = 0;
    while (!is_value(one, axis->values[position])) {
      if (++position == axis->values.size()) fail_named_value(*this, one);
    }
    fields.bits |= position << axis->shift;
    fields.mask |= axis->mask;
  }
  return fields;
}

FamilyState::Outcome FamilyState::search(const Request& request, const Named& named) const {
  Outcome outcome;
  int fewest = INT32_MAX;
  for (const Branch& branch : branches) {
    if (!named.allows(branch.selection)) continue;
    BranchSearch its_search(*this, branch, request);
    const std::optional<Index> variant = its_search.run();
    if (!its_search.is_meant()) continue;
    const bool types_can_decide = branches.size() > 1 && !request.has_untyped_numbers;
    const int count =
        types_can_decide ? conversions(signature(branch.variants[0]), request.args) : 0;
    if (count < fewest) outcome = {variant, &branch};
    if (count == fewest) outcome = {std::nullopt, outcome.fitting, &branch};
    fewest = std::min(fewest, count);
  }
  return outcome;
}

std::uint64_t FamilyState::hash_of(const Request& request, const Named& named) const {
  std::uint64_t hash =
      mixed(reinterpret_cast<std::uintptr_t>(request.context), named.mask) + named.bits;
  if (request.has_untyped_numbers) hash = ~hash;
  if (request.options != nullptr) hash += hash_of_options(*request.options) * 3;
  // An address leaves the top 16 bits free.
  std::uint64_t position = 0;
  for (const Argument& argument : request.args) {
    const ArgumentData& given = Access::data(argument);
    const std::uint64_t form = reinterpret_cast<std::uintptr_t>(given.type) ^
                               static_cast<std::uint64_t>(given.unchecked) ^
                               (position * 8 + static_cast<std::uint64_t>(given.kind) + 8) << 48;
    hash += mixed(form, given.words[0] & watched_bits_[position++]);
  }
  for (const auto& [reading, bits] : watched_members_)
    hash += mixed(++position, reading.in(request.args) & bits);
  return mixed(hash, 0);
}

std::optional<Index> FamilyState::try_choose(const Request& request) const {
  const Named named = resolve(request.named);
  if (request.args.size() != watched_bits_.size()) return std::nullopt;
  const std::uint64_t hash = hash_of(request, named);
  std::atomic<std::uint64_t>& choice = choices_[hash % choices_.size()];
  // Should two calls ever share a hash, the launch still checks all but the named values.
  const std::uint64_t earlier = choice.load(std::memory_order_relaxed) ^ (hash & ~index_bits);
  const bool has_same_hash = earlier - 1 < variants.size();  // all but the index has cancelled out
  if (has_same_hash && named.allows(selections[earlier - 1])) [[likely]]
    return static_cast<Index>(earlier - 1);
  const std::optional<Index> found = search(request, named).variant;
  if (!found) return found;
  choice.store((hash & ~index_bits) | (*found + 1U), std::memory_order_relaxed);
  if (!record_path_.empty()) record_call(record_path_, signature(*found), request.args);
  return found;
}

Index FamilyState::choose(const Request& request) const {
  const std::optional<Index> found = try_choose(request);
  if (!found) [[unlikely]]
    fail_choice(*this, request);
  return *found;
}

}  // namespace kbuild::detail
