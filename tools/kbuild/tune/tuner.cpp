#include "tune/tuner.hpp"

#include "run/arguments.hpp"
#include "tune/baking.hpp"

namespace kbuild::tool {
namespace {

llvm::Error check_with(const artifacts::Container& variant, const CallWords& call) try {
  const Signature signature = signature_of(variant);
  const CallArguments given =
      KBUILD_TRY(CallArguments::parse(signature, with_buffers(signature, call), 0));
  const detail::CallPlan plan(signature, given.described(), {});
  if (plan.restricted_overlaps().empty()) return llvm::Error::success();
  return failure(plan.restricted_overlaps()[0].message);
} catch (const Error& error) {
  return failure(error.what());
}

bool takes(const artifacts::Container& variant, const CallWords& call) {
  return !errorToBool(check_with(variant, call));
}

}  // namespace

Signature signature_of(const artifacts::Container& artifact) {
  return detail::Access::wrap<Signature>(
      std::make_shared<const detail::SignatureState>(*artifact.kernel, artifact.contract));
}

llvm::Error check_call(const Rivals& rivals, const CallWords& call) {
  if (llvm::any_of(rivals, [&](const auto* variant) { return takes(*variant, call); }))
    return llvm::Error::success();
  return failure("no variant takes the call '", join(call, " "), "'\n  ",
                 toString(check_with(*rivals[0], call)));
}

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

std::vector<std::size_t> Tuner::open_shapes() const {
  std::vector<std::size_t> open;
  for (std::size_t shape = 0; shape < table_.shapes.size(); ++shape) {
    const auto is_open = [&](const TuningRow& row) {
      return row.rejection.empty() && row.cells[shape].state == TuningCell::State::unknown;
    };
    if (llvm::any_of(std::span(table_.rows).first(rivals_.size()), is_open)) open.push_back(shape);
  }
  return open;
}

llvm::Error Tuner::refuse_doubtful(const TrialRunner::Results& results,
                                   const std::vector<std::size_t>& rows) const {
  const auto& verdicts = results.verdicts;
  const auto example = [&](auto is_meant) {
    const auto at = static_cast<std::size_t>(llvm::find_if(verdicts, is_meant) - verdicts.begin());
    return cat("\n  ", table_.rows[rows[at]].variant, ": ", verdicts[at].reason);
  };
  const auto has_reason = [](const auto& verdict) { return !verdict.reason.empty(); };
  const auto differs = [](const auto& verdict) { return verdict.differs; };
  if (llvm::all_of(verdicts, has_reason)) {
    return failure("no variant runs rightly", example(has_reason),
                   "\n  buffers hold random values unless you give others, as in index=iota");
  }
  // The default vouches for itself, which is worth little where most of the others disagree.
  const auto dissenters = static_cast<std::size_t>(llvm::count_if(verdicts, differs));
  if (!results.reference || dissenters < 2 || 2 * dissenters <= verdicts.size())
    return llvm::Error::success();
  return failure("most variants disagree with the default, ",
                 table_.rows[rows[*results.reference]].variant, example(differs),
                 "\n  if it is wrong, name a right kernel with --reference; if they only round "
                 "otherwise, widen --rtol; if that buffer is no result, name it with --scratch");
}

llvm::Error Tuner::measure(std::size_t shape) {
  const CallWords& call = table_.shapes[shape];
  Trial trial{settings_.rules, with_buffers(signature_of(*rivals_[0]), call)};
  std::vector<std::size_t> rows;
  for (std::size_t i = 0; i < rivals_.size(); ++i) {
    TuningCell& cell = table_.rows[i].cells[shape];
    if (!takes(*rivals_[i], call)) cell = {TuningCell::State::does_not_fit};
    if (!table_.rows[i].rejection.empty() || cell.state == TuningCell::State::does_not_fit)
      continue;
    const artifacts::Container& variant = *rivals_[i];
    trial.entrants.push_back({write_container(&*variant.kernel, variant.unit_hash, &*variant.unit),
                              !cell.is_timed(), !cell.is_timed()});
    rows.push_back(i);
  }
  if (llvm::none_of(trial.entrants, std::mem_fn(&Trial::Entrant::needs_time)))
    return llvm::Error::success();
  const TrialRunner::Results results = KBUILD_TRY(runner_.run(trial));
  KBUILD_CHECK(refuse_doubtful(results, rows));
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

}  // namespace kbuild::tool
