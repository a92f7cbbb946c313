#include "commands/tune/tuner.hpp"

#include "package/tuning/baking.hpp"

namespace kbuild::tool {

Tuner::Tuner(const Settings& settings, TrialRunner& runner, Console& console, const Rivals& rivals,
             TuningTable& table)
    : settings_(settings), runner_(runner), console_(console), rivals_(rivals), table_(table) {}

void Tuner::update_rows() {
  const bool forgets = settings_.measures_again || table_.is_cold != settings_.rules.is_cold;
  table_.is_cold = settings_.rules.is_cold;
  std::vector<TuningRow> old = std::exchange(table_.rows, {});
  for (const artifacts::Container* variant : rivals_) {
    TuningRow& row = table_.rows.emplace_back(
        TuningRow{row_name(variant->kernel->name),
                  code_of(*variant->kernel, *variant->unit, static_cast<int>(table_.capability)),
                  "", std::vector<TuningCell>(table_.shapes.size())});
    const auto known = std::ranges::find(old, row.variant, &TuningRow::variant);
    if (known == old.end()) continue;
    if (known->code == row.code && !forgets) row = std::move(*known);
    old.erase(known);
  }
  if (!settings_.has_all_variants && !forgets) llvm::append_range(table_.rows, old);
}

void Tuner::add_column(const CallWords& call) {
  const Signature signature = signature_of(*rivals_[0]);
  const auto known = llvm::find_if(table_.shapes, [&](const CallWords& other) {
    return shape_of(signature, other) == shape_of(signature, call);
  });
  const auto shape = static_cast<std::size_t>(known - table_.shapes.begin());
  if (known == table_.shapes.end()) {
    table_.shapes.emplace_back();
  } else if (std::ranges::is_permutation(*known, call)) {
    return;
  }
  table_.shapes[shape] = call;
  for (TuningRow& row : table_.rows) {
    row.cells.resize(table_.shapes.size());
    row.cells[shape] = {};
  }
}

void Tuner::add(const std::vector<CallWords>& calls) {
  for (std::size_t shape = table_.shapes.size(); shape-- > 0;) {
    if (llvm::Error error = check_call(rivals_, table_.shapes[shape])) {
      console_.diagnostic("kbuild: note: an old shape is dropped, as " +
                          toString(std::move(error)));
      const auto at = static_cast<std::ptrdiff_t>(shape);
      table_.shapes.erase(table_.shapes.begin() + at);
      for (TuningRow& row : table_.rows) row.cells.erase(row.cells.begin() + at);
    }
  }
  update_rows();
  for (const CallWords& call : calls) add_column(call);
}

Expected<std::vector<std::size_t>> Tuner::plan() {
  std::vector<std::size_t> open;
  for (std::size_t shape = 0; shape < table_.shapes.size(); ++shape) {
    const auto is_open = [&](const TuningRow& row) {
      return row.rejection.empty() && row.cells[shape].state == TuningCell::State::unknown;
    };
    if (llvm::any_of(std::span(table_.rows).first(rivals_.size()), is_open)) open.push_back(shape);
  }
  for (const std::size_t shape : open)
    KBUILD_CHECK(require_integers(signature_of(*rivals_[0]), table_.shapes[shape]));
  choose_probed_shapes(open);
  std::stable_partition(open.begin(), open.end(),
                        [&](std::size_t shape) { return probed_shapes_.contains(shape); });
  return open;
}

/// For each variant and each setting of the call's flags: the smallest shape, and the largest.
void Tuner::choose_probed_shapes(const std::vector<std::size_t>& open) {
  const std::vector<std::string> sizes = size_parameters(signature_of(*rivals_[0]));
  for (const artifacts::Container* variant : rivals_) {
    std::map<CallWords, std::set<std::pair<std::size_t, std::size_t>>> by_flags;
    for (const std::size_t shape : open) {
      CallWords flags = table_.shapes[shape];
      std::erase_if(flags, [&](llvm::StringRef word) {
        const auto [name, value] = word.split('=');
        return llvm::is_contained(sizes, name.str()) ||
               (value != "0" && value != "1" && value != "null");
      });
      if (const auto bytes =
              llvm::expectedToOptional(bytes_of_call(*variant, table_.shapes[shape])))
        by_flags[flags].emplace(*bytes, shape);
    }
    for (const auto& [flags, by_bytes] : by_flags) {
      probed_shapes_[by_bytes.begin()->second] = SizeCheck::Reach::all;
      probed_shapes_.emplace(by_bytes.rbegin()->second, SizeCheck::Reach::ragged);
    }
  }
}

std::string Tuner::doubt_in(const TrialRunner::Results& results,
                            const std::vector<std::size_t>& rows) const {
  const auto& verdicts = results.verdicts;
  const auto example = [&](auto is_meant) {
    const auto at = static_cast<std::size_t>(llvm::find_if(verdicts, is_meant) - verdicts.begin());
    return cat("\n  ", table_.rows[rows[at]].variant, ": ", verdicts[at].reason);
  };
  const auto has_reason = [](const auto& verdict) { return !verdict.reason.empty(); };
  const auto differs = [](const auto& verdict) { return verdict.differs; };
  if (llvm::all_of(verdicts, has_reason))
    return cat("no variant runs rightly", example(has_reason));
  // The default vouches for itself, which is worth little where most of the others disagree.
  const auto dissenters = static_cast<std::size_t>(llvm::count_if(verdicts, differs));
  if (!results.reference || dissenters < 2 || 2 * dissenters <= verdicts.size()) return "";
  return cat("most variants disagree with the default, ",
             table_.rows[rows[*results.reference]].variant, example(differs),
             "\n  if it is wrong, name a right kernel with --reference; if they only round "
             "otherwise, widen --rtol; if that buffer is no result, name it with --scratch");
}

Expected<TrialRunner::Results> Tuner::run(Trial trial, const std::vector<std::size_t>& rows) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const artifacts::Container& variant = *rivals_[rows[i]];
    trial.entrants[i].artifact =
        write_container(&*variant.kernel, variant.unit_hash, &*variant.unit);
  }
  TrialRunner::Results results = KBUILD_TRY(runner_.run(trial));
  if (results.doubt.empty()) results.doubt = doubt_in(results, rows);
  return results;
}

