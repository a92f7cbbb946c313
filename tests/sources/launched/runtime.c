// Stands in for the CUDA runtime. It saves each fatbin, and prints what is registered and launched.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct { const void* address; const char* name; } kernels[4096];
static long kernel_count, module_count, open_module, last_managed = -1;
static int managed[64], managed_count;

void* __cudaRegisterFatBinary(const struct { int magic, version; const char* data; }* wrapper) {
  char name[32];
  if (wrapper->magic != 0x466243b1 || open_module != 0) abort();
  sprintf(name, "%ld.fatbin", open_module = ++module_count);
  FILE* file = fopen(name, "wb");
  fwrite(wrapper->data, 1, 16 + *(const long*)(wrapper->data + 8), file);
  fclose(file);
  return (void*)open_module;
}
void __cudaRegisterFatBinaryEnd(long module) { open_module -= module; }
void __cudaUnregisterFatBinary(long module) { printf("unregister %ld\n", module); }

static void note(long module, const char* kind, const char* name) {
  if (module != open_module) abort();
  printf("register %ld %s %s\n", module, kind, name);
}
void __cudaRegisterFunction(long module, const void* address, const char* unused, const char* name) {
  kernels[kernel_count].address = address;
  kernels[kernel_count++].name = name;
  note(module, "kernel", name);
}
void __cudaRegisterVar(long module, void* host, void* device, const char* name) {
  note(module, "variable", name);
}
void __cudaRegisterManagedVar(long module, int** host, void* device, const char* name) {
  if (last_managed >= 0 && last_managed != module) abort();
  last_managed = module;
  *host = &managed[managed_count++];
  note(module, "managed", name);
}
char __cudaInitModule(long module) {
  if (module != last_managed) abort();
  return 1;
}

int cudaLaunchKernel(const void* address) {
  for (long i = 0; i < kernel_count; ++i) {
    if (kernels[i].address == address) return !printf("launch %s\n", kernels[i].name);
  }
  abort();
}
int __cudaGetKernel(const void** handle, const void* address) { return *handle = address, 0; }
int __cudaLaunchKernel(const void* handle) { return cudaLaunchKernel(handle); }

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration) SUCCEEDS(cudaMalloc)
SUCCEEDS(cudaMemset) SUCCEEDS(cudaMemcpy) SUCCEEDS(cudaMemcpyToSymbol) SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaMemcpyFromSymbol) SUCCEEDS(cudaFuncSetAttribute)
