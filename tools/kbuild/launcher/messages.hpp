#pragma once

// nvcc's messages come from compilers that see the whole source, and slices hold only the kernels.
// But cudafe++ sees it all too, and has the same front end. So what cicc would say is put together:
// of device code from the slices, and of the rest from cudafe++.
//
// cudafe++ keeps quiet about unused things, since device code under `__CUDA_ARCH__` may use them.
// `flag_for_unused` has it speak, but then also of much that cicc would pass over, such as a lock
// guard. So those messages are only suspicions, which cicc confirms on a slice of their own.

#include <string>
#include <vector>

#include "backend/diagnostics.hpp"
#include "launcher/places.hpp"
#include "source/slice/outline.hpp"

namespace kbuild::tool::launcher {

inline constexpr const char* flag_for_unused = "--diag_warning=177,550";

/// cudafe++'s log, as it would be without that flag.
std::string without_unused(std::string_view front_end_log);

/// What cicc would say of one architecture.
class CiccLog {
 public:
  /// `compiled` are the entries that slices with code have held. With `is_thorough`, even the
  /// variables that look like guards are suspected.
  CiccLog(std::string_view front_end_log, const std::vector<Diagnostic>& of_slices,
          const slice::Outline& outline, const llvm::BitVector& compiled, const Places& places,
          bool is_thorough);

  /// Those under suspicion, and the source's device functions that no slice has held.
  const std::vector<slice::EntryId>& suspects() const { return suspects_; }
  /// Takes what cicc has said of those.
  std::string text(const std::vector<Diagnostic>& of_suspects) const;

 private:
  struct Message {
    std::string text;
    bool is_suspicion = false;
  };

  const Places& places_;
  std::vector<Message> messages_;
  std::vector<slice::EntryId> suspects_;
};

/// What ptxas would say of all modules together.
std::string ptxas_log(const std::vector<std::string>& logs);

}  // namespace kbuild::tool::launcher