llvm::Error Tuner::time_at(std::size_t shape) {
  const CallWords& call = table_.shapes[shape];
  Trial trial{settings_.rules, call};
  std::vector<std::size_t> rows;
  for (std::size_t i = 0; i < rivals_.size(); ++i) {
    TuningCell& cell = table_.rows[i].cells[shape];
    if (!takes(*rivals_[i], call)) cell = {TuningCell::State::does_not_fit};
    if (!table_.rows[i].rejection.empty() || cell.state == TuningCell::State::does_not_fit)
      continue;
    trial.entrants.push_back({"", !cell.is_timed(), !cell.is_timed()});
    rows.push_back(i);
  }
  if (llvm::none_of(trial.entrants, std::mem_fn(&Trial::Entrant::needs_time)))
    return llvm::Error::success();
  const TrialRunner::Results results = KBUILD_TRY(run(std::move(trial), rows));
  if (!results.doubt.empty()) {
    return failure(
        results.doubt,
        results.reference || !settings_.rules.reference.empty()
            ? ""
            : "\n  a buffer that you do not give holds made-up values; give it, as in index=iota");
  }
  const std::string sizes = join(shape_of(signature_of(*rivals_[0]), call), " ");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const TrialRunner::Verdict& verdict = results.verdicts[i];
    TuningRow& row = table_.rows[rows[i]];
    if (verdict.is_rejected) row.rejection = cat("at ", sizes, ": ", verdict.reason);
    if (verdict.cell.state != TuningCell::State::unknown) row.cells[shape] = verdict.cell;
  }
  if (results.chosen) earlier_choices_[shape] = table_.rows[rows[*results.chosen]].variant;
  return llvm::Error::success();
}

Expected<ProbeOutcome> Tuner::probe(const CallWords& call) {
  std::vector<std::size_t> rows;
  for (std::size_t i = 0; i < rivals_.size(); ++i) {
    if (table_.rows[i].rejection.empty() && takes(*rivals_[i], call)) rows.push_back(i);
  }
  if (rows.empty()) return ProbeOutcome{};
  const TrialRunner::Results results =
      KBUILD_TRY(run({settings_.rules, call, {rows.size(), {"", true, false}}, true}, rows));
  ProbeOutcome outcome{results.doubt};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const TrialRunner::Verdict& verdict = results.verdicts[i];
    if (verdict.is_right || verdict.is_rejected) outcome.faults[rows[i]] = verdict.reason;
  }
  return outcome;
}

llvm::Error Tuner::measure(std::size_t shape) {
  KBUILD_CHECK(time_at(shape));
  const auto probed = probed_shapes_.extract(shape);
  if (probed.empty()) return llvm::Error::success();
  // With large buffers this takes far longer than the timing did.
  console_.diagnostic("  checking the variants at sizes around this one");
  return SizeCheck(rivals_, table_.rows, table_.shapes[shape],
                   [this](const CallWords& call) { return probe(call); })
      .run(probed.mapped());
}

}  // namespace kbuild::tool
