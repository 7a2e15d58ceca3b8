#pragma once

// Follows the names by which the driver is asked for kernels. BPF C.

#include "sources/cuda/kernel/tables.h"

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
