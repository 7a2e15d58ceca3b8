// The load for scripts/check-gpu. It needs only NVIDIA's driver, which compiles the kernel.

#include <dlfcn.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <latch>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>

namespace {

constexpr const char* kUsage =
    "Usage: cuda-load SECONDS MIB\n"
    "       cuda-load --count\n"
    "Keeps every CUDA device busy with FP32 arithmetic on MIB of its memory, while copying up to 1 GiB/s to "
    "it.\n"
    "Prints \"ready\" once all are busy, and stops SECONDS later.\n"
    "With --count it waits for a line, makes a known number of calls, and prints them for check-gpu.\n";

// Each thread strides over the floats, and puts each through 128 multiply-adds.
constexpr const char* kKernel = R"ptx(
.version 6.0
.target sm_50
.address_size 64

.visible .entry churn(.param .u64 floats, .param .u64 bytes)
{
  .reg .pred %done, %more;
  .reg .u32 %block, %blocks, %thread, %threads, %round;
  .reg .u64 %at, %end, %offset, %stride;
  .reg .f32 %x;

  ld.param.u64 %at, [floats];
  ld.param.u64 %end, [bytes];
  cvta.to.global.u64 %at, %at;
  add.u64 %end, %at, %end;
  mov.u32 %block, %ctaid.x;
  mov.u32 %blocks, %nctaid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %threads, %ntid.x;
  mad.lo.u32 %thread, %block, %threads, %thread;
  mul.lo.u32 %threads, %blocks, %threads;
  mul.wide.u32 %offset, %thread, 4;
  mul.wide.u32 %stride, %threads, 4;
  add.u64 %at, %at, %offset;
NEXT_FLOAT:
  setp.ge.u64 %done, %at, %end;
  @%done ret;
  ld.global.f32 %x, [%at];
  mov.u32 %round, 0;
NEXT_ROUND:
  fma.rn.f32 %x, %x, %x, 0fBFC00000;  // x * x - 1.5 stays between -1.5 and 0.75
  fma.rn.f32 %x, %x, %x, 0fBFC00000;
  fma.rn.f32 %x, %x, %x, 0fBFC00000;
  fma.rn.f32 %x, %x, %x, 0fBFC00000;
  add.u32 %round, %round, 1;
  setp.lt.u32 %more, %round, 32;
  @%more bra NEXT_ROUND;
  st.global.f32 [%at], %x;
  add.u64 %at, %at, %stride;
  bra NEXT_FLOAT;
}
)ptx";

constexpr std::size_t kMib = 1 << 20;
constexpr std::size_t kCopyBytes = kMib;
constexpr auto kPauseBetweenCopies = std::chrono::milliseconds(1);
constexpr unsigned kBlocks = 8192;
constexpr unsigned kThreadsPerBlock = 256;
// Many short launches keep the GPU busy without upsetting a display's watchdog.
constexpr int kLaunchesPerBatch = 64;

using Code = int;
using Handle = void*;
using DeviceAddress = unsigned long long;
constexpr Code kSuccess = 0;
constexpr Code kNotReady = 600;
constexpr unsigned kNonBlockingStream = 1;

// Other threads may be inside the driver, so no destructor may run.
[[noreturn]] void Fail(const std::string& message) {
  (void)std::fprintf(stderr, "cuda-load: %s\n", message.c_str());
  std::_Exit(1);
}

void* Library() {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) Fail(std::string("cannot load NVIDIA's driver: ") + ::dlerror());
  return library;
}

template <typename... Arguments>
struct Function {
  explicit Function(const char* symbol)
      : name(symbol), call(reinterpret_cast<Code (*)(Arguments...)>(::dlsym(Library(), symbol))) {
    if (call == nullptr) Fail(std::string("libcuda.so.1 lacks ") + symbol);
  }

  const char* name;
  Code (*call)(Arguments...);
};

