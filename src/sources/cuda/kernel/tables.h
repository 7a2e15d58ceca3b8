#pragma once

// The BPF program's maps, and who is calling. BPF C.

#include <linux/bpf.h>

// They need the types above.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "sources/cuda/kernel/abi.h"
#include "sources/cuda/kernel/arguments.h"

// Only the members that are read. libbpf finds their places in the running kernel's BTF.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
  unsigned inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned level;
  struct upid numbers[1];
};
typedef struct {
  int counter;
} atomic_t;
struct signal_struct {
  atomic_t live;
};
struct task_struct {
  char comm[16];
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
};
#pragma clang attribute pop

// A call that has no return probe, kept to know the calls that it makes itself.
struct Entered {
  __u64 cookie, function_address, stack, return_address, subject, amount;
};

// A call whose return is awaited.
struct Awaited {
  __u64 cookie, function_address, stack, words[3];
};

struct Thread {
  __u64 process;  // 0 if the tracer cannot see it
  __u64 host_id;
  __s64 ordinal;
  __u64 next_stub;
  __u64 unnamed_kernel;  // of the launch that is under way, if it is that kernel's first
  struct Entered launch;
  struct Entered other;
  struct Awaited awaited;
  struct Awaited naming;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TABLE(name, kind, Key, Value, entries) \
  struct {                                     \
    __uint(type, kind);                        \
    __type(key, Key);                          \
    __type(value, Value);                      \
    __uint(max_entries, entries);              \
  } name SEC(".maps")

struct Counters {
  __u64 values[kProbeCounters];
};

// All are allocated at once, so that no probe ever waits for memory.
TABLE(pid_namespace, BPF_MAP_TYPE_ARRAY, __u32, __u64, 1);
// Zeros, of which the stack cannot hold enough.
TABLE(blank, BPF_MAP_TYPE_ARRAY, __u32, struct ProbeUsage, 1);
TABLE(counters, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct Counters, 1);
TABLE(processes, BPF_MAP_TYPE_HASH, __u32, struct ProbeProcess, kLimitTracedProcesses);
TABLE(threads, BPF_MAP_TYPE_HASH, __u32, struct Thread, kLimitTracedThreads);
TABLE(usages, BPF_MAP_TYPE_HASH, struct ProbeKey, struct ProbeUsage, kLimitUsages);
TABLE(tallies, BPF_MAP_TYPE_HASH, struct ProbeKey, struct ProbeTally, kLimitTallies);
// A kernel's id for its handle; and under ordinal 1, a context's ordinal.
TABLE(aliases, BPF_MAP_TYPE_LRU_HASH, struct ProbeKey, __u64, kLimitAliases);
TABLE(marks, BPF_MAP_TYPE_LRU_HASH, struct ProbeKey, struct ProbeMark, kLimitCudaEvents);

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, sizeof(struct ProbeSharedMemory));
  __uint(max_entries, 1);
} shared_memory SEC(".maps");

// For names, and to wake the tracer.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, kNameRingBytes);
} ring SEC(".maps");

static __always_inline void* Only(void* array) {
  const __u32 index = 0;
  return bpf_map_lookup_elem(array, &index);
}

// Atomic even in a table of one CPU, since a probe can be preempted by another.
static __always_inline void Add(__u64* total, __u64 amount) {  // NOLINT(readability-non-const-parameter)
  __sync_fetch_and_add(total, amount);
}

static __always_inline void Count(enum ProbeCounter counter) {
  struct Counters* const all = Only(&counters);
  if (all) Add(&all->values[counter], 1);
}

