#include "sources/cuda/tracer/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <map>

#include "model/cuda.h"
#include "sources/cuda/tracer/links.h"

// NOLINTNEXTLINE(portability-no-assembler)
asm(".pushsection .rodata.bpf, \"a\"\n"
    ".balign 8\n"
    "kBpfObjectStart: .incbin \"" RIGWATCH_BPF_OBJECT
    "\"\n"
    "kBpfObjectEnd:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char kBpfObjectStart[],
    kBpfObjectEnd[];  // NOLINT(*-avoid-c-arrays)

namespace rigwatch::sources::cuda {
namespace {

Error LoadError(int code) {
  Error error = SystemError("the kernel refused the BPF program", code);
  if (code == EPERM) {
    error.message +=
        "; it needs CAP_BPF and CAP_PERFMON outside any user namespace, no lockdown, and a seccomp profile "
        "that allows bpf()";
  } else if (code == EINVAL &&
             libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, nullptr) == 0) {
    error = {"tracing needs Linux 5.15 or later, with CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS", ENOSYS};
  } else if (constexpr int kNotInJit = 524; code == kNotInJit) {
    error = {"tracing needs BPF's atomic operations, which arm64 has from Linux 5.18; upgrade the kernel",
             ENOSYS};
  }
  return error;
}

// A batch holds whole hash buckets, so entries that come and go meanwhile make it miss no other.
template <typename Key, typename Value, typename Visit>
void ForEach(int table, const Visit& visit) {
  constexpr std::uint32_t kBatch = 64;
  std::array<Key, kBatch> keys;
  std::array<Value, kBatch> values;
  std::uint32_t place = 0;
  for (int code = 0, is_first = 1; code == 0; is_first = 0) {
    std::uint32_t count = kBatch;
    code = bpf_map_lookup_batch(table, is_first != 0 ? nullptr : &place, &place, keys.data(), values.data(),
                                &count, nullptr);
    if (code != 0 && code != -ENOENT) return;
    for (std::uint32_t i = 0; i < count; ++i) visit(keys[i], values[i]);
  }
}

template <typename Value>
void Erase(int table, const std::function<bool(std::uint64_t)>& is_chosen) {
  ForEach<ProbeKey, Value>(table, [&](const ProbeKey& key, const Value& /*value*/) {
    if (is_chosen(key.process)) bpf_map_delete_elem(table, &key);
  });
}

template <typename T>
T Acquire(T& shared) {
  return std::atomic_ref(shared).load(std::memory_order_acquire);
}

void AddLaunches(ProbeShortcut& shortcut, ProbeLaunches& launches) {
  const std::uint64_t block_threads = (shortcut.shape % (1ULL << kShapeOrdinalShift)) >> kShapeBlockShift;
  const std::uint64_t shared_bytes = shortcut.shape % (1ULL << kShapeBlockShift);
  std::uint64_t count = 0;
  for (std::size_t i = 0; i <= kGridBounds; ++i) {
    const std::uint64_t in_bucket = Acquire(shortcut.grid[i]);
    launches.grid[i] += in_bucket;
    count += in_bucket;
  }
  launches.grid_threads += Acquire(shortcut.grid_threads);
  launches.block[kBlockThreadsScale.BucketOf(block_threads)] += count;
  launches.block_threads += count * block_threads;
  launches.shared[kSharedBytesScale.BucketOf(shared_bytes)] += count;
  launches.shared_bytes += count * shared_bytes;
}

std::uint64_t HitsOf(ProbeShortcut& shortcut) {
  std::uint64_t hits = 0;
  for (__u64& in_bucket : shortcut.grid) hits += Acquire(in_bucket);
  return hits;
}

using Counts = std::array<std::uint64_t, kProbeCounters>;

// Loading has asked for the number of CPUs, so it is known.
std::vector<Counts> CountsForEachCpu() { return std::vector<Counts>(libbpf_num_possible_cpus()); }

}  // namespace

Result<std::unique_ptr<Program>> Program::Load(std::uint64_t pid_namespace_inode, bool uses_perf_events) {
  libbpf_set_print(nullptr);
  std::unique_ptr<Program> program(new Program());
  if (uses_perf_events || !program->Open(true) || !KernelHasMultiLinks(program->handles_.on_entry)) {
    if (const auto opened = program->Open(false); !opened) return opened.error();
  }
  if (const auto started = program->Start(pid_namespace_inode); !started) return started.error();
  return program;
}

Program::~Program() {
  if (shared_ != nullptr) ::munmap(shared_, sizeof *shared_);
  ring_buffer__free(ring_);
  bpf_object__close(object_);
}

Result<> Program::Open(bool with_multi_links) {
  bpf_object__close(object_);
  object_ = bpf_object__open_mem(kBpfObjectStart, kBpfObjectEnd - kBpfObjectStart, nullptr);
  if (object_ == nullptr) return LoadError(errno);
  bpf_program* const on_entry = bpf_object__find_program_by_name(object_, "on_entry");
  bpf_program* const on_return = bpf_object__find_program_by_name(object_, "on_return");
  for (bpf_program* const program : {on_entry, on_return}) {
    if (with_multi_links)
      bpf_program__set_expected_attach_type(program, static_cast<bpf_attach_type>(kMultiLinkAttachType));
  }
  if (const int code = bpf_object__load(object_); code != 0) return LoadError(-code);
  handles_ = {bpf_program__fd(on_entry), bpf_program__fd(on_return), with_multi_links};
  return {};
}

Result<> Program::Start(std::uint64_t pid_namespace_inode) {
  const std::uint32_t only = 0;
  if (const int code = bpf_map_update_elem(Table("pid_namespace"), &only, &pid_namespace_inode, BPF_ANY);
      code != 0)
    return LoadError(-code);
  for (const auto& [name, tracepoint] :
       {std::pair{"on_exit", "sched_process_exit"}, {"on_exec", "sched_process_exec"}}) {
    const int link =
        bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(bpf_object__find_program_by_name(object_, name)));
    if (link < 0) return SystemError(tracepoint, -link);
    links_.emplace_back(link);
  }
  void* const shared =
      ::mmap(nullptr, sizeof *shared_, PROT_READ | PROT_WRITE, MAP_SHARED, Table("shared_memory"), 0);
  if (shared == MAP_FAILED) return SystemError("the BPF queue", errno);
  shared_ = static_cast<ProbeSharedMemory*>(shared);
  const auto on_record = [](void* self, void* bytes, std::size_t size) {
    if (size != sizeof(ProbeName)) return 0;
    const auto& name = *static_cast<const ProbeName*>(bytes);
    const char* const text = reinterpret_cast<const char*>(name.mangled);
    Program& program = *static_cast<Program*>(self);
    (*program.on_name_)(name.kernel, {text, ::strnlen(text, sizeof name.mangled)});
    // One ringful at most, or a flood would push names out of memory before their events are read.
    return ++program.names_in_drain_ < kNameRingBytes / sizeof name ? 0 : -EAGAIN;
  };
  ring_ = ring_buffer__new(Table("ring"), on_record, this, nullptr);
  // The ring itself is readable whenever it holds anything. This hears only the wake-ups.
  wake_ups_.Reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event edges{.events = EPOLLIN | EPOLLET};
  if (ring_ == nullptr || ::epoll_ctl(wake_ups_.get(), EPOLL_CTL_ADD, Table("ring"), &edges) != 0)
    return SystemError("the BPF ring", errno);
  return {};
}

