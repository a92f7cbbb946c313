#include "launcher/front_end.hpp"

#include "backend/nvcc/cicc.hpp"
#include "launcher/messages.hpp"

namespace kbuild::tool::launcher {
namespace {

struct Translated {
  bool succeeded = false;  ///< and has no message that an edit to a body could outdate
  Outcome outcome;
  std::vector<Hash> bodies;

  static void fields(auto& self, auto& visit) { visit(self.succeeded, self.outcome, self.bodies); }
};

}  // namespace

FrontEnd::FrontEnd(Work& work, const Files& texts)
    : work_(work), texts_(texts), stage_(*work.recipe.first(Stage::Role::front_end)) {
  std::erase(stage_.arguments, "--promote_warnings");
  stage_.arguments.insert(stage_.arguments.begin() + 1, flag_for_unused);
  stage_.outputs = {work.recipe.stages.back().inputs[0],
                    stage_.value_of("--module_id_file_name").substr(2)};
}

llvm::Error FrontEnd::run_on_whole() {
  outcome_ = KBUILD_TRY(work_.run(stage_, texts_));
  return llvm::Error::success();
}

llvm::Error FrontEnd::start() {
  // An edit to a body may leave something else unused, which only a run on the whole can tell.
  if (work_.context.plan.flags.warnings_are_errors) return run_on_whole();
  text_ = work_.places.with_view_paths(texts_.at(stage_.inputs[0]));
  auto slicer = llvm::expectedToOptional(work_.slicer_of(text_));
  if (!slicer) return run_on_whole();
  const slice::DeviceOnlyBodies bodies(slicer_.emplace(std::move(*slicer)).outline());

  Steps& steps = work_.context.steps;
  Step step{"cudafe++", absolute_path(work_.recipe.source)};
  step.inputs.add("program", steps.program(stage_.arguments[0]), compiler_environment())
      .add("flags", stage_.arguments)
      .add("text without device code", bodies.rest, work_.places.view().links);
  Done<Translated> done = KBUILD_TRY(steps.run<Translated>(step, [&]() -> Expected<Translated> {
    const std::string folder = KBUILD_TRY(work_.folder_for(stage_, texts_));
    Outcome outcome = KBUILD_TRY(work_.run_in_place(stage_, folder, nvcc::bytes_to_compile(text_)));
    return Translated{outcome.succeeded && without_unused(outcome.log).empty(), std::move(outcome),
                      bodies.hashes};
  }));
  work_.explain("cudafe++", done.origin);
  outcome_ = std::move(done.value.outcome);
  for (std::size_t i = 0; i < bodies.entries.size(); ++i) {
    if (bodies.hashes[i] != done.value.bodies.at(i)) edited_.push_back(bodies.entries[i]);
  }
  return llvm::Error::success();
}

llvm::Error FrontEnd::finish(const std::vector<slice::Instance>& instances) {
  if (edited_.empty()) return llvm::Error::success();
  Stage check = stage_;
  std::erase(check.arguments, flag_for_unused);
  check.outputs.clear();
  const Files slice{{check.inputs[0], slicer_->with_code_of(edited_, instances).printed.text}};
  const Outcome verdict = KBUILD_TRY(work_.run(check, slice, "on the edited bodies"));
  return verdict.succeeded && verdict.log.empty() ? llvm::Error::success() : run_on_whole();
}

}  // namespace kbuild::tool::launcher