// The tracer is woken only for news, and after each kQueueWakeEvents.
static __always_inline void Enqueue(struct ProbeEvent fields, int is_news) {
  struct ProbeSharedMemory* const shared = Only(&shared_memory);
  if (!shared) return;
  // Every thread may be between this test and the add.
  if ((__s64)(shared->head - shared->tail) >= kQueueEvents - kLimitTracedThreads) {
    Count(kCountQueueFull);
    return;
  }
  const __u64 number = __sync_fetch_and_add(&shared->head, 1);
  struct ProbeEvent* const event = &shared->queue[number % kQueueEvents];
  event->time_ns = bpf_ktime_get_boot_ns();
  event->ordinal = fields.ordinal;
  event->process = fields.process;
  event->stream = fields.stream;
  event->kernel = fields.kernel;
  event->amount = fields.amount;
  PUBLISH(&event->type, fields.type);
  __u64 nothing = 0;
  if (is_news || number % kQueueWakeEvents == 0)
    bpf_ringbuf_output(&ring, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}

static __always_inline void Announce(__u32 type, const struct ProbeProcess* process) {
  struct ProbeEvent event = {.type = type, .process = process->id, .amount = process->host_pid};
  __builtin_memcpy(&event.stream, process->name, sizeof event.stream);
  __builtin_memcpy(&event.kernel, process->name + sizeof event.stream, sizeof event.kernel);
  Enqueue(event, type == kEventStart);
}

// The first of those that this handle may have.
static __always_inline struct ProbeShortcut* ShortcutsFor(__u64 process, __u64 handle) {
  const __u64 odd = 0x9e3779b97f4a7c15;
  struct ProbeSharedMemory* const shared = Only(&shared_memory);
  return shared
             ? &shared->shortcuts[(((process + handle) * odd) >> (64 - kShortcutSetBits)) * kShortcutsPerSet]
             : 0;
}

// In the tracer's pid namespace; 0 if the process is outside it.
static __always_inline __u32 VisiblePid(struct task_struct* leader) {
  enum { kDeepestNamespace = 8 };
  const __u64* const wanted = Only(&pid_namespace);
  struct pid* const pid = BPF_CORE_READ(leader, thread_pid);
  const unsigned deepest = BPF_CORE_READ(pid, level);
  const char* const numbers = (char*)pid + bpf_core_field_offset(pid->numbers);
  for (unsigned level = 0; wanted && level <= deepest && level < kDeepestNamespace; ++level) {
    const struct upid* const number =
        (const struct upid*)(numbers + ((__u64)level * bpf_core_type_size(struct upid)));
    if (BPF_CORE_READ(number, ns, ns.inum) == *wanted) return (__u32)BPF_CORE_READ(number, nr);
  }
  return 0;
}

static __always_inline __u32 HostPid(void) { return (__u32)(bpf_get_current_pid_tgid() >> 32); }
static __always_inline __u32 HostThreadId(void) { return (__u32)bpf_get_current_pid_tgid(); }

static __noinline struct Thread* AddThread(void) {
  const __u32 host_pid = HostPid();
  const __u32 thread_id = HostThreadId();
  if (!bpf_map_lookup_elem(&processes, &host_pid)) {
    struct task_struct* const task = (struct task_struct*)bpf_get_current_task();
    struct task_struct* const leader = BPF_CORE_READ(task, group_leader);
    const __u64 pid = VisiblePid(leader);
    struct ProbeProcess fresh = {.id = pid << 32 | (__u32)(bpf_ktime_get_boot_ns() >> 10),
                                 .host_pid = host_pid};
    bpf_core_read(fresh.name, sizeof fresh.name, &leader->comm);
    if (pid == 0) fresh.id = 0;
    if (bpf_map_update_elem(&processes, &host_pid, &fresh, BPF_NOEXIST) == 0 && pid != 0)
      Announce(kEventStart, &fresh);
  }
  const struct ProbeProcess* const process = bpf_map_lookup_elem(&processes, &host_pid);
  if (!process) return 0;
  _Static_assert(sizeof(struct Thread) <= sizeof(struct ProbeUsage), "the blank must be enough");
  const struct ProbeUsage* const zeros = Only(&blank);
  if (zeros) bpf_map_update_elem(&threads, &thread_id, zeros, BPF_NOEXIST);
  struct Thread* const thread = bpf_map_lookup_elem(&threads, &thread_id);
  if (!thread) return 0;
  thread->process = process->id;
  thread->host_id = thread_id;
  thread->ordinal = kNoOrdinal;
  return thread;
}

// Null if its calls cannot be counted.
static __always_inline struct Thread* ThisThread(void) {
  const __u32 thread_id = HostThreadId();
  struct Thread* thread = bpf_map_lookup_elem(&threads, &thread_id);
  if (!thread) thread = AddThread();
  if (!thread) Count(kCountTableFull);
  return thread && thread->process != 0 ? thread : 0;
}

static __noinline struct ProbeUsage* UsageOf(const struct Thread* thread) {
  const struct ProbeKey key = {.process = thread->process, .ordinal = thread->ordinal};
  struct ProbeUsage* usage = bpf_map_lookup_elem(&usages, &key);
  if (usage) return usage;
  const struct ProbeUsage* const zeros = Only(&blank);
  if (zeros) bpf_map_update_elem(&usages, &key, zeros, BPF_NOEXIST);
  usage = bpf_map_lookup_elem(&usages, &key);
  if (!usage) Count(kCountTableFull);
  return usage;
}
