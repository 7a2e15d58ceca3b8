#pragma once

// Counts kernel launches and graph replays. BPF C.

#include "sources/cuda/kernel/calls.h"

struct Launch {
  __u64 handle, blocks, block_threads, shared_bytes, stream, threads;
};

// The limits lie far above any launch that CUDA accepts, and keep sums from overflowing.
static __always_inline __u64 Volume(__u64 x, __u64 y, __u64 z, __u64 most) {
  return AtMost(AtMost(Low(x) * Low(y), most) * AtMost(Low(z), 1 << 20), most);
}
static __always_inline __u64 Blocks(__u64 x, __u64 y, __u64 z) { return Volume(x, y, z, 1ULL << 40); }
static __always_inline __u64 BlockThreads(__u64 x, __u64 y, __u64 z) { return Volume(x, y, z, 1 << 12); }

static __always_inline int ReadLaunch(const struct Call* call, struct Launch* launch) {
  const __u64* const w = call->words;
  if (Operation(call->cookie) == kProbeLaunchWithDims) {
    *launch = (struct Launch){
        w[0], Blocks(w[1], w[1] >> 32, w[2]), BlockThreads(w[3], w[3] >> 32, w[4]), w[6], w[7], 0};
  } else if (Operation(call->cookie) == kProbeLaunchWithScalars) {
    *launch = (struct Launch){w[0], Blocks(w[1], w[2], w[3]), BlockThreads(w[4], w[5], w[6]), w[7], w[8], 0};
  } else {
    struct {
      __u32 grid[3], block[3];
      __u64 shared_bytes, stream;
    } config;
    if (bpf_probe_read_user(&config, sizeof config, (void*)w[0]) != 0) return 0;
    *launch = (struct Launch){w[1],
                              Blocks(config.grid[0], config.grid[1], config.grid[2]),
                              BlockThreads(config.block[0], config.block[1], config.block[2]),
                              config.shared_bytes,
                              config.stream,
                              0};
  }
  // The driver's is 32 bits wide.
  launch->shared_bytes =
      call->cookie & kCookieDriver ? Low(launch->shared_bytes) : AtMost(launch->shared_bytes, 1ULL << 32);
  launch->threads = launch->blocks * launch->block_threads;
  return 1;
}

static __noinline struct ProbeTally* AddTally(const struct ProbeKey* key, const struct Call* call,
                                              __u64 stub) {
  const __u32 host_pid = HostPid();
  struct ProbeProcess* const process = bpf_map_lookup_elem(&processes, &host_pid);
  const struct ProbeUsage* const zeros = Only(&blank);
  if (!process || !zeros || process->tallies >= kLimitTalliesPerProcess) return 0;
  const int is_mine = bpf_map_update_elem(&tallies, key, zeros, BPF_NOEXIST) == 0;
  struct ProbeTally* const tally = bpf_map_lookup_elem(&tallies, key);
  if (tally && is_mine) {
    __sync_fetch_and_add(&process->tallies, 1);
    tally->origin = (struct ProbeOrigin){stub, {call->return_address, OuterReturnAddress(call)}};
  }
  return tally;
}

static __always_inline __u64 ShapeOf(const struct Thread* thread, const struct Launch* launch) {
  return (__u64)(thread->ordinal + 2) << kShapeOrdinalShift | launch->block_threads << kShapeBlockShift |
         launch->shared_bytes;
}

// Returns the kernel's id, or 0 if the launch has no shortcut.
static __always_inline __u64 CountByShortcut(const struct Thread* thread, const struct Launch* launch) {
  struct ProbeShortcut* shortcut = ShortcutsFor(thread->process, launch->handle);
  if (!shortcut || launch->handle == 0) return 0;
  for (int i = 0; i < kShortcutsPerSet; ++i, ++shortcut) {
    if (shortcut->thread_id != thread->host_id || shortcut->process != thread->process ||
        shortcut->handle != launch->handle || shortcut->shape != ShapeOf(thread, launch))
      continue;
    ++shortcut->grid[BucketOf(launch->threads, kGridFirst, kGridShift, kGridBounds)];
    shortcut->grid_threads += launch->threads;
    return shortcut->kernel;
  }
  return 0;
}

