// kbuild-remote: the tool's client of the Remote Execution API. See remote/protocol.hpp.

#include <csignal>
#include <cstdlib>
#include <future>
#include <list>

#include "session.hpp"
#include "support/tool_channel.hpp"

namespace kbuild::tool::remote {
namespace {

/// Gives each request a thread, since each mostly waits.
[[noreturn]] void serve(const ToolChannel& tool, Session& session) {
  std::list<std::future<void>> running;
  std::mutex sending;
  while (auto next = tool.receive<Request>()) {
    if (next->kind == Request::Kind::finish) running.clear();
    running.remove_if([](const std::future<void>& one) {
      return one.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    running.push_back(std::async(std::launch::async, [&, request = std::move(*next)]() noexcept {
      const Reply reply = session.answer(request);
      const std::lock_guard lock(sending);
      if (request.has_reply()) tool.send(reply);
    }));
  }
  session.stop();
  running.clear();
  std::_Exit(0);  // gRPC's own shutdown can wait for a name server
}

}  // namespace
}  // namespace kbuild::tool::remote

int main(int argc, char** /*argv*/) {
  using namespace kbuild::tool;
  if (argc != 1 || isatty(STDIN_FILENO) != 0) {
    std::fputs("kbuild-remote is run by 'kbuild build --remote'; see 'kbuild build --help'\n",
               stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);  // there is work to cancel after the tool has gone
  const ToolChannel tool;
  auto server = tool.receive<remote::Server>();
  if (!server) return 1;
  remote::Session session(std::move(*server));
  remote::serve(tool, session);
}