struct Driver {
  Function<Code, const char**> describe{"cuGetErrorString"};
  Function<unsigned> init{"cuInit"};
  Function<int*> count_devices{"cuDeviceGetCount"};
  Function<int*, int> get_device{"cuDeviceGet"};
  Function<Handle*, int> retain_context{"cuDevicePrimaryCtxRetain"};
  Function<Handle> set_context{"cuCtxSetCurrent"};
  Function<Handle*, const void*> load_module{"cuModuleLoadData"};
  Function<Handle*, Handle, const char*> get_function{"cuModuleGetFunction"};
  Function<DeviceAddress*, std::size_t> allocate{"cuMemAlloc_v2"};
  Function<void**, std::size_t> allocate_pinned{"cuMemAllocHost_v2"};
  Function<DeviceAddress, unsigned char, std::size_t> fill{"cuMemsetD8_v2"};
  Function<DeviceAddress, const void*, std::size_t> copy_to_device{"cuMemcpyHtoD_v2"};
  Function<DeviceAddress, const void*, std::size_t, Handle> start_copy{"cuMemcpyHtoDAsync_v2"};
  Function<> synchronize{"cuCtxSynchronize"};
  Function<Handle*, unsigned> create_stream{"cuStreamCreate"};
  Function<Handle> query_stream{"cuStreamQuery"};
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
           void**>
      launch{"cuLaunchKernel"};
};

// Calls the driver, and ends the program on an error. "Not ready" is not one.
struct Caller {
  template <typename... Arguments>
  Code operator()(const Function<Arguments...>& function,
                  std::type_identity_t<Arguments>... arguments) const {
    const Code code = function.call(arguments...);
    if (code == kSuccess || code == kNotReady) return code;
    const char* text = nullptr;
    driver.describe.call(code, &text);
    Fail(prefix + function.name + " failed: " + (text != nullptr ? text : "unknown error") + " (" +
         std::to_string(code) + ")");
  }

  const Driver& driver;
  std::string prefix;
};

struct Loaded {
  Handle kernel = nullptr;
  Handle stream = nullptr;
};

Loaded LoadKernel(const Caller& call, int ordinal) {
  const Driver& cuda = call.driver;
  int device = 0;
  Handle context = nullptr;
  call(cuda.get_device, &device, ordinal);
  call(cuda.retain_context, &context, device);
  call(cuda.set_context, context);

  Handle code = nullptr;
  Loaded loaded;
  call(cuda.load_module, &code, kKernel);
  call(cuda.get_function, &loaded.kernel, code, "churn");
  // The copies use the default stream, and must not wait for the kernels.
  call(cuda.create_stream, &loaded.stream, kNonBlockingStream);
  return loaded;
}

void Say(const char* line) {
  std::puts(line);
  (void)std::fflush(stdout);
}

void MakeCountedCalls(const Caller& call) {
  constexpr std::size_t kRounds = 50;
  constexpr unsigned kSharedBytes = 2048;
  constexpr unsigned kFewBlocks = 12;
  const Driver& cuda = call.driver;
  Say("ready");
  (void)std::getchar();

  auto [kernel, stream] = LoadKernel(call, 0);
  DeviceAddress floats = 0;
  unsigned long long bytes = kCopyBytes;
  std::array<void*, 2> parameters = {&floats, &bytes};
  const std::string zeros(kCopyBytes, '\0');
  call(cuda.allocate, &floats, kCopyBytes);
  for (std::size_t round = 0; round < kRounds; ++round) {
    call(cuda.copy_to_device, floats, zeros.data(), kCopyBytes);
    for (int i = 0; i < kLaunchesPerBatch; ++i)
      call(cuda.launch, kernel, kFewBlocks, 1, 1, kThreadsPerBlock, 1, 1, kSharedBytes, stream,
           parameters.data(), nullptr);
    call(cuda.synchronize);
  }

  const auto tell = [](const char* reading, std::size_t count, const char* series, const char* label = "") {
    std::printf("count|%s|%zu|%s|%s\n", reading, count, series, label);
  };
  constexpr std::size_t kLaunches = kRounds * kLaunchesPerBatch;
  tell("launches", kLaunches, "gpu_kernel_launch_calls_total");
  tell("launches by name", kLaunches, "gpu_kernel_launch_calls_total", "\"churn\"");
  tell("launches with their GPU", kLaunches, "gpu_kernel_launch_calls_total", "hw_id=");
  tell("launches that were synced", kLaunches, "gpu_kernel_duration_seconds_count");
  tell("threads in grids", kLaunches * kFewBlocks * kThreadsPerBlock, "gpu_kernel_grid_size_sum");
  tell("threads in blocks", kLaunches * kThreadsPerBlock, "gpu_kernel_block_size_sum");
  tell("shared bytes", kLaunches * kSharedBytes, "gpu_kernel_shared_memory_bytes_sum");
  tell("allocated bytes", kCopyBytes, "gpu_memory_allocations_bytes_total");
  tell("bytes copied to the GPU", kRounds * kCopyBytes, "gpu_memory_copies_bytes_sum", "HostToDevice");
  Say("done");
  (void)std::getchar();
}

