#pragma once

#include <list>
#include <map>
#include <mutex>

#include "compile/compiler.hpp"
#include "compile/nvrtc_worker.hpp"
#include "compile/precompiled.hpp"

namespace kbuild::tool {

class Nvrtc final : public Compiler {
 public:
  explicit Nvrtc(Session& session) : session_(session), precompiled_(session) {}

  Backend backend() const override { return Backend::nvrtc; }
  Expected<Compilation> compile(const Job& job) override;

  void end_source() override;

  /// Starts the first worker, so that it loads NVRTC while sources are still being scanned.
  void warm_up();
  bool is_available() const { return !session_.plan().toolkit.nvrtc.empty(); }
  /// Announces a source before any is compiled. Precompiling pays where several begin alike, or
  /// where one is being edited.
  void expect(const IncludeGraph& graph, bool was_built_before);

 private:
  using Workers = std::list<NvrtcWorker>;

  Expected<NvrtcWorker> start_worker();
  bool precompiling_pays(const Hash& prefix);
  Expected<Workers> borrow_worker();
  Expected<NvrtcRequest> request_for(const Job& job);
  Expected<NvrtcReply> compile_on(NvrtcWorker& worker, const Job& job);

  Session& session_;
  PrecompiledHeaders precompiled_;
  std::mutex mutex_;
  std::once_flag warmed_up_;
  Workers idle_;
  Workers stopped_;
  std::size_t sources_left_ = 0;
  std::map<Hash, unsigned> prefix_uses_;
};

}  // namespace kbuild::tool
