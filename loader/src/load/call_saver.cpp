#include "load/call_saver.hpp"

#include <fnmatch.h>

#include <charconv>
#include <set>

#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "call/numpy.hpp"
#include "cuda/capture.hpp"
#include "cuda/provenance.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;

// What a file takes beyond its elements, with its line in the JSON.
constexpr std::uint64_t file_overhead = 4096;
// Bytes that are longer than this are taken for data. Any of them could look like an address.
constexpr std::size_t longest_table = std::size_t{64} << 10;

std::string setting(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

/// A whole number, with K, M, G or T for powers of 1024.
std::uint64_t number_setting(const char* variable, const char* otherwise) {
  const std::string text = setting(variable, otherwise);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::size_t power =
      *end == '\0' ? 0 : std::string_view(" KMGT").find(static_cast<char>(std::toupper(*end)));
  if (error != std::errc{} || power > 4 || (power != 0 && end[1] != '\0') ||
      __builtin_mul_overflow(number, std::uint64_t{1} << 10 * power, &number))
    throw Unsaveable{cat(variable, " is '", text, "', and not a number such as ", otherwise)};
  return number;
}

/// What the process has saved so far. It is never destroyed, as static objects may launch.
struct Ledger {
  static Ledger& own() {
    static Ledger& ledger = *new Ledger;
    return ledger;
  }

  void warn(const std::string& kernel, const std::string& reason) {
    const std::lock_guard lock(mutex);
    if (warned.insert(kernel + reason).second)
      std::fputs(
          cat("kbuild: warning: a call of ", kernel, " is not saved: ", reason, '\n').c_str(),
          stderr);
  }

  const std::string patterns = setting("KBUILD_CAPTURE", "");
  const std::filesystem::path folder =
      std::filesystem::absolute(setting("KBUILD_CAPTURE_DIR", "kbuild-calls"));
  std::mutex mutex;                             // for the rest
  std::optional<std::uint64_t> used;            // of the folder, with what is being written
  std::map<std::string, std::uint64_t> counts;  // by shape
  std::set<std::string> warned;
};

/// As `--only` does, a pattern may leave out the package, or the module too.
bool is_wanted(const artifacts::KernelInfo& info) {
  for (const std::string_view pattern : artifacts::split(Ledger::own().patterns, ", ")) {
    for (const std::string& name : {info.name, info.variant ? info.variant->family : ""}) {
      for (std::size_t at = 0; at < name.size(); ++at) {
        const bool starts_part = at == 0 || (name[at - 1] == ':' && name[at] != ':');
        if (starts_part && fnmatch(std::string(pattern).c_str(), &name[at], 0) == 0) return true;
      }
    }
  }
  return false;
}

Tensor download(const CallRecord::Buffer& buffer, const StreamView& stream) {
  Tensor tensor(*buffer.type, buffer.shape);
  Memory{buffer.address, buffer.bytes(),         &context_of(stream),
         nullptr,        stream.native_handle(), thread_of(stream.native_handle())}
      .download(tensor.bytes().data(), 1, nullptr);
  return tensor;
}

std::string_view text_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

/// Whether a program could keep addresses there without its types saying so.
bool may_hold_addresses(const CallRecord::Buffer& buffer) {
  const Lanes lanes = Lanes::of(*buffer.type);
  if (lanes.lane == nullptr) return buffer.type->size() >= sizeof(void*);
  if (!NumberType::of(*lanes.lane)->is_integer()) return false;
  return lanes.lane->size() == sizeof(void*) ||
         (lanes.lane->size() == 1 && buffer.bytes() <= longest_table);
}

void refuse_addresses(const std::string& name, std::string_view bytes, const StreamView& stream) {
  if (holds_address(bytes, stream))
    throw Unsaveable{cat(name, " holds an address, which would be stale in a replay")};
}

/// Runs a step, and tells of its failure.
bool attempt(const std::string& kernel, const auto& step) noexcept {
  try {
    step();
    return true;
  } catch (const Unsaveable& refusal) {
    Ledger::own().warn(kernel, refusal.reason);
  } catch (const std::exception& error) {
    Ledger::own().warn(kernel, error.what());
  }
  return false;
}

}  // namespace

std::unique_ptr<CallSaver> CallSaver::begin(const CheckedLaunch& launch) noexcept {
  const artifacts::KernelInfo& info = launch.kernel.signature->info;
  const std::vector<ArgumentData> in_structs = std::exchange(buffers_in_structs(), {});
  std::unique_ptr<CallSaver> saver;
  const bool has_begun = attempt(info.name, [&] {
    if (launch.geometry.is_empty() || !is_wanted(info)) return;
    CallRecord record = CallRecord::of(launch, in_structs);
    const std::uint64_t most = number_setting("KBUILD_CAPTURE_COUNT", "1");
    const bool is_in_graph = is_recording(launch.stream);
    {
      Ledger& ledger = Ledger::own();
      const std::lock_guard lock(ledger.mutex);
      std::uint64_t& count = ledger.counts[record.shape];
      if (count >= most) return;
      if (is_in_graph) throw Unsaveable{"a graph is being captured, so it does not run yet"};
      ++count;
    }
    saver = std::make_unique<CallSaver>(launch, std::move(record));
    saver->save_before(launch.kernel);
  });
  return has_begun ? std::move(saver) : nullptr;
}

