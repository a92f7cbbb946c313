#pragma once

#include <vector>

#include "package/publish/publish.hpp"
#include "package/source_builder.hpp"
#include "package/tuning/tuning_file.hpp"

namespace kbuild::tool {

/// Links relocatable sources into one unit, which the first outcome then holds for all of them.
void link_package(const Context& context, Console& console, std::vector<Outcome>& outcomes);

/// Fails the sources whose kernels would share a file.
void refuse_collisions(const Plan& plan, std::vector<Outcome>& outcomes);

/// Gives each variant of a family its measurements, and says which are outdated.
void bake_tuning(const Plan& plan, const Tuning& tuning, Console& console,
                 std::vector<Outcome>& outcomes);

/// The files of each outcome, in the same order.
std::vector<Publication> package(const Context& context, std::vector<Outcome>& outcomes);

}  // namespace kbuild::tool
