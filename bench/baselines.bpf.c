// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What the agent's probes are measured against.

#include <linux/bpf.h>

// It needs the types above.
#include <bpf/bpf_helpers.h>

char program_license[] SEC("license") = "GPL";

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 16 << 20);
} ring SEC(".maps");

SEC("uprobe")
int empty(void) { return 0; }

// A record for each call, with the ring's default wake-ups.
SEC("uprobe")
int waking(void) {
  __u64* const record = bpf_ringbuf_reserve(&ring, 6 * sizeof *record, 0);
  if (!record) return 0;
  record[0] = bpf_ktime_get_ns();
  record[1] = bpf_get_current_pid_tgid();
  bpf_ringbuf_submit(record, 0);
  return 0;
}