static __always_inline void TakeShortcut(const struct Thread* thread, const struct Launch* launch,
                                         __u64 kernel) {
  struct ProbeShortcut* shortcut = ShortcutsFor(thread->process, launch->handle);
  for (int i = 0; shortcut && i < kShortcutsPerSet; ++i, ++shortcut) {
    if (shortcut->process != 0 || __sync_val_compare_and_swap(&shortcut->process, 0, 1) != 0) continue;
    shortcut->handle = launch->handle;
    shortcut->thread_id = thread->host_id;
    shortcut->shape = ShapeOf(thread, launch);
    shortcut->kernel = kernel;
    PUBLISH(&shortcut->process, thread->process);
    return;
  }
}

// Returns the kernel's id, or 0 if the launch could not be counted.
static __always_inline __u64 CountByTally(struct Thread* thread, const struct Call* call,
                                          const struct Launch* launch) {
  const __u64* const named = AliasOf(thread, launch->handle);
  struct ProbeKey key = {thread->process, named ? *named : launch->handle % kCallSiteKernel, thread->ordinal};
  // With no driver, <<<>>> passes no handle at all.
  const int has_handle = key.object > kGraphReplays;
  if (!has_handle)
    key.object = kCallSiteKernel | ((call->return_address * 31) + OuterReturnAddress(call)) % kCallSiteKernel;

  struct ProbeTally* tally = bpf_map_lookup_elem(&tallies, &key);
  if (!tally) {
    tally = AddTally(&key, call, thread->next_stub ? thread->next_stub : launch->handle);
    if (tally && !named) thread->unnamed_kernel = key.object;
  } else if (has_handle) {
    TakeShortcut(thread, launch, key.object);
  }
  struct ProbeLaunches* launches = 0;
  if (tally) {
    launches = &tally->launches;
  } else {
    struct ProbeUsage* const usage = UsageOf(thread);
    if (!usage) return 0;
    launches = &usage->other_kernels;
    key.object = kOtherKernels;
  }
  Observe(launches->grid, launch->threads, kGridFirst, kGridShift, kGridBounds);
  Observe(launches->block, launch->block_threads, kBlockFirst, kBlockShift, kBlockBounds);
  Observe(launches->shared, launch->shared_bytes, kSharedFirst, kSharedShift, kSharedBounds);
  Add(&launches->grid_threads, launch->threads);
  Add(&launches->block_threads, launch->block_threads);
  Add(&launches->shared_bytes, launch->shared_bytes);
  return key.object;
}

// Returns whether it took a shortcut.
static __always_inline int OnLaunch(struct Thread* thread, const struct Call* call) {
  struct Launch launch;
  if (!ReadLaunch(call, &launch)) {
    Count(kCountUnreadable);
    return 0;
  }
  const __s32 ordinal = (__s32)thread->ordinal;
  if (IsPassedOn(&thread->launch, call, launch.handle,
                 launch.threads ^ (launch.block_threads << 51) ^ (launch.shared_bytes << 32))) {
    // The driver's handle has a name even where the program is stripped.
    const __u64* const named = thread->unnamed_kernel ? AliasOf(thread, launch.handle) : 0;
    if (named)
      Emit(thread,
           (struct ProbeEvent){kEventSynonym, ordinal, .kernel = thread->unnamed_kernel, .amount = *named},
           0);
    return 0;
  }

  thread->unnamed_kernel = 0;
  const __u64 known = CountByShortcut(thread, &launch);
  const __u64 kernel = known != 0 ? known : CountByTally(thread, call, &launch);
  thread->next_stub = 0;
  if (kernel == 0) return 0;
  // A name can be looked up only while the process lives.
  Emit(thread,
       (struct ProbeEvent){kEventLaunch, ordinal, .stream = StreamOf(launch.stream, call->cookie),
                           .kernel = kernel, .amount = launch.threads},
       thread->unnamed_kernel != 0);
  return known != 0;
}

static __always_inline void OnGraphLaunch(struct Thread* thread, const struct Call* call) {
  if (IsPassedOn(&thread->launch, call, call->words[0], call->words[0])) return;
  struct ProbeUsage* const usage = UsageOf(thread);
  if (!usage) return;
  Add(&usage->graph_replays, 1);
  Emit(thread,
       (struct ProbeEvent){kEventLaunch, (__s32)thread->ordinal,
                           .stream = StreamOf(call->words[1], call->cookie), .kernel = kGraphReplays,
                           .amount = 1},
       0);
}
