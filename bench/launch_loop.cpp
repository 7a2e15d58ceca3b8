// Launches through four copies of one runtime and driver: unprobed, with empty probes, with probes that wake
// a reader, and under CUDA's own names, which the agent finds. It takes commands on standard input:
//   compare LAYERS PAUSE_NS   prints the nanoseconds of a launch through each copy; LAYERS is 1 or 2
//   vary LAYERS PAUSE_NS      the same, with a block size that changes from launch to launch
//   steady RATE SECONDS       launches at that rate, with a sync after each hundred, and prints how often

#include <bpf/libbpf.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "base/clock.h"
#include "base/files.h"
#include "sources/cuda/tracer/elf_file.h"
#include "sources/cuda/tracer/links.h"

namespace {

using namespace rigwatch;
using namespace rigwatch::sources::cuda;

struct Dim3 {
  unsigned x, y, z;
};

constexpr std::size_t kKernels = 16;
std::array<char, kKernels> kernels;

}  // namespace

// Unoptimized, each starts by pushing the frame pointer, as CUDA's functions do.
// NOLINTBEGIN(*-macro-usage, bugprone-macro-parentheses, readability-named-parameter)
#define RIGWATCH_COPY(runtime, driver)                                                                      \
  extern "C" int driver(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, \
                        void**, void**) {                                                                   \
    return 0;                                                                                               \
  }                                                                                                         \
  extern "C" int runtime(void* kernel, Dim3 grid, Dim3 block, void**, std::size_t, void* stream) {          \
    return driver(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, stream, nullptr, nullptr);  \
  }
RIGWATCH_COPY(cuBareRuntime, cuBareDriver)
RIGWATCH_COPY(cuEmptyRuntime, cuEmptyDriver)
RIGWATCH_COPY(cuWakingRuntime, cuWakingDriver)
RIGWATCH_COPY(cudaLaunchKernel, cuLaunchKernel)
extern "C" int cudaDeviceSynchronize() { return 0; }
// NOLINTEND(*-macro-usage, bugprone-macro-parentheses, readability-named-parameter)

namespace {

struct Copy {
  decltype(&cudaLaunchKernel) runtime;
  decltype(&cuLaunchKernel) driver;
};
constexpr auto kCopies = std::to_array<Copy>({{cuBareRuntime, cuBareDriver},
                                              {cuEmptyRuntime, cuEmptyDriver},
                                              {cuWakingRuntime, cuWakingDriver},
                                              {cudaLaunchKernel, cuLaunchKernel}});

void Launch(const Copy& copy, int layers, unsigned number, unsigned block = 256) {
  void* const kernel = &kernels[number % kKernels];
  if (layers == 2) {
    copy.runtime(kernel, {number % 977, 1, 1}, {block, 1, 1}, nullptr, 0, nullptr);
  } else {
    copy.driver(kernel, number % 977, 1, 1, block, 1, 1, 0, nullptr, nullptr, nullptr);
  }
}

void SpinUntil(MonotonicTime time) {
  while (Now() < time) {
  }
}

// In short turns, so that each copy meets the same machine. It prints each one's median turn.
void Compare(int layers, Duration pause, bool varies_blocks) {
  constexpr int kTurns = 41;
  constexpr unsigned kLaunchesPerTurn = 200;
  std::array<std::array<Duration, kTurns>, kCopies.size()> turns{};
  for (int turn = 0; turn < kTurns; ++turn) {
    for (std::size_t copy = 0; copy < kCopies.size(); ++copy) {
      for (unsigned i = 0; i < kLaunchesPerTurn; ++i) {
        const MonotonicTime start = Now();
        Launch(kCopies[copy], layers, i, varies_blocks ? i + 1 : 256);
        turns[copy][turn] += Now() - start;
        if (pause > Duration()) SpinUntil(start + pause);
      }
    }
    cudaDeviceSynchronize();
  }
  for (auto& times : turns) {
    std::ranges::sort(times);
    std::cout << static_cast<double>(times[kTurns / 2].count()) / kLaunchesPerTurn << ' ';
  }
  std::cout << (kTurns * kLaunchesPerTurn);
}

void Steady(unsigned rate, unsigned seconds) {
  const MonotonicTime start = Now();
  for (unsigned i = 0; i < rate * seconds; ++i) {
    SpinUntil(start + Duration(i * kNanosecondsPerSecond / rate));
    Launch(kCopies.back(), 2, i);
    if (i % 100 == 99) cudaDeviceSynchronize();
  }
  std::cout << rate * seconds;
}

template <typename T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

// In the way that the agent attaches its own.
std::vector<Links> AttachBaselines() {
  bpf_object* object = nullptr;
  bool has_multi_links = true;
  const auto program = [&](const char* name) { return bpf_object__find_program_by_name(object, name); };
  const auto load = [&] {
    object = bpf_object__open(RIGWATCH_BPF_OBJECT);
    for (const char* const name : {"empty", "waking"}) {
      if (object != nullptr && has_multi_links)
        bpf_program__set_expected_attach_type(program(name),
                                              static_cast<bpf_attach_type>(kMultiLinkAttachType));
    }
    return object != nullptr && bpf_object__load(object) == 0;
  };
  has_multi_links = load() && KernelHasMultiLinks(bpf_program__fd(program("empty")));
  if (!has_multi_links && !load()) throw std::runtime_error("the baselines cannot be loaded");

  const UniqueFd self = Must(OpenForReading("/proc/self/exe"));
  std::vector<Links> links;
  for (const auto& [name, prefix] : {std::pair{"empty", "cuEmpty"}, {"waking", "cuWaking"}}) {
    std::vector<ProbeSite> sites;
    for (const auto& function :
         ElfFile(self.get()).FindCudaFunctions([start = prefix](std::string_view symbol) {
           return symbol.starts_with(start);
         }))
      sites.push_back({function.file_offset});
    links.push_back(Must(Attach({bpf_program__fd(program(name)), -1, has_multi_links}, self.get(), sites)));
  }
  ring_buffer* const ring = ring_buffer__new(
      bpf_object__find_map_fd_by_name(object, "ring"),
      [](void* /*state*/, void* /*record*/, std::size_t /*size*/) { return 0; }, nullptr, nullptr);
  std::thread([ring] {
    while (true) ring_buffer__poll(ring, -1);
  }).detach();
  return links;
}

}  // namespace

int main() try {
  const auto links = AttachBaselines();
  std::string command;
  for (unsigned first = 0, second = 0; std::cin >> command >> first >> second; std::cout << '\n'
                                                                                         << std::flush) {
    if (command != "steady") Compare(static_cast<int>(first), Duration(second), command == "vary");
    if (command == "steady") Steady(first, second);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "launch-loop: " << error.what() << '\n';
  return 1;
}
