#include "assemble/batch.hpp"

namespace kbuild::tool {

Expected<std::vector<Assembly>> assemble_units(const Context& context, const ptx::Module&,
                                               const std::vector<const ptx::Group::Part*>& units,
                                               artifacts::Arch arch, const std::string& subject) {
  return context.scheduler.map_heaviest_first<Assembly>(
      units.size(), [&](std::size_t i) { return static_cast<double>(units[i]->text.size()); },
      [&](std::size_t i) { return assemble(context, units[i]->text, arch, subject); });
}

}  // namespace kbuild::tool
