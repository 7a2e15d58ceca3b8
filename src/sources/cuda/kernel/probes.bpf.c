// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The probes on CUDA's functions. Everything is counted here; the queue carries only what the occupancy model
// and the names need.

#include "sources/cuda/kernel/arguments.h"
#include "sources/cuda/kernel/tables.h"

// The kernel lets no other program read a process's memory.
char program_license[] SEC("license") = "GPL";

struct Launch {
  __u64 handle, blocks, block_threads, shared_bytes, stream, threads;
};

static __always_inline __u64 AtMost(__u64 value, __u64 most) { return value < most ? value : most; }
static __always_inline __u64 Low(__u64 word) { return (__u32)word; }
static __always_inline __u64 Operation(__u64 cookie) { return cookie & kCookieOperation; }

// The limits lie far above any launch that CUDA accepts, and keep sums from overflowing.
static __always_inline __u64 Volume(__u64 x, __u64 y, __u64 z, __u64 most) {
  return AtMost(AtMost(Low(x) * Low(y), most) * AtMost(Low(z), 1 << 20), most);
}
static __always_inline __u64 Blocks(__u64 x, __u64 y, __u64 z) { return Volume(x, y, z, 1ULL << 40); }
static __always_inline __u64 BlockThreads(__u64 x, __u64 y, __u64 z) { return Volume(x, y, z, 1 << 12); }

// Without a branch, since the verifier would follow every combination of buckets.
static __always_inline __u64 BucketOf(__u64 value, __u64 first, int shift, __u64 bounds) {
  __u64 bucket = 0;
#pragma unroll
  for (__u64 i = 0; i < bounds; ++i) {
    __u64 difference = (first << (i * shift)) - value;
    barrier_var(difference);
    bucket += difference >> 63;
  }
  barrier_var(bucket);
  return AtMost(bucket, bounds);
}

static __always_inline void Observe(__u64* buckets, __u64 value, __u64 first, int shift, __u64 bounds) {
  Add(&buckets[BucketOf(value, first, shift, bounds)], 1);
}

static __always_inline __u64 StreamOf(__u64 handle, __u64 cookie) {
  enum { kLegacy = 1, kPerThread = 2 };
  if (handle == kPerThread || (handle == 0 && (cookie & kCookiePerThread)))
    return 1ULL << 63 | HostThreadId();
  return handle == kLegacy ? 0 : handle;
}

// Whether `call` only passes on the thread's `last` one: from the runtime to the driver, or from a wrapper to
// the function of the same name. There is no return probe to say when that one ended, so it must have the
// same `amount`, and lie further up a stack that still holds its return address.
static __always_inline int IsPassedOn(struct Entered* last, const struct Call* call, __u64 subject,
                                      __u64 amount) {
  const struct Entered outer = *last;
  *last = (struct Entered){call->cookie, call->function_address, call->stack, call->return_address, subject,
                           amount};
  if (call->stack > outer.stack || amount != outer.amount) return 0;
  const int goes_to_driver = (call->cookie & ~outer.cookie & kCookieDriver) != 0;
  const int is_wrapped = ((call->cookie ^ outer.cookie) & (kCookieOperation | kCookieDriver)) == 0 &&
                         call->function_address != outer.function_address && subject == outer.subject;
  return (goes_to_driver || is_wrapped) && MayBeUnderWay(outer.stack, outer.return_address);
}

static __always_inline int IsInside(const struct Awaited* outer, const struct Call* call) {
  // A tail call has the very same stack pointer.
  return call->stack < outer->stack ||
         (call->stack == outer->stack && call->function_address != outer->function_address);
}

static __always_inline void Emit(const struct Thread* thread, struct ProbeEvent fields, int is_news) {
  fields.process = thread->process;
  Enqueue(fields, is_news);
}

static __always_inline __u64* AliasOf(const struct Thread* thread, __u64 handle) {
  const struct ProbeKey key = {.process = thread->process, .object = handle};
  return bpf_map_lookup_elem(&aliases, &key);
}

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

static __noinline void CountCopy(const struct Thread* thread, const struct Call* call) {
  __u64 kind = call->cookie >> kCookieCopyKindShift;
  if (kind == kCopyKindInArgument) kind = Low(call->words[3]);
  barrier_var(kind);
  if (kind > kCopyUnknown) kind = kCopyUnknown;
  struct ProbeUsage* const usage = UsageOf(thread);
  if (!usage) return;
  const __u64 bytes = AtMost(call->words[2], 1ULL << 48);
  Observe(usage->copies[kind].buckets, bytes, kCopyFirst, kCopyShift, kCopyBounds);
  Add(&usage->copies[kind].bytes, bytes);
}

