#pragma once

// NVRTC runs in worker processes: its threads contend within one process, it leaks, and it may
// crash. The worker greets, then answers requests.

#include <cstdint>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace kbuild::tool {

struct NvrtcRequest {
  std::string folder;
  std::string name;
  std::string text;
  std::vector<std::string> options;
  std::vector<std::string> header_names;
  std::vector<std::string> header_texts;
  std::vector<std::string> expressions;

  static void fields(auto& self, auto& visit) {
    visit(self.folder, self.name, self.text, self.options, self.header_names, self.header_texts,
          self.expressions);
  }
};

struct NvrtcReply {
  bool succeeded = false;
  std::string log;
  std::string ptx;
  std::vector<std::string> symbols;
  std::uint64_t memory = 0;  ///< the worker's, now

  static void fields(auto& self, auto& visit) {
    visit(self.succeeded, self.log, self.ptx, self.symbols, self.memory);
  }
};

class NvrtcWorker {
 public:
  static Expected<NvrtcWorker> start(Supervisor& supervisor, const std::string& library,
                                     const std::string& builtins);

  /// `start` does not wait, and the layout is known only after this.
  llvm::Error wait_until_ready();
  Expected<NvrtcReply> compile(const NvrtcRequest& request);

  /// Workers can share precompiled headers only where this is equal: those hold raw addresses.
  const std::string& layout() const { return layout_; }
  /// Whether a later run's workers can have the same layout.
  bool has_fixed_layout() const { return layout_.starts_with("fixed"); }
  void stop() { child_.stop(); }
  void retire() { worn_out_ = true; }
  bool is_worn_out() const { return worn_out_; }

 private:
  NvrtcWorker(Supervisor& supervisor, Child child)
      : supervisor_(supervisor), child_(std::move(child)) {}
  Expected<NvrtcReply> receive();

  Supervisor& supervisor_;
  Child child_;
  std::string layout_;
  bool worn_out_ = false;
};

inline constexpr std::string_view nvrtc_worker_command = "--internal-nvrtc";

/// The worker's `main`.
int run_nvrtc_worker(const std::string& library, const std::string& builtins);

}  // namespace kbuild::tool
