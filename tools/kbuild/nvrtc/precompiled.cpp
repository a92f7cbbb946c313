#include "nvrtc/precompiled.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include "compile/diagnostics.hpp"

namespace kbuild::tool {

std::optional<PrecompiledHeaders::Header> PrecompiledHeaders::look_up(const Key& key) {
  const auto contents = context_.steps.storage().get<Hash>(key.hash());
  if (!contents) return std::nullopt;
  const std::string path = context_.steps.storage().locate(*contents);
  if (!llvm::sys::fs::exists(path)) return std::nullopt;
  return Header{path, std::async(std::launch::async, [=] { return hash_file(path) == contents; })};
}

Expected<std::optional<PrecompiledHeaders::Header>> PrecompiledHeaders::make(const Key& key,
                                                                             NvrtcWorker& worker,
                                                                             NvrtcRequest prefix) {
  const Trace::Span span(context_.steps.trace(), "precompile", prefix.name);
  const auto staged =
      worker.has_fixed_layout() ? context_.steps.storage().staging_path() : std::nullopt;
  std::string path = staged ? *staged : KBUILD_TRY(context_.workspace.scratch_path());
  prefix.options.push_back("--create-pch=" + path);
  const NvrtcReply reply = KBUILD_TRY(worker.compile(prefix));
  // Its warnings would never be shown again.
  const bool is_quiet =
      llvm::all_of(parse_diagnostics(reply.log), [](const Diagnostic& diagnostic) {
        return diagnostic.is_toolkit_warning() || diagnostic.is_about_unused();
      });
  if (!reply.succeeded || !is_quiet || !llvm::sys::fs::exists(path)) return std::nullopt;
  if (const auto contents = staged ? hash_file(path) : std::nullopt) {
    path = context_.steps.storage().adopt(path, *contents);
    context_.steps.storage().put(key.hash(), *contents);
  }
  return Header{path, std::async(std::launch::deferred, [] { return true; })};
}

Expected<std::optional<PrecompiledHeaders::Header>> PrecompiledHeaders::get(const Key& key,
                                                                            NvrtcWorker& worker,
                                                                            NvrtcRequest prefix,
                                                                            bool create) {
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[key.hash()];
  if (!std::exchange(slot.looked_up, true) && worker.has_fixed_layout()) slot.header = look_up(key);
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
  context_.steps.storage().put(key.hash(), Hash{});
}

}  // namespace kbuild::tool