static __always_inline void OnFree(struct Thread* thread, const struct Call* call) {
  // Freeing nothing is the usual way to start the runtime.
  if (call->words[0] == 0 || IsPassedOn(&thread->other, call, call->words[0], call->words[0])) return;
  struct ProbeUsage* const usage = UsageOf(thread);
  if (usage) Add(&usage->frees, 1);
}

static __always_inline void OnRecordEvent(struct Thread* thread, const struct Call* call) {
  if (IsPassedOn(&thread->other, call, call->words[0], call->words[0])) return;
  const struct ProbeKey key = {.process = thread->process, .object = call->words[0]};
  const struct ProbeMark mark = {StreamOf(call->words[1], call->cookie), bpf_ktime_get_boot_ns(),
                                 thread->ordinal};
  bpf_map_update_elem(&marks, &key, &mark, BPF_ANY);
}

static __always_inline __s64 OrdinalIn(__u64 word) {
  enum { kLimitOrdinals = 1024 };
  return Low(word) < kLimitOrdinals ? (__s64)Low(word) : kNoOrdinal;
}

static __always_inline void OnSetContext(struct Thread* thread, __u64 context) {
  const struct ProbeKey key = {thread->process, context, 1};
  const __u64* const ordinal = bpf_map_lookup_elem(&aliases, &key);
  if (ordinal) thread->ordinal = OrdinalIn(*ordinal);
}

static __always_inline void NoteContext(const struct Thread* thread, __u64 context_address, __u64 ordinal) {
  struct ProbeKey key = {.process = thread->process, .ordinal = 1};
  if (bpf_probe_read_user(&key.object, sizeof key.object, (void*)context_address) == 0)
    bpf_map_update_elem(&aliases, &key, &ordinal, BPF_ANY);
}

static __always_inline void Await(struct Thread* thread, const struct Call* call) {
  const __u64 operation = Operation(call->cookie);
  struct Awaited* const slot = operation >= kProbeNameKernel ? &thread->naming : &thread->awaited;
  if (IsInside(slot, call)) return;
  *slot = (struct Awaited){
      call->cookie, call->function_address, call->stack, {call->words[0], call->words[1], call->words[2]}};
  if (operation == kProbeCopyAndWait) CountCopy(thread, call);
}

// Returns whether it took a shortcut.
static __always_inline int OnEntry(const struct Registers* registers) {
  struct Thread* const thread = ThisThread();
  if (!thread) return 0;
  struct Call call = {.cookie = bpf_get_attach_cookie((void*)registers)};
  ReadRegisters(registers, &call);
  const __u64 operation = Operation(call.cookie);
  if (operation >= kProbeAllocate) {
    Await(thread, &call);
  } else if (!ReadStack(&call)) {
    Count(kCountUnreadable);
  } else if (operation >= kProbeLaunchWithDims && operation <= kProbeLaunchWithConfig) {
    return OnLaunch(thread, &call);
  } else if (operation == kProbeLaunchGraph) {
    OnGraphLaunch(thread, &call);
  } else if (operation == kProbeNoteStub) {
    thread->next_stub = call.words[1];
  } else if (operation == kProbeFree) {
    OnFree(thread, &call);
  } else if (operation == kProbeRecordEvent) {
    OnRecordEvent(thread, &call);
  } else if (operation == kProbeEndCapture) {
    Emit(thread,
         (struct ProbeEvent){kEventAbandon, (__s32)thread->ordinal,
                             .stream = StreamOf(call.words[0], call.cookie)},
         0);
  } else if (operation == kProbeSetContext) {
    OnSetContext(thread, call.words[0]);
  } else if (operation == kProbeCopy && !IsInside(&thread->awaited, &call) &&
             !IsPassedOn(&thread->other, &call, call.words[0], call.words[2])) {
    CountCopy(thread, &call);
  }
  return 0;
}

SEC("uprobe")
int on_entry(const struct Registers* registers) {
  if (!OnEntry(registers)) Count(kCountEntries);
  return 0;
}

static __always_inline void Sync(const struct Thread* thread, __s64 ordinal, __u64 stream,
                                 __u64 covered_until_ns) {
  Emit(thread, (struct ProbeEvent){kEventSync, (__s32)ordinal, .stream = stream, .amount = covered_until_ns},
       0);
}

static __always_inline void SyncEvent(const struct Thread* thread, __u64 event, int is_query) {
  const struct ProbeKey key = {.process = thread->process, .object = event};
  const struct ProbeMark* const mark = bpf_map_lookup_elem(&marks, &key);
  if (mark) {
    // Allocators poll old events while new work runs, which says nothing of that work.
    Sync(thread, mark->ordinal, mark->stream, is_query ? mark->time_ns : 0);
  } else if (!is_query) {
    Sync(thread, thread->ordinal, 0, 0);
  }
}

