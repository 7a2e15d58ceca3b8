#include "sources/cuda/tracer/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include <cerrno>
#include <cstring>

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
  }
  return error;
}

// A batch holds whole hash buckets, so entries that come and go meanwhile make it miss no other.
template <typename Key, typename Value, typename Visit>
void ForEach(int table, Visit visit) {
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
  const auto on_record = [](void* self, void* bytes, std::size_t size) {
    const auto* const event = static_cast<const ProbeEvent*>(bytes);
    const char* const name = static_cast<const char*>(bytes) + sizeof *event;
    const std::size_t length = size > sizeof *event ? ::strnlen(name, size - sizeof *event) : 0;
    (*static_cast<Program*>(self)->listener_)(*event, {name, length});
    return 0;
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

void Program::Drain(const Listener& listener) {
  epoll_event taken{};
  ::epoll_wait(wake_ups_.get(), &taken, 1, 0);
  listener_ = &listener;
  ring_buffer__consume(ring_);
}

std::array<std::uint64_t, kProbeCounters> Program::Counters() const {
  auto by_cpu = CountsForEachCpu();
  const std::uint32_t only = 0;
  bpf_map_lookup_elem(Table("counters"), &only, by_cpu.data());
  Counts totals{};
  for (const Counts& counts : by_cpu) {
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] += counts[i];
  }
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
  ForEach<ProbeKey, ProbeTally>(Table("tallies"), visit);
}

void Program::ForEachUsage(const std::function<void(const ProbeKey&, const ProbeUsage&)>& visit) const {
  ForEach<ProbeKey, ProbeUsage>(Table("usages"), visit);
}

void Program::EraseProcesses(const std::function<bool(std::uint64_t)>& is_chosen) const {
  Erase<ProbeTally>(Table("tallies"), is_chosen);
  Erase<ProbeUsage>(Table("usages"), is_chosen);
  Erase<std::uint64_t>(Table("aliases"), is_chosen);
  Erase<ProbeMark>(Table("marks"), is_chosen);
}

void Program::Clear() {
  Drain([](const ProbeEvent& /*event*/, std::string_view /*mangled*/) {});
  EraseProcesses([](std::uint64_t /*process*/) { return true; });
  for (const int table : {Table("threads"), Table("processes")}) {
    for (std::uint32_t id = 0; bpf_map_get_next_key(table, nullptr, &id) == 0;)
      bpf_map_delete_elem(table, &id);
  }
  const std::uint32_t only = 0;
  bpf_map_update_elem(Table("counters"), &only, CountsForEachCpu().data(), BPF_ANY);
}

}  // namespace rigwatch::sources::cuda
