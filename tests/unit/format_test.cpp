#include <random>

#include "artifacts/encoding.hpp"
#include "artifacts/format2.hpp"
#include "artifacts/names.hpp"
#include "artifacts/pack.hpp"
#include "artifacts/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/samples.hpp"

using namespace kbuild::artifacts;
using kbuild::samples::Artifact;
using Kind = Problem::Kind;

namespace {

/// How many of the single flipped bits and truncations `accepts` lets through.
int damage_accepted(const std::string& whole, bool (*accepts)(std::string_view)) {
  REQUIRE(accepts(whole));
  int count = 0;
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
    count +=
        static_cast<int>(accepts(flipped)) + static_cast<int>(accepts(whole.substr(0, bit / 8)));
  }
  return count + static_cast<int>(accepts(whole + '\0'));
}

std::string refusal(const Artifact& artifact) {
  const auto read = read_artifact(artifact.bytes());
  return read ? "accepted" : read.problem().message;
}

}  // namespace

TEST_CASE("only a contract with a shape has the section that earlier readers call newer") {
  const std::string section = encode(std::uint64_t{9}, true, encode(true));
  Artifact artifact;
  CHECK(artifact.bytes().find(section) == std::string::npos);
  artifact.kernel.contract = "(n, x[n, 2])";
  CHECK(artifact.bytes().find(section) != std::string::npos);
  CHECK(refusal(artifact) == "accepted");
}

TEST_CASE("random artifacts and packs come back as they were written") {
  std::mt19937_64 random(2);
  const auto text = [&] {
    std::string bytes(random() % 300, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  };
  std::map<std::string, std::string> members;
  for (int trial = 0; trial < 200; ++trial) {
    Artifact artifact(cat("p::m::k", trial), {"compute_90a", "compute_75"});
    artifact.kernel.source = text();
    artifact.kernel.entries[0].resources.stack = static_cast<std::uint32_t>(random());
    artifact.unit.images[1] = {artifact.unit.images[1].arch,
                               {{text(), text(), random(), true}},
                               "x" + text() + '\0',
                               text()};
    artifact.kernel.entries[1].bounds = {64, 1, {2, 1, 1}, {8, 8, 1}, 4, true, trial % 2 == 0};
    const auto read = read_artifact(artifact.bytes());
    REQUIRE(read);
    CHECK(encode(*read->kernel, *read->unit) == encode(artifact.kernel, artifact.unit));
    members[text()] = artifact.bytes();
  }
  members.erase("");
  for (const std::string& bytes : {write_pack(members), *write_compressed_pack(members)}) {
    const auto pack = Pack::open(bytes);
    CHECK(pack->size() == members.size());
    for (const auto& [path, data] : members) CHECK(*pack->data(pack->find(path).value()) == data);
    CHECK(!pack->find("absent"));
  }
}

TEST_CASE("every flipped bit and truncation of an artifact is refused") {
  CHECK(damage_accepted(Artifact().bytes(),
                        [](std::string_view bytes) { return !!read_artifact(bytes); }) == 0);
}

TEST_CASE("every flipped bit and truncation of a pack is refused, at opening or at use") {
  const std::map<std::string, std::string> members{{"p/a.bin", Artifact().bytes()},
                                                   {"p/b.bin", Artifact().bytes()}};
  static constexpr auto is_whole = [](const auto& data) { return data && read_artifact(*data); };
  for (const std::string& whole : {write_pack(members), *write_compressed_pack(members)}) {
    CHECK(damage_accepted(whole, [](std::string_view bytes) {
            const auto pack = Pack::open(bytes);
            return pack && is_whole(pack->data(0)) && is_whole(pack->data(1));
          }) == 0);
  }
}

TEST_CASE("truncation, damage and a newer format are told apart") {
  std::string bytes = Artifact().bytes();
  CHECK(read_artifact(bytes.substr(0, 50)).problem().kind == Kind::no_footer);
  bytes[bytes.size() - 32] = 3;
  CHECK(read_artifact(bytes).problem().kind == Kind::bad_checksum);
  CHECK(read_artifact(kbuild::samples::resealed(bytes)).problem().kind == Kind::newer_format);
}

TEST_CASE("an unknown section is skipped unless it is required, and then reads as newer") {
  const Artifact artifact;
  const std::string known = encode_format2({{artifact.kernel, artifact.unit.hash()}});
  const auto with = [&](int tag, bool is_required) {
    return decode_format2(known + encode(tag, is_required, std::string("later")));
  };
  CHECK(with(900, false)->container.kernel->name == artifact.kernel.name);
  CHECK(with(900, true).problem().kind == Kind::newer_format);
  CHECK_MESSAGE(with(0, false).problem().kind == Kind::invalid, "sections are in order");
  CHECK(decode_format2(known + known).problem().kind == Kind::invalid);
}

TEST_CASE("an unknown clause of a contract reads as newer") {
  Artifact artifact;
  artifact.kernel.contract += " streamed(x)";
  CHECK(read_artifact(artifact.bytes()).problem().kind == Kind::newer_format);
}

TEST_CASE("names, structs and constants are read back as they were written") {
  Artifact artifact;
  const KernelInfo& written = artifact.with_job();
  CHECK(encode(*read_artifact(artifact.bytes())->kernel) == encode(written));
}

TEST_CASE("impossible contents are refused behind a right checksum") {
  Artifact artifact;
  SUBCASE("a name") { artifact.kernel.name = "alone"; }
  SUBCASE("a contract") { artifact.kernel.contract = "(n)"; }
  SUBCASE("a size") { artifact.kernel.params[0].size = 3; }
  SUBCASE("an alignment") { artifact.kernel.params[0].align = 0; }
  SUBCASE("a member past its struct") { artifact.with_job().definitions[0].members[1].offset = 21; }
  SUBCASE("a struct inside itself") {
    artifact.with_job().definitions[0].members[1].item.definition = 0;
  }
  SUBCASE("a struct of another size") { artifact.with_job().definitions[0].size = 32; }
  SUBCASE("a bit-field wider than its type") {
    artifact.with_job().definitions[0].members[2].bits = 33;
  }
  SUBCASE("a constant that is absent") { artifact.with_job().constants.clear(); }
  SUBCASE("unended PTX") { artifact.unit.images[0].code = "text"; }
  SUBCASE("a short cubin") { artifact.unit.images[0].code = "\177ELF"; }
  SUBCASE("metadata past its limit") { artifact.kernel.source.resize(max_metadata_bytes); }
  CHECK_HAS(refusal(artifact), "contents are not valid");
}

TEST_CASE("a kernel's name gives a file inside its package's folder") {
  CHECK(artifact_path("demo::nn::attention::ns::fn") == "demo/nn__attention__ns__fn.bin");
  CHECK(artifact_path("..::../..::/etc") == "__/________etc.bin");
  CHECK(artifact_path("p::caf\xC3\xA9::k") == "p/caf___k.bin");
  CHECK(!artifact_path("demo::saxpy"));
}