static __always_inline void SetAlias(const struct Thread* thread, __u64 handle_address, __u64 kernel) {
  struct ProbeKey key = {.process = thread->process};
  if (bpf_probe_read_user(&key.object, sizeof key.object, (void*)handle_address) != 0) return;
  struct ProbeShortcut* shortcut = ShortcutsFor(key.process, key.object);
  for (int i = 0; shortcut && i < kShortcutsPerSet; ++i, ++shortcut) {
    if (shortcut->process == key.process && shortcut->handle == key.object && shortcut->kernel != kernel)
      shortcut->handle = 0;
  }
  if (kernel != 0) {
    bpf_map_update_elem(&aliases, &key, &kernel, BPF_ANY);
  } else {
    bpf_map_delete_elem(&aliases, &key);  // the handle may have been another kernel's
  }
}

// At the return, because by then the driver has touched the name's page. Returns the kernel's id, or 0.
static __noinline __u64 EmitName(__u64 name_address) {
  struct ProbeName* const record = bpf_ringbuf_reserve(&ring, sizeof *record, 0);
  if (!record) {
    Count(kCountQueueFull);
    return 0;
  }
  volatile __u64* const words = record->mangled;
  for (int i = 0; i < kLimitMangledBytes / 8; ++i) words[i] = 0;
  if (bpf_probe_read_user_str(record->mangled, sizeof record->mangled, (void*)name_address) <= 1) {
    bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    return 0;
  }
  __u64 hash = 0;
  for (int i = 0; i < kLimitMangledBytes / 8; ++i) {
    hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  hash |= kNamedKernel;
  record->kernel = hash;
  const __u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
  const int has_passed_mark =
      waiting >= kNameRingWakeBytes && waiting % kNameRingWakeBytes < 2 * sizeof *record;
  bpf_ringbuf_submit(record, has_passed_mark ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
  return hash;
}

SEC("uretprobe")
int on_return(const struct Registers* registers) {
  Count(kCountReturns);
  const __u32 thread_id = HostThreadId();
  struct Thread* const thread = bpf_map_lookup_elem(&threads, &thread_id);
  if (!thread) return 0;
  const __u64 stack = StackAtEntry(registers);
  struct Awaited* const slot = thread->naming.stack == stack ? &thread->naming : &thread->awaited;
  if (slot->stack != stack) return 0;
  const struct Awaited call = *slot;
  const __u64 operation = Operation(call.cookie);
  slot->stack = 0;
  if (ReturnCode(registers) != 0) return 0;

  if (operation == kProbeAllocate) {
    struct ProbeUsage* const usage = UsageOf(thread);
    if (!usage) return 0;
    Add(&usage->allocations, 1);
    Add(&usage->allocated_bytes, call.words[1]);
  } else if (operation == kProbeCopyAndWait) {
    Sync(thread, thread->ordinal, StreamOf(0, call.cookie), 0);
  } else if (operation == kProbeSyncStream) {
    Sync(thread, thread->ordinal, StreamOf(call.words[0], call.cookie), 0);
  } else if (operation == kProbeSyncDevice) {
    Sync(thread, thread->ordinal, 0, 0);
  } else if (operation == kProbeSyncEvent || operation == kProbeQueryEvent) {
    SyncEvent(thread, call.words[0], operation == kProbeQueryEvent);
  } else if (operation == kProbeSetDevice) {
    thread->ordinal = OrdinalIn(call.words[0]);
  } else if (operation == kProbeRetainContext) {
    NoteContext(thread, call.words[0], call.words[1]);
  } else if (operation == kProbeNameKernel) {
    SetAlias(thread, call.words[0], EmitName(call.words[2]));
  } else if (operation == kProbeAliasKernel) {
    const __u64* const named = AliasOf(thread, call.words[1]);
    SetAlias(thread, call.words[0], named ? *named : 0);
  }
  return 0;
}

// The tracer reads the last counts of a process that has gone from `processes`, and then deletes them.
static __always_inline void EndProcess(void) {
  const __u32 host_pid = HostPid();
  const struct ProbeProcess* const process = bpf_map_lookup_elem(&processes, &host_pid);
  if (!process) return;
  const struct ProbeProcess ended = *process;
  if (bpf_map_delete_elem(&processes, &host_pid) == 0 && ended.id != 0) Announce(kEventEnd, &ended);
}

SEC("raw_tp/sched_process_exit")
int on_exit(void* context) {
  const __u32 thread_id = HostThreadId();
  struct task_struct* const task = (struct task_struct*)bpf_get_current_task();
  bpf_map_delete_elem(&threads, &thread_id);
  if (context && BPF_CORE_READ(task, signal, live.counter) == 0) EndProcess();
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(const struct bpf_raw_tracepoint_args* context) {
  const __u32 former_thread_id = (__u32)context->args[1];
  bpf_map_delete_elem(&threads, &former_thread_id);
  EndProcess();
  return 0;
}