int Program::Table(const char* name) const { return bpf_object__find_map_fd_by_name(object_, name); }

UniqueFd Program::WakeUps() const { return UniqueFd(::fcntl(wake_ups_.get(), F_DUPFD_CLOEXEC, 0)); }

void Program::Drain(const NameListener& on_name, const std::function<void(const ProbeEvent&)>& on_event) {
  epoll_event taken{};
  ::epoll_wait(wake_ups_.get(), &taken, 1, 0);
  on_name_ = &on_name;
  names_in_drain_ = 0;
  // A name is sent before the events that need it.
  const std::uint64_t head = Acquire(shared_->head);
  ring_buffer__consume(ring_);
  std::uint64_t tail = shared_->tail;
  for (; tail != head; ++tail) {
    ProbeEvent& event = shared_->queue[tail % kQueueEvents];
    if (Acquire(event.type) == kEventNone) break;
    on_event(event);
    event.type = kEventNone;
  }
  std::atomic_ref(shared_->tail).store(tail, std::memory_order_release);
}

std::array<std::uint64_t, kProbeCounters> Program::Counters() const {
  auto by_cpu = CountsForEachCpu();
  const std::uint32_t only = 0;
  bpf_map_lookup_elem(Table("counters"), &only, by_cpu.data());
  Counts totals{};
  for (const Counts& counts : by_cpu) {
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += counts[i];
  }
  totals[kCountEntries] += erased_shortcut_hits_;
  for (ProbeShortcut& shortcut : shared_->shortcuts) totals[kCountEntries] += HitsOf(shortcut);
  return totals;
}

