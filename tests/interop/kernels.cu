// Launches kernels in each way that a CUDA program can, once it gets a line. With no driver the calls fail.

#include <cstdio>

__global__ void saxpy(float a, float* x) { x[threadIdx.x] *= a; }

namespace nn {
template <typename T>
__global__ void scale(T* x) {
  x[threadIdx.x] *= 2;
}
}  // namespace nn

static __global__ void configured(int* x) { *x = 1; }
extern "C" __global__ void plain() {}

int main() {
  (void)std::getchar();
  for (int i = 0; i < 3; ++i) saxpy<<<dim3(5, 3, 2), dim3(8, 4, 7), 4097>>>(2, nullptr);
  for (int i = 0; i < 5; ++i) nn::scale<double><<<10, 32>>>(nullptr);

  cudaLaunchConfig_t config{};
  config.gridDim = dim3(2, 3, 4);
  config.blockDim = dim3(16, 2, 3);
  config.dynamicSmemBytes = 512;
  for (int i = 0; i < 7; ++i) cudaLaunchKernelEx(&config, configured, nullptr);
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(plain), 2, 64, nullptr, 8);

  cudaGraphLaunch(nullptr, nullptr);
  cudaMemcpyAsync(nullptr, nullptr, 1000, cudaMemcpyDeviceToHost);
  cudaMemcpy(nullptr, nullptr, 24, cudaMemcpyDeviceToHost);
  std::puts("done");
  (void)std::fflush(stdout);
  (void)std::getchar();
}
