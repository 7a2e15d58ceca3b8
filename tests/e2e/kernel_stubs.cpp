// Host functions that bear kernels' names, as nvcc writes them.

namespace {

volatile int calls = 0;

void hidden(int count) { calls = count; }

}  // namespace

// NOLINTBEGIN(misc-use-internal-linkage): they are looked up by name
void saxpy(float /*a*/, float* /*x*/) { calls = 1; }

namespace nn {
template <typename T>
void scale(T* /*x*/) {
  calls = 2;
}
template void scale(double*);
}  // namespace nn
// NOLINTEND(misc-use-internal-linkage)

extern "C" void* HiddenStub() { return reinterpret_cast<void*>(&hidden); }
