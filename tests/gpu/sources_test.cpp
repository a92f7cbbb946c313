#include "fixture.hpp"

using namespace kbuild;

const char* reason_to_skip() { return Device::count() == 0 ? "there is no GPU" : nullptr; }

struct alignas(16) Pair {
  float low, high;
};
struct Table {
  int values[8000];
};
struct Tag {};
enum class Mode : unsigned char { add, multiply };
struct alignas(64) Descriptor {
  int words[32];
};
struct Largest {
  char bytes[32756];
};

GPU_TEST("saxpy matches the CPU, also after refused launches") {
  std::string package = either_backend();
  SUBCASE("from PTX") { package = "portable::"; }
  SUBCASE("with -G") { package = "debuggable::"; }
  const Kernel saxpy = loader.load(package + "annotated::saxpy");
  const std::vector<float> host_x = random_values(1001);
  std::vector<float> host_y = random_values(1001);
  Buffer<float> x(host_x, stream), y(host_y, stream);
  Buffer<double> wide(1001, stream);
  CHECK_ERROR(element_type, "holds f64", saxpy.launch(stream, 1001, 2, wide, y));
  CHECK_ERROR(extent, "holds 1000", saxpy.launch(stream, 1001, 2, x, y.slice(0, 1000)));
  CHECK_ERROR(argument_count, "has 3", saxpy.launch(stream, 1001, x, y));
  saxpy.launch(stream, 1001, 2, x, y);
  for (std::size_t i = 0; i < host_y.size(); ++i) host_y[i] += 2 * host_x[i];
  check_close(y.to_host(), host_y);
}

GPU_TEST("kernels in separate files share their variables") {
  const std::string package = either_backend();
  const Kernel count = loader.load(package + "shared_state::count");
  count.write_variable("tuning::gain", 0.5F, stream);
  count.launch({.grid = 1, .block = 8}, stream);
  CHECK(result_of<float>(package + "shared_state::report") == 4);

  const Kernel visit = loader.load(package + "behaviours::visit");
  visit.write_variable("visits", 10, stream);
  visit.launch({.grid = 1, .block = 3}, stream);
  CHECK(result_of<int>(package + "behaviours::count_visits") == 13);
  loader.load(package + "behaviours::write_table").launch(one_thread, stream, 9);
  CHECK(result_of<float>(package + "behaviours::read_cursor") == 9);
}

GPU_TEST("parameters of every layout arrive") {
  const std::string package = either_backend();
  CHECK(result_of<double>(package + "layouts::padded", 3, Pair{1.5, 2}, 4, Tag{}, Mode::add,
                          true) == -8.5);
  Table table{};
  table.values[7999] = 5;
  CHECK(result_of<int>(package + "layouts::lookup", table, 7999) == 5);
  Descriptor descriptor{};
  descriptor.words[5] = 42;
  CHECK(result_of<int>(package + "over_aligned::pick", 5, descriptor) == 42);
}

GPU_TEST("the largest parameters and the narrow floats arrive") {
  Largest largest{};
  largest.bytes[32755] = 9;
  Buffer<char> out(1, stream);
  loader.load("by_choice::parameters::largest").launch(one_thread, stream, out, largest);
  CHECK(out.to_host()[0] == 9);
  const Buffer<Float8E4M3> four(std::vector{Float8E4M3::from(4)}, stream);
  CHECK(static_cast<float>(result_of<Float8E5M2>("by_choice::parameters::narrow", 1, 2.0, four)) ==
        7);
}

GPU_TEST("the host passes a function from a table that no kernel names") {
  const Kernel apply = loader.load(either_backend() + "dispatch::apply");
  float (*ops[2])(float) = {};
  apply.read_variable("ops", std::span(ops), stream);
  Buffer<float> x(std::vector{3.0F}, stream);
  apply.launch(one_thread, stream, ops[1], x);
  CHECK(x.to_host()[0] == 9);
}

GPU_TEST("kernels of every linkage run") {
  const std::string package = either_backend();
  CHECK(result_of<int>(package + "names::internal") == 1);
  CHECK(result_of<int>(package + "names::anonymous") == 2);
  const Buffer<std::int64_t> degrees(std::vector<std::int64_t>{180}, stream);
  CHECK(result_of<long long>(package + "stamped_ops::radians_i64", 1, degrees) == 3);
}

GPU_TEST("the dialect is nvcc's") {
  Buffer<int> out(3, stream);
  loader.load("by_choice::dialect::dialect").launch(one_thread, stream, 1, 1, out);
  CHECK(out.to_host() == std::vector{8, 1, 1});
}

GPU_TEST("relocatable code calls across sources, and launches from the device") {
  CHECK(result_of<int>("linked::callee::own") == 1);
  CHECK(result_of<int>("linked::caller::own") == 2);
  loader.load("linked::callee::own").write_variable("factor", 4, stream);
  CHECK(result_of<int>("linked::caller::parent") == 24);
}
