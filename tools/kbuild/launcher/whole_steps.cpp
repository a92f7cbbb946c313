#include "launcher/whole_steps.hpp"

#include "backend/assemble/assemble.hpp"
#include "launcher/host_compilation.hpp"

namespace kbuild::tool::launcher {
namespace {

Expected<Outcome> run_whole(Work& work, const Stage& stage, const Files& files) {
  if (stage.role == Stage::Role::host_compiler) return compile_host(work, files);
  Key more;
  // A source with no external name gets a random id, which two objects must not have in common.
  if (llvm::is_contained(stage.arguments, "--gen_module_id_file"))
    more.add("the output", absolute_path(work.recipe.output));
  if (stage.role == Stage::Role::ptxas && work.recipe.has_lines())
    more = key_of_sources(files.at(stage.inputs[0]), work.context.snapshot);
  return work.run(stage, files, "", more);
}

}  // namespace

Expected<Product> build_in_whole_steps(Work& work, Texts texts) {
  // Its names have an id that is made from the source's path.
  work.note_own_place();
  auto& [files, outcomes, dependencies] = texts;
  for (;;) {
    // nvcc stops at the first stage that fails.
    Product product;
    std::vector<const Stage*> ready;
    for (const Stage& stage : work.recipe.stages) {
      const auto is_there = [&](const std::string& name) { return texts.files.contains(name); };
      if (const auto known = outcomes.find(&stage); known != outcomes.end()) {
        product.messages += known->second.log;
        product.status = known->second.status;
        if (!known->second.succeeded) break;
      } else if (llvm::all_of(stage.inputs, is_there)) {
        ready.push_back(&stage);
      }
    }
    if (ready.empty()) {
      product.bytes = std::move(files[Recipe::result_name]);
      return product;
    }
    auto results = KBUILD_TRY(work.context.scheduler.map<Outcome>(
        ready.size(), [&](std::size_t i) { return run_whole(work, *ready[i], texts.files); }));
    for (std::size_t i = 0; i < ready.size(); ++i) {
      for (std::size_t file = 0; file < results[i].files.size(); ++file)
        files[ready[i]->outputs[file]] = std::move(results[i].files[file]);
      outcomes[ready[i]] = std::move(results[i]);
    }
  }
}

}  // namespace kbuild::tool::launcher
