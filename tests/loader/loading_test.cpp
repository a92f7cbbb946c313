#include <fixtures/kernels.hpp>
#include <span>

#include "artifacts/fatbin.hpp"
#include "artifacts/names.hpp"
#include "artifacts/pack.hpp"
#include "fixture.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/samples.hpp"

using namespace kbuild;
using samples::Artifact;

namespace {

struct Files : Gpu {
  Files() { loader.add_search_path(folder.path()); }
  std::string put(const Artifact& artifact) const {
    return folder.write(*artifacts::artifact_path(artifact.kernel.name), artifact.bytes());
  }

  TemporaryFolder folder;
};

}  // namespace

GPU_TEST("a kernel loads by name, by path and from memory") {
  const std::string path = kernel_path(OUT_DIR, saxpy.name());
  CHECK(path == OUT_DIR "/fixtures/annotated__saxpy.bin");
  CHECK(loader.load(path).name() == saxpy.name());
  const std::string bytes = contents_of(path);
  CHECK(loader.load_bytes(std::as_bytes(std::span(bytes))).name() == saxpy.name());
  CHECK_MESSAGE(fake::count("cuLibraryLoadData") == 1, "they share one module");
}

GPU_TEST("a misspelt name gets the nearest that exist") {
  for (const char* name : {"fixtures::annotated::saxpi", "fixtures::anotated::saxpy",
                           "fixture::annotated::saxpy", "fixtures::saxpy"}) {
    CHECK_ERROR(unknown_name, "the nearest names: ", loader.load(name));
    CHECK_HAS(loader.try_load(name).error().what(), "fixtures::annotated::saxpy");
  }
  CHECK_ERROR(unknown_name, "annotated__saxpy.bin",
              loader.load(OUT_DIR "/fixtures/annotated__saxpi.bin"));
}

TEST_CASE_FIXTURE(Files, "what was never built gives the places searched, and how to build") {
  CHECK_ERROR(not_built, folder.path(), loader.load("renderer::trace::rays"));
  CHECK_ERROR(not_built, "kbuild build", loader.load("renderer::trace::rays"));
  CHECK_ERROR(not_built, "no such file", loader.load(folder.path() + "/absent/pkg/a__b.bin"));
}

TEST_CASE_FIXTURE(Files, "a damaged file is named for what it is, and the driver never sees it") {
  fake::reset();
  std::string bytes = Artifact().bytes();
  CHECK_ERROR(not_an_artifact, "truncated or not a kbuild artifact",
              loader.load(folder.write("a.bin", bytes.substr(0, 60))));
  bytes[bytes.size() - 32] = 3;
  CHECK_ERROR(bad_checksum, "checksum", loader.load(folder.write("a.bin", bytes)));
  CHECK_ERROR(newer_format, "version 3",
              loader.load(folder.write("a.bin", samples::resealed(bytes))));
  CHECK_ERROR(unreadable, "not a regular file", loader.load(folder.path()));
  folder.write("pkg/mod__other.bin", Artifact().bytes());
  CHECK_ERROR(malformed_artifact, "it holds pkg::mod::fn", loader.load("pkg::mod::other"));
  CHECK(fake::calls().empty());
}

TEST_CASE_FIXTURE(Files, "each device gets its best image, or is told what to add") {
  const Kernel kernel = loader.load(put(Artifact("pkg::mod::fn", {"compute_90a", "compute_75"})));
  CHECK(kernel.attributes(device).image == "compute_90a");
  CHECK(kernel.attributes(Device{2}).image == "compute_75");
  CHECK_ERROR(no_image,
              "the GPU is sm_90, but the kernel has only compute_100\n  rebuild with --arch 90, or "
              "add 90 to ARCHITECTURES",
              loader.load(put(Artifact("pkg::mod::newer", {"compute_100"}))));
}

TEST_CASE_FIXTURE(Files, "a failed JIT gives both versions, or the driver's log") {
  const std::string path = put(Artifact());
  fake::fail_next("cuLibraryLoadData", 222);
  CHECK_ERROR(ptx_too_new, "is from CUDA 13.0, but the driver is for CUDA 12.4", loader.load(path));
  fake::settings().jit_log = "line 3: unknown instruction";
  fake::fail_next("cuLibraryLoadData", 218);
  CHECK_ERROR(jit_failed, "line 3: unknown instruction", loader.load(path));
  CHECK(loader.try_load(path));
}

TEST_CASE_FIXTURE(Files, "kernels that share state never come from two builds") {
  Artifact first("pkg::mod::first");
  first.unit.images[0].variables = {{"calls", "calls", 4}};
  Artifact second = first;
  second.kernel.name = "pkg::mod::second";
  second.unit.images[0].code.insert(0, "rebuilt ");
  loader.load(put(first));
  CHECK_ERROR(mixed_builds, "the variable calls", loader.load(put(second)));
  CHECK(Loader().try_load(put(second)));
}

