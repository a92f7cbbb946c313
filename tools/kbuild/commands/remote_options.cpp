#include "commands/remote_options.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include "support/machine.hpp"
#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;
using remote::Property;

constexpr unsigned usual_steps_at_once = 64;
constexpr unsigned usual_call_seconds = 10;

/// An option's text, with the name that the user gave it by.
struct Setting {
  std::string name;
  std::string text;
};

Setting variable_of(const cl::Option& option) {
  std::string name = "KBUILD_" + option.ArgStr.upper();
  std::ranges::replace(name, '-', '_');
  return {name, StringRef(environment_variable(name.c_str())).trim().str()};
}

Setting setting_of(const cl::opt<std::string>& option) {
  if (option.getNumOccurrences() == 0) return variable_of(option);
  return {"--" + option.ArgStr.str(), option};
}

Expected<bool> switch_of(const cl::opt<bool>& option) {
  if (option.getNumOccurrences() != 0) return option.getValue();
  const auto [name, text] = variable_of(option);
  const std::string word = StringRef(text).lower();
  if (word == "1" || word == "true") return true;
  if (word.empty() || word == "0" || word == "false") return false;
  return usage_error(name, " is '", text, "'; set it to 1 or 0");
}

Expected<unsigned> number_of(const cl::opt<std::string>& option, unsigned usual) {
  constexpr unsigned most = 4096;
  const auto [name, text] = setting_of(option);
  unsigned number = usual;
  if (!text.empty() && (StringRef(text).getAsInteger(10, number) || number < 1 || number > most))
    return usage_error(name, " is '", text, "'; give a number from 1 to ", most);
  return number;
}

Expected<std::string> pem_of(const cl::opt<std::string>& option) {
  const auto [name, path] = setting_of(option);
  if (path.empty()) return "";
  std::string text = KBUILD_TRY(read_text(path));
  if (text.find("-----BEGIN ") == std::string::npos)
    return usage_error(name, " names ", path,
                       ", which is not in PEM form; convert it with openssl");
  return text;
}

// No message about credentials, or about an address that may hold some, quotes them.

llvm::Error read_address(const Setting& url, remote::Server& server) {
  static const llvm::Regex form(R"(^grpc(s?)://([-A-Za-z0-9._]+|\[[0-9A-Fa-f:]+\])(:[0-9]+)?/?$)");
  llvm::SmallVector<StringRef> parts;
  if (!form.match(url.text, &parts)) {
    return usage_error(url.name, " must be grpc://HOST:PORT, grpcs://HOST:PORT or off\n  an ",
                       "instance goes in --remote-instance, and a token in KBUILD_REMOTE_TOKEN");
  }
  static const llvm::Regex loopback(R"(^(localhost|127(\.[0-9]{1,3}){3}|\[::1\])$)");
  server.uses_tls = !parts[1].empty();
  server.is_on_this_machine = loopback.match(parts[2]);
  server.address = parts[2].str() + parts[3].str();
  if (parts[3].empty()) server.address += server.uses_tls ? ":443" : ":80";
  return llvm::Error::success();
}

Expected<std::vector<Property>> headers_of(const cl::opt<std::string>& option) {
  std::vector<Property> headers;
  const std::string token = environment_variable("KBUILD_REMOTE_TOKEN");
  if (const StringRef bare = StringRef(token).trim(); !bare.empty()) {
    if (!llvm::all_of(bare, llvm::isPrint))
      return usage_error("KBUILD_REMOTE_TOKEN must be one line of ASCII; copy it again");
    headers.push_back({"authorization", "Bearer " + bare.str()});
  }
  const std::string path = setting_of(option).text;
  const std::string text = path.empty() ? "" : KBUILD_TRY(read_text(path));
  static const llvm::Regex form("^([-A-Za-z0-9_.]+)[ \t]*:[ \t]*([ -~]+)$");
  int number = 0;
  for (const StringRef line : llvm::split(text, '\n')) {
    ++number;
    if (line.trim().empty() || starts_with(line.trim(), "#")) continue;
    llvm::SmallVector<StringRef> parts;
    if (!form.match(line.trim(), &parts))
      return usage_error(path, ':', number, ": this line is not 'NAME: VALUE' in ASCII");
    headers.push_back({parts[1].lower(), parts[2].str()});
  }
  return headers;
}

Expected<std::vector<Property>> platform_of(const cl::list<std::string>& option) {
  const std::string variable = variable_of(option).text;
  std::vector<std::string_view> words = artifacts::split(variable, ",");
  if (!option.empty()) words.assign(option.begin(), option.end());
  std::vector<Property> platform;
  for (const StringRef word : words) {
    const auto [name, value] = word.split('=');
    if (name.trim().empty() || !word.contains('='))
      return usage_error("'", word.str(), "' is no property of a platform; write NAME=VALUE");
    platform.push_back({name.trim().str(), value.trim().str()});
  }
  llvm::sort(platform);
  return platform;
}

}  // namespace

Expected<std::optional<remote::Server>> RemoteOptions::server() const {
  const Setting url = setting_of(remote);
  if (url.text.empty() && remote.getNumOccurrences() == 0 && remote_exec)
    return usage_error("--remote-exec needs --remote or KBUILD_REMOTE, which names the server");
  if (url.text.empty() || url.text == "off") return std::nullopt;
  remote::Server server;
  KBUILD_CHECK(read_address(url, server));
  server.instance = setting_of(remote_instance).text;
  server.authorities = KBUILD_TRY(pem_of(remote_ca));
  server.certificate = KBUILD_TRY(pem_of(remote_cert));
  server.private_key = KBUILD_TRY(pem_of(remote_key));
  if (server.certificate.empty() != server.private_key.empty())
    return usage_error("--remote-cert and --remote-key go together");
  if (!server.uses_tls && !(server.authorities + server.certificate).empty())
    return usage_error("certificates are for TLS, so ", url.name, " must begin with grpcs://");
  server.headers = KBUILD_TRY(headers_of(remote_headers));
  const bool is_trusted = KBUILD_TRY(switch_of(remote_trusted_network));
  if (!server.headers.empty() && !server.uses_tls && !server.is_on_this_machine && !is_trusted) {
    return usage_error(url.name, " begins with grpc://, which would send your token or headers to ",
                       server.address,
                       " in clear\n  use grpcs://, or if nobody else can read that ",
                       "network, --remote-trusted-network or KBUILD_REMOTE_TRUSTED_NETWORK=1");
  }
  server.platform = KBUILD_TRY(platform_of(remote_platform));
  server.may_write = !KBUILD_TRY(switch_of(remote_read_only));
  server.may_execute = KBUILD_TRY(switch_of(remote_exec));
  server.call_seconds = KBUILD_TRY(number_of(remote_timeout, usual_call_seconds));
  return server;
}

Expected<unsigned> RemoteOptions::steps_at_once() const {
  return number_of(remote_jobs, usual_steps_at_once);
}

}  // namespace kbuild::tool
