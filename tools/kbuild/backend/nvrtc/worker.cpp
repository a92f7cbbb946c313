#include "backend/nvrtc/worker.hpp"

#include <dlfcn.h>
#include <llvm/Support/Process.h>
#include <sys/personality.h>
#include <unistd.h>

#include "support/messages.hpp"

namespace kbuild::tool {
namespace {

// A worker that has leaked this much is replaced, so memory stays level however many sources there
// are.
constexpr std::uint64_t worn_out_bytes = std::uint64_t{256} << 20;

/// The calls used, as nvrtc.h declares them; 0 is success.
class Library {
 public:
  explicit Library(void* handle) : handle_(handle) {}

  template <class... Args>
  bool call(const char* name, Args... args) const {
    return reinterpret_cast<int (*)(Args...)>(dlsym(handle_, name))(args...) == 0;
  }

  std::string text(void* program, const std::string& getter) const {
    std::size_t size = 0;
    if (!call((getter + "Size").c_str(), program, &size) || size == 0) return {};
    std::string bytes(size, '\0');
    call(getter.c_str(), program, bytes.data());
    bytes.pop_back();
    return bytes;
  }

 private:
  void* handle_;
};

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> list;
  list.reserve(strings.size());
  for (const std::string& text : strings) list.push_back(text.c_str());
  return list;
}

NvrtcReply answer(const Library& nvrtc, const NvrtcRequest& request) {
  void* program = nullptr;
  if (chdir(request.folder.c_str()) != 0 ||
      !nvrtc.call("nvrtcCreateProgram", &program, request.text.c_str(), request.name.c_str(),
                  static_cast<int>(request.header_names.size()),
                  c_strings(request.header_texts).data(), c_strings(request.header_names).data())) {
    return {false, "error: NVRTC could not take the source"};
  }
  for (const std::string& expression : request.expressions) {
    nvrtc.call("nvrtcAddNameExpression", program, expression.c_str());
  }
  NvrtcReply reply;
  reply.succeeded =
      nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(request.options.size()),
                 c_strings(request.options).data());
  reply.log = nvrtc.text(program, "nvrtcGetProgramLog");
  if (reply.succeeded && request.expressions.empty())
    reply.ptx = nvrtc.text(program, "nvrtcGetPTX");
  for (const std::string& expression : request.expressions) {
    const char* symbol = nullptr;
    if (nvrtc.call("nvrtcGetLoweredName", program, expression.c_str(), &symbol))
      reply.symbols.emplace_back(symbol);
  }
  nvrtc.call("nvrtcDestroyProgram", &program);
  reply.memory = llvm::sys::Process::GetMallocUsage();
  return reply;
}

}  // namespace

int run_nvrtc_worker(const std::string& library, const std::string& builtins) {
  const ToolChannel channel;
  // NVRTC looks for its other half by name, which finds one that is loaded already.
  if (!builtins.empty()) dlopen(builtins.c_str(), RTLD_LAZY);
  void* handle = dlopen(library.c_str(), RTLD_LAZY);
  if (handle == nullptr) {
    channel.send(NvrtcReply{false, dlerror()});
    return 1;
  }
  const bool fixed = (personality(0xffffffff) & ADDR_NO_RANDOMIZE) != 0;
  const auto address = reinterpret_cast<std::uintptr_t>(dlsym(handle, "nvrtcCompileProgram"));
  channel.send(
      NvrtcReply{true, fixed ? cat("fixed ", address) : cat("process ", getpid(), ' ', address)});

  while (const auto request = channel.receive<NvrtcRequest>())
    channel.send(answer(Library(handle), *request));
  return 0;
}

Expected<NvrtcWorker> NvrtcWorker::start(Supervisor& supervisor, const std::string& library,
                                         const std::string& builtins) {
  const Command command{
      .arguments = {own_executable, std::string(nvrtc_worker_command), library, builtins},
      .environment = {cat("PWD=", own_folder)},
      .fixed_addresses = true,
      .speaks_protocol = true};
  return NvrtcWorker(supervisor, KBUILD_TRY(supervisor.start(command, "NVRTC")));
}

llvm::Error NvrtcWorker::wait_until_ready() {
  if (!layout_.empty()) return llvm::Error::success();
  const NvrtcReply greeting = KBUILD_TRY(receive());
  if (!greeting.succeeded)
    return failure("cannot load NVRTC: ", greeting.log,
                   "; mend the toolkit, or use --backend nvcc");
  layout_ = greeting.log;
  return llvm::Error::success();
}

Expected<NvrtcReply> NvrtcWorker::compile(const NvrtcRequest& request) {
  KBUILD_CHECK(wait_until_ready());
  child_.send(framed(request));
  return receive();
}

Expected<NvrtcReply> NvrtcWorker::receive() {
  worn_out_ = true;
  auto reply = KBUILD_TRY(receive_message<NvrtcReply>(child_, supervisor_.deadline()));
  if (!reply) return failure("NVRTC ended with status ", KBUILD_TRY(child_.wait()));
  worn_out_ = reply->memory > worn_out_bytes;
  return std::move(*reply);
}

}  // namespace kbuild::tool
