#pragma once

// KBUILD_CAPTURE. Nothing here throws: a call that cannot be saved is told of once, and goes on.

#include "load/call_record.hpp"
#include "load/private_folder.hpp"

namespace kbuild::detail {

class CallSaver {
 public:
  /// Saves the buffers as they are before the launch. Null where the call is not to be saved.
  static std::unique_ptr<CallSaver> begin(const CheckedLaunch& launch) noexcept;
  /// Waits for the launch, and saves the rest.
  void finish() noexcept;

  CallSaver(const CheckedLaunch& launch, CallRecord record);
  CallSaver(const CallSaver&) = delete;
  CallSaver& operator=(const CallSaver&) = delete;
  ~CallSaver();

 private:
  /// A buffer's files, and the hash of what the first holds.
  struct Files {
    std::string before, after;
    artifacts::Hash contents;
    bool is_initial = false;
  };

  void save_before(KernelState& kernel);
  void save_after();
  void write(const std::string& name, std::string_view bytes);
  std::string json() const;

  std::string name_;
  StreamView stream_;
  CallRecord record_;
  std::vector<Files> files_;  // by buffer
  std::optional<PrivateFolder> folder_;
  std::uint64_t reserved_ = 0, written_ = 0;
  bool is_published_ = false;
};

/// Notes what a module's variables start with. A replay leaves those that still hold it to the
/// edited code, whose source may give them other values.
void note_first_values(KernelState& kernel, const Binding& binding) noexcept;

}  // namespace kbuild::detail
