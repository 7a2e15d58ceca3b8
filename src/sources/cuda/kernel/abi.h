#pragma once

// What the BPF program and the tracer share. It is both C and C++.
// NOLINTBEGIN(*-avoid-c-arrays, performance-enum-size)

#include <linux/types.h>

// What a probed function does. It is the low byte of the probe's cookie.
enum ProbeOperation {
  kProbeAnnounce,
  kProbeLaunchWithDims,
  kProbeLaunchWithScalars,
  kProbeLaunchWithConfig,
  kProbeLaunchGraph,
  kProbeNoteStub,
  kProbeFree,
  kProbeCopy,
  kProbeRecordEvent,
  kProbeEndCapture,
  kProbeSetContext,

  // These have a return probe too.
  kProbeAllocate,
  kProbeCopyAndWait,
  kProbeSyncStream,
  kProbeSyncDevice,
  kProbeSyncEvent,
  kProbeQueryEvent,
  kProbeSetDevice,
  // These count even inside one of those above.
  kProbeNameKernel,
  kProbeAliasKernel,
  kProbeRetainContext,
};

enum ProbeCookie {
  kCookieOperation = 0xff,
  kCookieDriver = 0x100,
  kCookiePerThread = 0x200,  // stream 0 means the thread's own
  kCookieCopyKindShift = 12,
};

// As cudaMemcpyKind.
enum ProbeCopyKind {
  kCopyHostToHost,
  kCopyHostToDevice,
  kCopyDeviceToHost,
  kCopyDeviceToDevice,
  kCopyUnknown,
  kCopyKinds,
  kCopyKindInArgument,
};

// Each histogram's bounds start at `First` and are shifted left by `Shift`. A last bucket takes the rest.
enum ProbeBuckets {
  kGridFirst = 32,
  kGridShift = 3,
  kGridBounds = 9,
  kBlockFirst = 32,
  kBlockShift = 1,
  kBlockBounds = 6,
  kSharedFirst = 256,
  kSharedShift = 2,
  kSharedBounds = 6,
  kCopyFirst = 64,
  kCopyShift = 4,
  kCopyBounds = 7,
};

enum ProbeLimits {
  kLimitTracedProcesses = 1024,
  kLimitTracedThreads = 8192,
  kLimitUsages = 2048,
  kLimitTallies = 8192,
  kLimitTalliesPerProcess = 1024,
  kLimitAliases = 16384,
  kLimitCudaEvents = 8192,
  kLimitMangledBytes = 1024,
  kNameRingBytes = 2 << 20,
  kNameRingWakeBytes = 256 << 10,
  kQueueEvents = 65536,
  kQueueWakeEvents = 8192,
  kShortcutSetBits = 11,
  kShortcutsPerSet = 2,
};

enum ProbeCounter {
  kCountEntries,  // but for those that took a shortcut
  kCountReturns,
  kCountQueueFull,
  kCountTableFull,
  kCountUnreadable,
  kProbeCounters,
};

// A kernel's id is the address that was launched, or has one of these bits.
static const __u64 kNamedKernel = 1ULL << 63;  // and a hash of the name that the driver was given
static const __u64 kCallSiteKernel = 1ULL << 62;
// The launches that are tallied in ProbeUsage.
static const __u64 kOtherKernels = 1;
static const __u64 kGraphReplays = 2;

static const __s32 kNoOrdinal = -1;

struct ProbeProcess {
  __u64 id;  // its pid as the tracer sees it, then 32 bits that tell it from earlier holders of the pid
  char name[16];
  __u32 host_pid;
  __u32 tallies;
};

struct ProbeKey {
  __u64 process;
  __u64 object;  // a kernel's id, a handle, or 0
  __s64 ordinal;
};

struct ProbeLaunches {
  __u64 grid[kGridBounds + 1];
  __u64 block[kBlockBounds + 1];
  __u64 shared[kSharedBounds + 1];
  __u64 grid_threads;
  __u64 block_threads;
  __u64 shared_bytes;
};

// The addresses, at a kernel's first launch, that may lead to its name.
struct ProbeOrigin {
  __u64 stub;
  __u64 callers[2];
};

// Of one process, kernel and device.
struct ProbeTally {
  struct ProbeLaunches launches;
  struct ProbeOrigin origin;
};

// What a kernel's launches mostly have in common, as one word that is never 0: from the top, the ordinal plus
// 2, the threads in a block, and the shared bytes.
enum ProbeShape { kShapeOrdinalShift = 48, kShapeBlockShift = 33 };

// Counts one thread's launches of one handle and shape, and their hits, in the place of a tally, which takes
// two hashed look-ups and seven atomic adds. It is its first taker's until that process ends.
struct ProbeShortcut {
  __u64 process;  // 0 while it is free, and 1 while it is being taken
  __u64 handle;   // 0 once that means another kernel
  __u64 thread_id;
  __u64 shape;
  __u64 kernel;
  __u64 grid_threads;
  __u64 grid[kGridBounds + 1];
};

struct ProbeCopies {
  __u64 buckets[kCopyBounds + 1];
  __u64 bytes;
};

// Of one process and device.
struct ProbeUsage {
  struct ProbeLaunches other_kernels;
  struct ProbeCopies copies[kCopyKinds];
  __u64 graph_replays;
  __u64 allocations;
  __u64 allocated_bytes;
  __u64 frees;
};

// Where a CUDA event was last recorded.
struct ProbeMark {
  __u64 stream;
  __u64 time_ns;
  __s64 ordinal;
};

enum ProbeEventType {
  kEventNone,
  kEventStart,  // amount: its host pid; stream and kernel: the bytes of its name
  kEventEnd,
  kEventLaunch,   // amount: its threads
  kEventSync,     // amount: 0, or the time after which launches are not covered
  kEventAbandon,  // the stream's launches were only captured
  kEventSynonym,  // amount: the id of the named kernel that `kernel` turned out to be
};

struct ProbeEvent {
  __u32 type;
  __s32 ordinal;
  __u64 time_ns;  // CLOCK_BOOTTIME
  __u64 process;
  __u64 stream;  // 0 is the legacy default stream
  __u64 kernel;
  __u64 amount;
};

struct ProbeName {
  __u64 kernel;
  __u64 mangled[kLimitMangledBytes / 8];
};

// The tracer maps this. The queue takes one atomic add for an event, and a BPF ring several times as long.
// An event is complete once it has a type, and the tracer clears that before it moves `tail`.
struct ProbeSharedMemory {
  __u64 head, rest_of_line[7];
  __u64 tail, rest_of_next_line[7];
  struct ProbeEvent queue[kQueueEvents];
  struct ProbeShortcut shortcuts[kShortcutsPerSet << kShortcutSetBits];
};

// NOLINTEND(*-avoid-c-arrays, performance-enum-size)
