#include "support/machine.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <array>
#include <optional>

#include "support/error.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

std::string kernel_file(const std::string& path) {
  const auto file = llvm::MemoryBuffer::getFileAsStream(path);
  return file ? (*file)->getBuffer().str() : "";
}

std::optional<std::uint64_t> leading_number(StringRef text) {
  std::uint64_t number = 0;
  return text.ltrim().consumeInteger(10, number) ? std::nullopt : std::optional(number);
}

std::uint64_t memory_by(StringRef label) {
  const auto kilobytes =
      leading_number(StringRef(kernel_file("/proc/meminfo")).split(label).second);
  std::uint64_t bytes = kilobytes ? *kilobytes * 1024 : UINT64_MAX;
  // A control group's limit holds for all the groups below it.
  const std::string groups = kernel_file("/proc/self/cgroup");
  StringRef group = StringRef(groups).split("0::").second.split('\n').first;
  for (bool is_root = false; !is_root; group = group.rsplit('/').first) {
    is_root = !group.contains('/');
    const std::string limit = kernel_file(cat("/sys/fs/cgroup", group.str(), "/memory.max"));
    bytes = std::min(bytes, leading_number(limit).value_or(UINT64_MAX));
  }
  return bytes;
}

}  // namespace

std::uint64_t available_memory() { return memory_by("MemAvailable:"); }

std::uint64_t installed_memory() { return memory_by("MemTotal:"); }

std::string processor_features() {
  const std::string processors = kernel_file("/proc/cpuinfo");
  std::string features;
  for (const StringRef line : llvm::split(StringRef(processors).split("\n\n").first, '\n')) {
    const StringRef name = line.split(':').first.trim();
    if (llvm::is_contained(std::array{"model name", "flags", "CPU part", "Features"}, name))
      features += line;
  }
  return features;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace kbuild::tool