CallSaver::CallSaver(const CheckedLaunch& launch, CallRecord record)
    : name_(launch.kernel.signature->info.name),
      stream_(launch.stream),
      record_(std::move(record)) {
  const std::uint64_t budget = number_setting("KBUILD_CAPTURE_SIZE", "1G");
  std::uint64_t needed = file_overhead;
  for (const CallRecord::Buffer& buffer : record_.buffers)
    needed += (buffer.bytes() + file_overhead) * (buffer.is_writable ? 2 : 1);
  Ledger& ledger = Ledger::own();
  const std::lock_guard lock(ledger.mutex);
  if (!ledger.used) ledger.used = bytes_below(ledger.folder);
  if (*ledger.used + needed > budget) {
    throw Unsaveable{cat(ledger.folder.native(), " would pass ", artifacts::byte_size(budget),
                         "; raise KBUILD_CAPTURE_SIZE, or remove some calls")};
  }
  *ledger.used += reserved_ = needed;
}

CallSaver::~CallSaver() {
  Ledger& ledger = Ledger::own();
  const std::lock_guard lock(ledger.mutex);
  ledger.used = ledger.used.value_or(0) - reserved_ + (is_published_ ? written_ : 0);
}

void CallSaver::write(const std::string& name, std::string_view bytes) {
  folder_->write(name, bytes);
  written_ += std::max<std::uint64_t>(bytes.size(), file_overhead);
}

void CallSaver::save_before(KernelState& kernel) {
  for (const CallRecord::Opaque& value : record_.opaque)
    refuse_addresses(value.name, value.bytes, stream_);
  folder_.emplace(Ledger::own().folder);
  for (const CallRecord::Buffer& buffer : record_.buffers) {
    const Tensor tensor = download(buffer, stream_);
    const std::string stem =
        buffer.variable != nullptr
            ? cat("variable-", files_.size(), '-', artifacts::sanitize(buffer.name).substr(0, 64))
            : buffer.name;
    Files& files =
        files_.emplace_back(Files{stem + ".npy", "", artifacts::Hash::of(text_of(tensor))});
    files.is_initial = buffer.variable != nullptr &&
                       kernel.module->first_value(context_of(stream_), buffer.variable->symbol,
                                                  {}) == files.contents;
    if (!files.is_initial && may_hold_addresses(buffer))
      refuse_addresses(buffer.name, text_of(tensor), stream_);
    write(files.before, to_npy(tensor));
  }
}

void CallSaver::save_after() {
  for (std::size_t i = 0; i < files_.size(); ++i) {
    if (!record_.buffers[i].is_writable) continue;
    Files& files = files_[i];
    const Tensor tensor = download(record_.buffers[i], stream_);
    files.after = files.before;
    if (artifacts::Hash::of(text_of(tensor)) == files.contents) continue;
    if (may_hold_addresses(record_.buffers[i]))
      refuse_addresses(record_.buffers[i].name, text_of(tensor), stream_);
    files.after.insert(files.after.size() - 4, "-after");
    write(files.after, to_npy(tensor));
  }
}

std::string CallSaver::json() const {
  std::vector<std::string> arguments = record_.values;
  std::vector<std::string> variables;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    const CallRecord::Buffer& buffer = record_.buffers[i];
    const Files& files = files_[i];
    (buffer.variable != nullptr ? variables : arguments)
        .push_back(json_member(
            buffer.name,
            cat('{', json_member("before", json_text(files.before)),
                files.after.empty() ? "" : ", " + json_member("after", json_text(files.after)),
                files.is_initial ? ", " + json_member("is_initial", "true") : "", buffer.facts,
                '}')));
  }
  const auto object_of = [](const std::vector<std::string>& members) {
    return members.empty() ? "{}" : cat("{\n    ", artifacts::join(members, ",\n    "), "\n  }");
  };
  return cat("{\n  ", record_.heading, ",\n  ", json_member("arguments", object_of(arguments)),
             ",\n  ", json_member("variables", object_of(variables)), "\n}\n");
}

void CallSaver::finish() noexcept {
  attempt(name_, [&] {
    try {
      stream_.synchronize();
      save_after();
    } catch (const Error& error) {
      // The call that faults is the one most wanted, so it is saved with no results.
      if (error.code() != ErrorCode::device_fault) throw;
    }
    write("call.json", json());
    const std::string path =
        folder_->publish(artifacts::sanitize(name_.substr(name_.find("::") + 2)));
    is_published_ = true;
    std::fputs(cat("kbuild: saved ", path, '\n').c_str(), stderr);
  });
}

void note_first_values(KernelState& kernel, const Binding& binding) noexcept {
  attempt(kernel.signature->info.name, [&] {
    if (binding.image.variables.empty()) return;
    const Stream stream(Access::device(binding.context));
    for (const artifacts::Variable& variable : binding.image.variables) {
      const Tensor value = download(
          {"", binding.address_of(variable), &Type::of<std::uint8_t>(), {variable.size}}, stream);
      kernel.module->first_value(binding.context, variable.symbol,
                                 artifacts::Hash::of(text_of(value)));
    }
  });
}

}  // namespace kbuild::detail
