// plugin ./libsquares.so effects::squares::fill
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: plugin LIBRARY KERNEL\n");
    return 2;
  }
  void* library = dlopen(argv[1], RTLD_NOW);
  void* entry = library != nullptr ? dlsym(library, "run_effect") : nullptr;
  if (entry == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  const int status = reinterpret_cast<int (*)(const char*)>(entry)(argv[2]);
  dlclose(library);
  return status;
}
