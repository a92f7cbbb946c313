#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kbuild::tool::launcher {

/// How a command was served. In doubt, it goes one down.
enum class Level : std::uint8_t { hit, slices, whole_steps, nvcc, last = nvcc };

/// What has become of the commands that went through one cache.
struct Statistics {
  struct Count {
    Level level = Level::hit;
    std::string why;  ///< for the last two levels
    std::uint64_t commands = 0;

    static void fields(auto& self, auto& visit) { visit(self.level, self.why, self.commands); }
  };

  /// Empty where the file is missing or damaged.
  static Statistics read(const std::string& cache);
  /// A failure only loses the count.
  static void add(const std::string& cache, Level level, std::string why, double seconds_saved);
  static void clear(const std::string& cache);

  /// Lines for `kbuild cache stats`.
  std::string text() const;

  std::vector<Count> counts;
  std::uint64_t milliseconds_saved = 0;

  static void fields(auto& self, auto& visit) { visit(self.counts, self.milliseconds_saved); }
};

}  // namespace kbuild::tool::launcher
