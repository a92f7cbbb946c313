/* cc saxpy.c -lkbuild_c -lcuda && ./a.out out/demo/blas__saxpy.bin */
#include <cuda.h>
#include <kbuild/kbuild.h>
#include <stdio.h>
#include <stdlib.h>

enum { n = 1024 };

static void must(kbuild_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", kbuild_error_message(error));
  exit(1);
}

static void cuda(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  fprintf(stderr, "the driver failed with status %d\n", (int)status);
  exit(1);
}

static void* upload(const float* host) {
  CUdeviceptr device = 0;
  cuda(cuMemAlloc(&device, n * sizeof *host));
  cuda(cuMemcpyAsync(device, (CUdeviceptr)host, n * sizeof *host, NULL));
  return (void*)device;
}

int main(int argc, char** argv) {
  static float host[n];
  CUcontext context = NULL;
  cuda(cuInit(0));
  cuda(cuDevicePrimaryCtxRetain(&context, 0));
  cuda(cuCtxPushCurrent(context));
  for (int i = 0; i < n; ++i) host[i] = (float)i;
  void* x = upload(host);
  void* y = upload(host);

  kbuild_kernel* saxpy = NULL;
  const kbuild_type* f32 = NULL;
  must(kbuild_load(NULL, argc > 1 ? argv[1] : "demo::blas::saxpy", &saxpy));
  must(kbuild_type_named("f32", &f32));
  kbuild_argument arguments[] = {kbuild_int(n), kbuild_real(2), kbuild_const_buffer(x, n, f32),
                                 kbuild_buffer(y, n, f32)};
  must(kbuild_launch(saxpy, NULL, NULL, arguments, 4));
  cuda(cuMemcpyAsync((CUdeviceptr)host, (CUdeviceptr)y, sizeof host, NULL));
  cuda(cuStreamSynchronize(NULL));
  printf("y[10] = %g\n", host[10]);

  arguments[3] = kbuild_buffer(host, n, f32);
  kbuild_error* refusal = kbuild_launch(saxpy, NULL, NULL, arguments, 4);
  printf("%s: %s\n", kbuild_error_name(refusal), kbuild_error_message(refusal));
  kbuild_error_free(refusal);
  kbuild_kernel_free(saxpy);
  return 0;
}