TEST_CASE_FIXTURE(Files, "KBUILD_PATH comes first, and takes a pack") {
  put(Artifact("pkg::mod::fn", {"compute_75"}));
  const std::string pack =
      folder.write("a.kpack", artifacts::write_pack({{"pkg/mod__fn.bin", Artifact().bytes()}}));
  setenv("KBUILD_PATH", ("/absent:" + pack).c_str(), 1);
  CHECK(loader.load("pkg::mod::fn").attributes(device).image == "compute_80");
  CHECK_ERROR(unknown_name, "pkg::mod::fn", loader.load("pkg::mod::fm"));
  unsetenv("KBUILD_PATH");
  CHECK(loader.try_load(kernel_path(pack, "pkg::mod::fn")));
}

GPU_TEST("variables are shared by their kernels, and checked by name and size") {
  load("shared_state::report").write_variable("tuning::gain", 0.5F, stream);
  const Kernel count = load("shared_state::count");
  CHECK(count.read_variable<float>("tuning::gain", stream) == 0.5F);
  CHECK_ERROR(variable_size, "it has 4 bytes, but the host's value has 8",
              count.read_variable<double>("calls", stream));
  CHECK_ERROR(unknown_variable, "the nearest: calls", count.read_variable<int>("call", stream));
  CHECK_ERROR(unknown_variable, "no variables",
              load("shared_state::unrelated").read_variable<int>("calls", stream));
}

GPU_TEST("preloading leaves nothing for a first launch to do") {
  CHECK(loader.preload("fixtures", device).size() == 28);
  CHECK(loader.preload("fixtures", Device{2}).size() == 27);
  fake::reset();
  load("shared_state::count").launch({.grid = 1, .block = 1}, stream);
  CHECK(fake::calls() ==
        std::vector<std::string>{"cuCtxGetId", "cuStreamIsCapturing", "cuLaunchKernelEx"});
}

TEST_CASE_FIXTURE(Files, "a foreign kernel is checked by count and size") {
  fake::settings().parameter_sizes = {4, 8};
  const Kernel kernel = load_foreign_kernel(folder.write("a.ptx", ".version 8.0"), "fill");
  const LaunchOptions one{.grid = 1, .block = 1};
  CHECK(seen([&] { kernel.launch(one, stream, 1, y); }).symbol == "fill");
  CHECK_ERROR(argument_count, "takes 2", kernel.launch(one, stream, 1));
  CHECK_ERROR(argument_type, "takes 4 bytes", kernel.launch(one, stream, 1.0, y));
  CHECK_ERROR(not_an_artifact, "neither",
              load_foreign_kernel(folder.write("b.cubin", "\177ELF"), "fill"));
}

TEST_CASE_FIXTURE(Files, "a foreign fatbin gives each device the rules of its own image") {
  const auto image = [](const char* arch, const char* block) {
    return artifacts::Image{
        *artifacts::parse_arch(arch),
        {},
        std::string(".version 8.0\n.entry fill() .reqntid ") + block + " {}" + '\0'};
  };
  const std::string fatbin =
      artifacts::write_fatbin(std::vector{image("compute_80", "64"), image("compute_90", "128")});
  const Kernel kernel = load_foreign_kernel(folder.write("a.fatbin", fatbin), "fill");
  CHECK_ERROR(launch_bounds, "requires exactly 128",
              kernel.launch({.grid = 1, .block = 64}, stream));
  kernel.launch({.grid = 1, .block = 64}, Stream{Device{2}});
  CHECK_ERROR(not_an_artifact, "whole fatbin",
              load_foreign_kernel(folder.write("a.fatbin", fatbin.substr(0, 100)), "fill"));
}

TEST_CASE_FIXTURE(Files, "a PTX image's options reach the JIT") {
  Artifact artifact;
  artifact.unit.images[0].jit_options = "-maxrregcount=64";
  const std::string fatbin = artifacts::write_fatbin(artifact.unit.images);
  std::string given;
  fake::settings().on_load = [&](const void* code) {
    const auto* bytes = static_cast<const char*>(code);
    if (artifacts::is_fatbin({bytes, 8})) given.assign(bytes, fatbin.size());
  };
  loader.load(put(artifact));
  CHECK_HAS(given, "-maxrregcount=64");
}

TEST_CASE("typed functions launch with the same checks, and refuse another signature") {
  const Stream stream{Device{0}};
  Buffer<float> x(4, stream);
  CHECK(Gpu::seen([&] {
          fixtures::annotated::saxpy({.grid = 7}, stream, 4, 2.0F, x, x);
        }).grid[0] == 7);
  CHECK(Gpu::seen([&] { fixtures::annotated::delete_(stream, true, x); }).block[0] == 1);
  CHECK_ERROR(extent, "holds 4", fixtures::annotated::saxpy(stream, 5, 2.0F, x, x));
  CHECK_ERROR(header_mismatch, "generate the header again",
              detail::load_typed("fixtures::annotated::saxpy", 1));
}