[[noreturn]] void LoadDevice(const Driver& cuda, int ordinal, unsigned long long bytes, std::latch& busy) {
  const Caller call{cuda, "device " + std::to_string(ordinal) + ": "};
  const Loaded loaded = LoadKernel(call, ordinal);
  DeviceAddress floats = 0;
  DeviceAddress copy_target = 0;
  void* copy_source = nullptr;
  call(cuda.allocate, &floats, bytes);
  call(cuda.allocate, &copy_target, kCopyBytes);
  call(cuda.allocate_pinned, &copy_source, kCopyBytes);
  std::memset(copy_source, 1, kCopyBytes);
  call(cuda.fill, floats, 0, bytes);
  call(cuda.synchronize);

  std::array<void*, 2> parameters = {&floats, &bytes};
  const auto run_batch = [&] {
    for (int i = 0; i < kLaunchesPerBatch; ++i)
      call(cuda.launch, loaded.kernel, kBlocks, 1, 1, kThreadsPerBlock, 1, 1, 0, loaded.stream,
           parameters.data(), nullptr);
    while (call(cuda.query_stream, loaded.stream) == kNotReady) {
      // The occupancy model would take a copy that waits for a sync.
      call(cuda.start_copy, copy_target, copy_source, kCopyBytes, nullptr);
      std::this_thread::sleep_for(kPauseBetweenCopies);
    }
  };
  run_batch();
  busy.count_down();
  while (true) run_batch();
}

unsigned PositiveNumber(std::string_view text, const std::string& what) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number == 0)
    Fail(what + " must be a whole number above 0");
  return number;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--count") {
    const Driver cuda;
    const Caller call{cuda, ""};
    call(cuda.init, 0);
    MakeCountedCalls(call);
    return 0;
  }
  if (argc != 3) {
    const bool wants_help = argc == 2 && std::string_view(argv[1]) == "--help";
    (void)std::fputs(kUsage, wants_help ? stdout : stderr);
    return wants_help ? 0 : 2;
  }
  const std::chrono::seconds duration(PositiveNumber(argv[1], "SECONDS"));
  const std::size_t bytes = PositiveNumber(argv[2], "MIB") * kMib;

  const Driver cuda;
  const Caller call{cuda, ""};
  int devices = 0;
  call(cuda.init, 0);
  call(cuda.count_devices, &devices);
  if (devices <= 0) Fail("there is no CUDA device");

  std::latch busy(devices);
  for (int ordinal = 0; ordinal < devices; ++ordinal)
    std::thread([&, ordinal] { LoadDevice(cuda, ordinal, bytes, busy); }).detach();
  busy.wait();
  Say("ready");
  std::this_thread::sleep_for(duration);
  std::_Exit(0);  // the driver frees everything
}