std::vector<ProbeProcess> Program::Processes() const {
  std::vector<ProbeProcess> processes;
  ForEach<std::uint32_t, ProbeProcess>(Table("processes"),
                                       [&](std::uint32_t /*host_pid*/, const ProbeProcess& process) {
                                         if (process.id != 0) processes.push_back(process);
                                       });
  return processes;
}

std::optional<ProbeOrigin> Program::OriginOf(const ProbeKey& key) const {
  ProbeTally tally{};
  if (bpf_map_lookup_elem(Table("tallies"), &key, &tally) != 0 || tally.origin.callers[0] == 0)
    return std::nullopt;
  return tally.origin;
}

void Program::ForEachTally(const std::function<void(const ProbeKey&, const ProbeTally&)>& visit) const {
  std::multimap<std::tuple<__u64, __u64, __s64>, ProbeShortcut*> shortcuts;
  for (ProbeShortcut& shortcut : shared_->shortcuts) {
    if (const __u64 process = Acquire(shortcut.process); process > 1)
      shortcuts.insert(
          {{process, shortcut.kernel, static_cast<__s64>(shortcut.shape >> kShapeOrdinalShift) - 2},
           &shortcut});
  }
  ForEach<ProbeKey, ProbeTally>(Table("tallies"), [&](const ProbeKey& key, ProbeTally& tally) {
    for (auto [next, end] = shortcuts.equal_range({key.process, key.object, key.ordinal}); next != end;
         ++next)
      AddLaunches(*next->second, tally.launches);
    visit(key, tally);
  });
}

void Program::ForEachUsage(const std::function<void(const ProbeKey&, const ProbeUsage&)>& visit) const {
  ForEach<ProbeKey, ProbeUsage>(Table("usages"), visit);
}

void Program::EraseProcesses(const std::function<bool(std::uint64_t)>& is_chosen) {
  for (ProbeShortcut& shortcut : shared_->shortcuts) {
    if (const __u64 process = Acquire(shortcut.process); process <= 1 || !is_chosen(process)) continue;
    erased_shortcut_hits_ += HitsOf(shortcut);
    shortcut.thread_id = shortcut.grid_threads = 0;
    std::ranges::fill(shortcut.grid, 0);
    std::atomic_ref(shortcut.process).store(0, std::memory_order_release);
  }
  Erase<ProbeTally>(Table("tallies"), is_chosen);
  Erase<ProbeUsage>(Table("usages"), is_chosen);
  Erase<std::uint64_t>(Table("aliases"), is_chosen);
  Erase<ProbeMark>(Table("marks"), is_chosen);
}

void Program::Clear() {
  Drain([](std::uint64_t /*kernel*/, std::string_view /*mangled*/) {}, [](const ProbeEvent& /*event*/) {});
  EraseProcesses([](std::uint64_t /*process*/) { return true; });
  for (const int table : {Table("threads"), Table("processes")}) {
    for (std::uint32_t id = 0; bpf_map_get_next_key(table, nullptr, &id) == 0;)
      bpf_map_delete_elem(table, &id);
  }
  erased_shortcut_hits_ = 0;
  const std::uint32_t only = 0;
  bpf_map_update_elem(Table("counters"), &only, CountsForEachCpu().data(), BPF_ANY);
}

}  // namespace rigwatch::sources::cuda
