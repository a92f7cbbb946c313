#include "package/package.hpp"

#include <set>

#include "artifacts/container.hpp"
#include "artifacts/names.hpp"
#include "backend/assemble/assemble.hpp"
#include "package/tuning/baking.hpp"

namespace kbuild::tool {
namespace {

// A shared unit is copied into each of its kernels' files, unless the copies would pass this.
constexpr std::size_t most_copied_bytes = 1'000'000;

std::string kernel_name(const Plan& plan, const Source& source, const std::string& function) {
  return cat(plan.package, "::", source.module, "::", function);
}

std::string file_of(const Plan& plan, const Source& source, const std::string& function) {
  return file_name_of(*artifacts::artifact_path(kernel_name(plan, source, function)));
}

Expected<artifacts::Image> link_image(const Context& context, Console& console,
                                      std::vector<Outcome>& outcomes, std::size_t index) {
  artifacts::Image image{context.plan.images[index]};
  std::vector<std::string> objects;
  for (Outcome& outcome : outcomes) {
    artifacts::Image& object = outcome.product.units[0].images[index];
    objects.push_back(std::move(object.code));
    image.variables.insert(image.variables.end(), object.variables.begin(), object.variables.end());
  }
  Assembly linked = KBUILD_TRY(link(context, objects, image.arch));
  for (const std::string& message : linked.messages) console.diagnostic(message);
  for (Outcome& outcome : outcomes) {
    for (Product::Kernel& kernel : outcome.product.kernels) {
      for (artifacts::Entry& entry : kernel.info.entries) {
        if (entry.arch != image.arch) continue;
        // Only now is it known what the functions that it calls need.
        const artifacts::Resources resources = linked.resources_of(entry.symbol);
        entry.resources.registers = resources.registers;
        entry.resources.shared = resources.shared;
        entry.resources.stack = resources.stack;
      }
    }
  }
  image.code = std::move(linked.cubin);
  return image;
}

struct Packer {
  const artifacts::Unit* unit;
  Hash hash;
  bool is_apart;
};

Packer packer_for(const artifacts::Unit& unit, std::size_t kernels) {
  std::size_t bytes = 0;
  for (const artifacts::Image& image : unit.images) bytes += image.code.size();
  return {&unit, unit.hash(), kernels > 1 && bytes * kernels > most_copied_bytes};
}

Publication publication_of(const Plan& plan, const Outcome& outcome,
                           const std::vector<Packer>& packers) {
  const Source& source = *outcome.source;
  Publication publication{source.module};
  std::set<std::uint32_t> apart;
  for (const Product::Kernel& kernel : outcome.product.kernels) {
    const Packer& packer = packers[kernel.unit];
    artifacts::KernelInfo info = kernel.info;
    info.name = kernel_name(plan, source, kernel.function);
    if (info.variant) info.variant->family = kernel_name(plan, source, info.variant->family);
    info.source = source.relative;
    info.backend = outcome.product.backend;
    publication.artifacts.push_back(
        {file_of(plan, source, kernel.function),
         write_container(&info, packer.hash, packer.is_apart ? nullptr : packer.unit),
         packer.is_apart ? unit_file_name(packer.hash) : ""});
    if (packer.is_apart && apart.insert(kernel.unit).second) {
      publication.units.push_back(
          {unit_file_name(packer.hash), write_container(nullptr, packer.hash, packer.unit)});
    }
  }
  for (const std::string& function : outcome.product.unselected)
    publication.kept.push_back(file_of(plan, source, function));
  return publication;
}

}  // namespace

void link_package(const Context& context, Console& console, std::vector<Outcome>& outcomes) {
  const Plan& plan = context.plan;
  const auto fail_all = [&](const std::string& details) {
    for (Outcome& outcome : outcomes) {
      if (outcome.product.failure.empty()) outcome.product.fail("could not be linked", details);
    }
  };
  for (const Outcome& outcome : outcomes) {
    if (outcome.product.failure.empty()) continue;
    return fail_all(cat("error: relocatable sources are linked together, and ",
                        outcome.source->relative, ' ', outcome.product.failure));
  }
  auto images = context.scheduler.map<artifacts::Image>(
      plan.images.size(), [&](std::size_t i) { return link_image(context, console, outcomes, i); });
  if (!images) return fail_all(toString(images.takeError()));
  for (Outcome& outcome : outcomes) outcome.product.units.clear();
  outcomes[0].product.units = {{plan.package, plan.cuda_version, std::move(*images)}};
}

void refuse_collisions(const Plan& plan, std::vector<Outcome>& outcomes) {
  std::map<std::string, std::pair<Outcome*, std::string>> owners;
  std::set<std::pair<Outcome*, std::string>> refused;
  for (Outcome& outcome : outcomes) {
    for (const Product::Kernel& kernel : outcome.product.kernels) {
      const std::string file = file_of(plan, *outcome.source, kernel.function);
      const std::string who = cat(kernel.declaration, " in ", display_path(outcome.source->path()));
      const auto [owner, is_first] = owners.try_emplace(file, &outcome, who);
      if (is_first) continue;
      const std::string message =
          cat("error: ", owner->second.second, " and ", who, " would both be ", file,
              "; rename one, or name it with KBUILD_KERNEL_AS");
      refused.emplace(owner->second.first, message);
      refused.emplace(&outcome, message);
    }
  }
  for (const auto& [outcome, message] : refused)
    outcome->product.fail("has a kernel whose name is taken", message);
}

void bake_tuning(const Plan& plan, const Tuning& tuning, Console& console,
                 std::vector<Outcome>& outcomes) {
  Baker baker(tuning);
  bool has_all = plan.only.empty();
  for (Outcome& outcome : outcomes) {
    has_all = has_all && outcome.product.failure.empty();
    for (Product::Kernel& kernel : outcome.product.kernels) {
      if (!kernel.info.variant) continue;
      baker.bake(cat(outcome.source->module, "::", kernel.info.variant->family), kernel.function,
                 kernel.info,
                 plan.flags.relocatable ? outcomes[0].product.units[0]
                                        : outcome.product.units[kernel.unit]);
    }
  }
  if (llvm::Error error = baker.require_rejections_in_force()) {
    const std::string message = "error: " + toString(std::move(error));
    const auto is_variant = [](const Product::Kernel& kernel) {
      return kernel.info.variant.has_value();
    };
    for (Outcome& outcome : outcomes) {
      if (llvm::any_of(outcome.product.kernels, is_variant))
        outcome.product.fail("does not match its tuning", message);
    }
    return;
  }
  if (plan.lists_only) return;  // no code, and so none that was measured
  for (const std::string& note : baker.notes(has_all)) console.diagnostic(note);
}

std::vector<Publication> package(const Context& context, std::vector<Outcome>& outcomes) {
  const Plan& plan = context.plan;
  const Trace::Span span(context.steps.trace(), "package", plan.package);
  std::vector<Packer> linked;
  if (plan.flags.relocatable && !outcomes.empty() && !outcomes[0].product.units.empty()) {
    std::size_t kernels = 0;
    for (const Outcome& outcome : outcomes) kernels += outcome.product.kernels.size();
    linked.push_back(packer_for(outcomes[0].product.units[0], kernels));
  }
  std::vector<Publication> publications(outcomes.size());
  context.scheduler.for_each(outcomes.size(), [&](std::size_t i) {
    Product& product = outcomes[i].product;
    std::vector<Packer> packers = linked;
    std::vector<std::size_t> kernels_in(product.units.size());
    for (const Product::Kernel& kernel : product.kernels) {
      if (linked.empty()) ++kernels_in[kernel.unit];
    }
    for (std::uint32_t unit = 0; unit < product.units.size() && linked.empty(); ++unit) {
      product.units[unit].scope = cat(plan.package, "::", outcomes[i].source->module);
      packers.push_back(packer_for(product.units[unit], kernels_in[unit]));
    }
    publications[i] = publication_of(plan, outcomes[i], packers);
    if (linked.empty()) product.units.clear();
  });
  return publications;
}

}  // namespace kbuild::tool
