#include "backend/host_stub.hpp"

#include <llvm/ADT/StringRef.h>

#include <map>
#include <set>

#include "backend/ptx/normalize.hpp"
#include "backend/ptx/words.hpp"
#include "support/replace.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

/// Calls `visit` with the text after each `marker`.
template <class Visit>
void for_each_after(StringRef text, StringRef marker, Visit visit) {
  for (std::size_t at = text.find(marker); at != StringRef::npos; at = text.find(marker, at + 1))
    visit(text.substr(at + marker.size()));
}

}  // namespace

HostStub HostStub::parse(std::string_view text) {
  const std::string plain = ptx::without_file_ids(text);
  HostStub stub;
  // `typedef std::bool_constant<(bool)0> _ZSt13bool_constantILb0EE;` names a type for the stub
  // alone.
  std::map<std::string, std::string, std::less<>> aliases;
  const auto without_aliases = [&](StringRef code) {
    return ptx::rename_all(code, [&](std::string_view name) {
      const auto found = aliases.find(name);
      return found != aliases.end() ? found->second : std::string();
    });
  };
  for_each_after(plain, "\ntypedef ", [&](StringRef rest) {
    const auto [type, name] = rest.split(';').first.rsplit(' ');
    if (starts_with(name, "_Z")) aliases.emplace(name, without_aliases(type));
  });
  // `__cudaRegisterEntry(handle, ((void (*)(int *))k<int> ), _Z1kIiEvPT_, (-1));`
  for_each_after(plain, "__cudaRegisterEntry(", [&](StringRef call) {
    const StringRef arguments = call.split(';').first.split(',').second.rsplit(',').first;
    const auto [address, symbol] = arguments.rsplit(',');
    // The stub has a name for unnamed namespaces, where C++ needs none.
    stub.kernels.push_back({symbol.trim().str(),
                            replaced(without_aliases(address.trim()), "_NV_ANON_NAMESPACE::", "")});
  });
  std::set<StringRef> seen;
  for_each_after(plain, "__device_stub__Z", [&](StringRef rest) {
    const StringRef name = rest.take_while(artifacts::is_word_char);
    if (seen.insert(name).second) stub.mangled_names.push_back("_Z" + name.str());
  });
  return stub;
}

void HostStub::append(const HostStub& other) {
  kernels.insert(kernels.end(), other.kernels.begin(), other.kernels.end());
  mangled_names.insert(mangled_names.end(), other.mangled_names.begin(), other.mangled_names.end());
}

}  // namespace kbuild::tool
