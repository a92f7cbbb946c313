#include "backend/nvrtc/precompiled.hpp"

#include "backend/diagnostics.hpp"

namespace kbuild::tool {

Expected<std::optional<StepFile>> PrecompiledHeaders::make(const Key& key, NvrtcWorker& worker,
                                                           NvrtcRequest prefix) {
  const auto write = [&](const std::string& path) -> Expected<bool> {
    prefix.options.push_back("--create-pch=" + path);
    const NvrtcReply reply = KBUILD_TRY(worker.compile(prefix));
    // Its warnings would never be shown again.
    return reply.succeeded &&
           llvm::all_of(parse_diagnostics(reply.log), [](const Diagnostic& diagnostic) {
             return diagnostic.is_toolkit_warning() || diagnostic.is_about_unused();
           });
  };
  return context_.steps.make_file({"precompile", prefix.name, key}, context_.workspace,
                                  worker.has_fixed_layout(), write);
}

Expected<std::optional<StepFile>> PrecompiledHeaders::get(const Key& key, NvrtcWorker& worker,
                                                          NvrtcRequest prefix, bool create) {
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[key.hash()];
  if (!std::exchange(slot.looked_up, true) && worker.has_fixed_layout())
    slot.header = context_.steps.find_file({"precompile", "", key});
  // Making it takes about as long as one compilation without it, so each other core does one.
  if (slot.in_the_making && ++slot.bypassed < context_.scheduler.jobs()) return std::nullopt;
  made_.wait(lock, [&] { return !slot.in_the_making; });
  if (slot.header || slot.refused || !create) return slot.header;

  slot.in_the_making = true;
  lock.unlock();
  auto header = make(key, worker, std::move(prefix));
  lock.lock();
  if (header) slot.header = *header;
  slot.refused = !slot.header;
  slot.in_the_making = false;
  made_.notify_all();
  return header;
}

void PrecompiledHeaders::discard(const Key& key) {
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[key.hash()];
  slot.header.reset();
  slot.refused = true;
  context_.steps.forget_file({"precompile", "", key});
}

}  // namespace kbuild::tool
