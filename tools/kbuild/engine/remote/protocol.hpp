#pragma once

// What the tool and kbuild-remote say to each other. That program alone links gRPC, so the tool
// builds without it and does not load it for a build that has no remote.
//
// The tool first sends a `Server`, and then requests, whose replies come in any order. When the
// tool's end closes, however that happens, kbuild-remote cancels what is running and ends.

#include <cstdint>
#include <string>
#include <vector>

namespace kbuild::tool::remote {

struct Property {
  std::string name;
  std::string value;

  friend auto operator<=>(const Property&, const Property&) = default;
  static void fields(auto& self, auto& visit) { visit(self.name, self.value); }
};

struct Server {
  std::string address;  ///< HOST:PORT
  std::string instance;
  bool uses_tls = false;
  bool is_on_this_machine = false;
  std::string authorities, certificate, private_key;  ///< PEM text
  std::vector<Property> headers;                      ///< secret
  std::vector<Property> platform;                     ///< sorted
  bool may_write = true;
  bool may_execute = false;
  std::uint32_t call_seconds = 0;
  std::uint32_t step_seconds = 0;  ///< zero for no limit

  static void fields(auto& self, auto& visit) {
    visit(self.address, self.instance, self.uses_tls, self.is_on_this_machine, self.authorities,
          self.certificate, self.private_key, self.headers, self.platform, self.may_write,
          self.may_execute, self.call_seconds, self.step_seconds);
  }
};

struct Digest {
  std::string hash;  ///< SHA-256, in hexadecimal
  std::uint64_t size = 0;

  friend auto operator<=>(const Digest&, const Digest&) = default;
  static void fields(auto& self, auto& visit) { visit(self.hash, self.size); }
};

/// The folder of the toolkit's files, as a command sees it.
inline constexpr const char* toolkit_folder = "../toolkit";

/// One step, for a shell in a folder that holds nothing but its inputs.
struct Work {
  struct ToolkitFile {
    std::string name;
    std::string path;  ///< on this machine
    Digest digest;
    static void fields(auto& self, auto& visit) { visit(self.name, self.path, self.digest); }
  };
  struct Input {
    std::string name;
    std::string bytes;
    static void fields(auto& self, auto& visit) { visit(self.name, self.bytes); }
  };

  std::string command;
  std::vector<ToolkitFile> toolkit;
  std::vector<Input> inputs;
  /// The first is its log. It has succeeded if it leaves them all.
  std::vector<std::string> outputs;
  std::uint32_t expected_milliseconds = 0;

  static void fields(auto& self, auto& visit) {
    visit(self.command, self.toolkit, self.inputs, self.outputs, self.expected_milliseconds);
  }
};

struct Request {
  enum class Kind : std::uint8_t {
    identify,  ///< the digest of the file whose path is `text`
    obtain,    ///< the outputs of `work`, from the cache or a worker
    /// The `obtain` with this id has ended well: with `outputs` if it ran here. It has no reply.
    keep,
    get,       ///< the value whose key is `text`, as the one output
    put,       ///< that value; it has no reply
    describe,  ///< the server, for people
    finish,    ///< waits for what is being kept
    last = finish
  };

  Kind kind = Kind::finish;
  std::uint64_t id = 0;
  std::string text;
  Work work;
  std::vector<std::string> outputs;

  bool has_reply() const { return kind != Kind::keep && kind != Kind::put; }
  static void fields(auto& self, auto& visit) {
    visit(self.kind, self.id, self.text, self.work, self.outputs);
  }
};

struct Totals {
  std::uint64_t found = 0, run = 0, stored = 0;  ///< steps
  std::uint64_t actions = 0;                     ///< those that ran the steps
  std::uint64_t faults = 0;
  std::uint64_t bytes_sent = 0, bytes_received = 0;

  static void fields(auto& self, auto& visit) {
    visit(self.found, self.run, self.stored, self.actions, self.faults, self.bytes_sent,
          self.bytes_received);
  }
};

struct Reply {
  std::uint64_t id = 0;
  Digest digest;
  std::vector<std::string> outputs;  ///< none where the step must run here
  bool was_run = false;              ///< by a worker
  std::string description;
  Totals totals;
  std::string warning;  ///< about the build's first fault
  bool has_given_up = false;

  static void fields(auto& self, auto& visit) {
    visit(self.id, self.digest, self.outputs, self.was_run, self.description, self.totals,
          self.warning, self.has_given_up);
  }
};

}  // namespace kbuild::tool::remote
