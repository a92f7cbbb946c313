#pragma once

#include <string>
#include <vector>

#include "artifacts/metadata.hpp"
#include "backend/context.hpp"

namespace kbuild::tool {

struct Assembly {
  struct Usage {
    std::string symbol;
    artifacts::Resources resources;
    static void fields(auto& self, auto& visit) { visit(self.symbol, self.resources); }
  };

  std::string cubin;
  std::vector<Usage> kernels;
  std::vector<std::string> messages;

  artifacts::Resources resources_of(const std::string& symbol) const;
  static void fields(auto& self, auto& visit) { visit(self.cubin, self.kernels, self.messages); }
};

/// Runs ptxas, unless the cache has this very text. `subject` is for the trace.
Expected<Assembly> assemble(const Context& context, const std::string& ptx, artifacts::Arch arch,
                            const std::string& subject);

/// Line information has each source's size and time, which ptxas looks up.
Key key_of_sources(std::string_view ptx, Snapshot& snapshot);

/// Runs nvlink on relocatable cubins, with the device runtime.
Expected<Assembly> link(const Context& context, const std::vector<std::string>& objects,
                        artifacts::Arch arch);

}  // namespace kbuild::tool
