#pragma once

// Where a probed function's arguments are, on each architecture. BPF C.

#include <linux/types.h>

// It needs the types above.
#include <bpf/bpf_helpers.h>

// A call's arguments word by word, those in registers first. A dim3 takes two words on both architectures.
enum { kArgumentWords = 9 };

struct Call {
  __u64 words[kArgumentWords];
  __u64 cookie;
  __u64 function_address;
  __u64 stack;
  __u64 return_address;  // on x86-64, only after ReadStack
  __u64 frame;
};

#if defined(RIGWATCH_X86_64)

struct Registers {
  __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp;
};

static __always_inline void ReadRegisters(const struct Registers* registers, struct Call* call) {
  call->words[0] = registers->di;
  call->words[1] = registers->si;
  call->words[2] = registers->dx;
  call->words[3] = registers->cx;
  call->words[4] = registers->r8;
  call->words[5] = registers->r9;
  call->function_address = registers->ip;
  call->stack = registers->sp;
  call->frame = registers->bp;
}

static __always_inline int ReadStack(struct Call* call) {
  __u64 top[4];
  if (bpf_probe_read_user(top, sizeof top, (void*)call->stack) != 0) return 0;
  call->return_address = top[0];
  call->words[6] = top[1];
  call->words[7] = top[2];
  call->words[8] = top[3];
  return 1;
}

// False if the call that was entered with this stack pointer has surely returned.
static __always_inline int MayBeUnderWay(__u64 stack, __u64 return_address) {
  __u64 found = 0;
  bpf_probe_read_user(&found, sizeof found, (void*)stack);
  return found == return_address;
}

static __always_inline __u32 ReturnCode(const struct Registers* registers) { return (__u32)registers->ax; }
static __always_inline __u64 StackAtEntry(const struct Registers* at_return) { return at_return->sp - 8; }

// Stores, after all the stores before it. This architecture keeps their order by itself.
#define PUBLISH(place, value)                           \
  ({                                                    \
    asm volatile("" ::: "memory");                      \
    *(volatile __typeof__(*(place))*)(place) = (value); \
  })

#elif defined(RIGWATCH_AARCH64)

struct Registers {
  __u64 x[31], sp, pc;
};

static __always_inline void ReadRegisters(const struct Registers* registers, struct Call* call) {
#pragma unroll
  for (int i = 0; i < 8; ++i) call->words[i] = registers->x[i];
  call->function_address = registers->pc;
  call->stack = registers->sp;
  call->frame = registers->x[29];
  call->return_address = registers->x[30];
}

static __always_inline int ReadStack(struct Call* call) {
  return bpf_probe_read_user(&call->words[8], sizeof call->words[8], (void*)call->stack) == 0;
}

// The return address has no fixed place on this stack.
static __always_inline int MayBeUnderWay(__u64 stack, __u64 return_address) {
  return stack != 0 && return_address != 0;
}

static __always_inline __u32 ReturnCode(const struct Registers* registers) { return (__u32)registers->x[0]; }
static __always_inline __u64 StackAtEntry(const struct Registers* at_return) { return at_return->sp; }

#define PUBLISH(place, value) __sync_lock_test_and_set(place, value)

#else
#error "this architecture's registers are not described"
#endif

// The caller's own return address, if it keeps a frame pointer.
static __always_inline __u64 OuterReturnAddress(const struct Call* call) {
  __u64 address = 0;
  bpf_probe_read_user(&address, sizeof address, (void*)(call->frame + 8));
  return address;
}
