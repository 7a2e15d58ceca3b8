#pragma once

// What the handlers of all calls share: buckets, streams, and knowing a call that another made. BPF C.

#include "sources/cuda/kernel/tables.h"

static __always_inline __u64 AtMost(__u64 value, __u64 most) { return value < most ? value : most; }
static __always_inline __u64 Low(__u64 word) { return (__u32)word; }
static __always_inline __u64 Operation(__u64 cookie) { return cookie & kCookieOperation; }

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
