#include "sources/cuda/tracer/activity_log.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace rigwatch::sources::cuda {
namespace {

std::int64_t NowNs() { return Now().time_since_epoch().count(); }

std::string NameIn(const ProbeEvent& start) {
  const auto bytes = std::bit_cast<std::array<char, 16>>(std::array{start.stream, start.kernel});
  return {bytes.begin(), std::ranges::find(bytes, '\0')};
}

// Each number keeps a default stream of its own until its GPU is known.
OccupancyModel::Device UnknownDevice(std::int32_t ordinal) { return -2 - ordinal; }

}  // namespace

ActivityLog::ActivityLog(const TracerSettings& settings, Program& program, Errands& errands,
                         std::function<void(std::uint32_t)> on_new_process)
    : settings_(settings),
      program_(program),
      on_new_process_(std::move(on_new_process)),
      namer_(settings, program, errands, processes_) {}

TracedProcess& ActivityLog::ProcessOf(std::uint64_t id) {
  const auto [entry, is_new] = processes_.try_emplace(id);
  if (is_new) {
    entry->second.id = id;
    with_news_.insert(id);
  }
  return entry->second;
}

TracedOrdinal& ActivityLog::OrdinalOf(TracedProcess& process, std::int64_t number) {
  const auto [entry, is_new] = process.ordinals.try_emplace(static_cast<std::int32_t>(number));
  if (is_new) {
    entry->second.device = UnknownDevice(entry->first);
    Place(process);
  }
  return entry->second;
}

TracedKernel& ActivityLog::KernelOf(TracedProcess& process, TracedOrdinal& ordinal, std::uint64_t id) {
  const auto [entry, is_new] = ordinal.kernels.try_emplace(id);
  if (is_new) {
    namer_.NameAfterDriver(process, entry->second, id);
    with_news_.insert(process.id);
  }
  return entry->second;
}

void ActivityLog::Place(TracedProcess& process) {
  // A thread that chose no device has device 0.
  std::set<std::int32_t> numbers;
  for (const auto& [number, ordinal] : process.ordinals) numbers.insert(std::max(number, 0));
  const CudaCaller caller{process.host_pid, process.view ? &*process.view : nullptr, numbers.size() == 1};
  const bool is_listed = std::ranges::any_of(
      gpus_, [&](const CudaGpu& gpu) { return std::ranges::count(gpu.host_pids, process.host_pid) > 0; });
  for (auto& [number, ordinal] : process.ordinals) {
    // What NVML has said outlasts the process's place on its lists.
    if (ordinal.device >= 0 && !is_listed) continue;
    const auto gpu =
        FindCudaGpu(gpus_, caller, number == kNoOrdinal ? std::nullopt : std::optional<std::size_t>(number));
    if (!gpu && ordinal.device >= 0 && ordinal.is_confirmed) continue;
    ordinal.is_confirmed = gpu && is_listed;
    const auto device =
        gpu ? static_cast<int>(std::ranges::find(numbered_, gpus_[*gpu].pci_address, &CudaGpu::pci_address) -
                               numbered_.begin())
            : UnknownDevice(number);
    if (device == ordinal.device) continue;
    model_.Move(process.id, ordinal.device, device);
    process.Move(ordinal, device);
  }
}

void ActivityLog::End(TracedProcess& process, std::int64_t time_ns) {
  if (!process.exited_at) process.exited_at = Now();
  model_.End(process.id, time_ns);
}

void ActivityLog::OnEvent(const ProbeEvent& event) {
  TracedProcess& process = ProcessOf(event.process);
  const auto time_ns = static_cast<std::int64_t>(event.time_ns);
  if (event.type == kEventStart) {
    process.host_pid = static_cast<std::uint32_t>(event.amount);
    process.name = NameIn(event);
    on_new_process_(process.pid());
  }
  if (event.type == kEventEnd) End(process, time_ns);
  if (event.type == kEventStart || event.type == kEventEnd) return;

  TracedOrdinal& ordinal = OrdinalOf(process, event.ordinal);
  const OccupancyModel::Where where{process.id, ordinal.device, event.stream};
  if (event.type == kEventSync) {
    model_.Sync(where, time_ns, event.amount == 0 ? std::nullopt : std::optional<std::int64_t>(event.amount));
  } else if (event.type == kEventAbandon) {
    model_.Abandon(where, time_ns);
  } else if (event.type == kEventSynonym) {
    namer_.NameAfterDriver(process, KernelOf(process, ordinal, event.kernel), event.amount);
  } else if (event.kernel == kGraphReplays || event.kernel == kOtherKernels) {
    model_.Launch(where, time_ns, event.amount,
                  event.kernel == kGraphReplays ? ordinal.graph_duration_ns : ordinal.other_duration_ns);
  } else {
    model_.Launch(where, time_ns, event.amount, KernelOf(process, ordinal, event.kernel).duration_ns);
  }
}

void ActivityLog::LookUpNews() {
  for (const std::uint64_t id : std::exchange(with_news_, {})) {
    if (const auto found = processes_.find(id); found != processes_.end())
      namer_.LookUp(found->second, [this](TracedProcess& process) { Place(process); });
  }
}

void ActivityLog::Drain() {
  program_.Drain(
      [this](std::uint64_t kernel, std::string_view mangled) { namer_.NoteDriverName(kernel, mangled); },
      [this](const ProbeEvent& event) { OnEvent(event); });
  LookUpNews();
}

void ActivityLog::ReadCounts() {
  program_.ForEachUsage([&](const ProbeKey& key, const ProbeUsage& usage) {
    OrdinalOf(ProcessOf(key.process), key.ordinal).usage.now = usage;
  });
  program_.ForEachTally([&](const ProbeKey& key, const ProbeTally& tally) {
    TracedProcess& process = ProcessOf(key.process);
    TracedKernel& kernel = KernelOf(process, OrdinalOf(process, key.ordinal), key.object);
    kernel.launches.now = tally.launches;
    if (kernel.name == nullptr) with_news_.insert(process.id);
  });
  LookUpNews();
}

// The queue may have lost a process's start or end, but the kernel's table has not.
void ActivityLog::Reconcile(bool wants_counts) {
  std::set<std::uint64_t> missing;
  for (const auto& [id, process] : processes_) missing.insert(id);
  for (const ProbeProcess& live : program_.Processes()) {
    TracedProcess& process = ProcessOf(live.id);
    process.host_pid = live.host_pid;
    process.name.assign(live.name, ::strnlen(live.name, sizeof live.name));
    missing.erase(live.id);
  }
  Drain();
  for (const std::uint64_t id : missing) End(processes_.at(id), NowNs());

  const auto is_to_clear = [&](std::uint64_t id) {
    const auto found = processes_.find(id);
    return found != processes_.end() && found->second.exited_at && !found->second.is_cleared &&
           !found->second.is_being_read;
  };
  const bool has_exits =
      std::ranges::any_of(processes_, [&](const auto& item) { return is_to_clear(item.first); });
  if (wants_counts || has_exits) ReadCounts();
  if (has_exits) program_.EraseProcesses(is_to_clear);
  const MonotonicTime now = Now();
  for (auto& [id, process] : processes_) {
    namer_.Settle(process, now);
    if (!is_to_clear(id)) continue;
    process.is_cleared = true;
    process.mappings = std::make_shared<std::vector<Mapping>>();
  }
}

// The last counts of a process stay for a while, so that each scraper gets them.
void ActivityLog::ForgetExited(MonotonicTime now) {
  std::vector<const TracedProcess*> newest_first;
  for (const auto& [id, process] : processes_) newest_first.push_back(&process);
  std::ranges::sort(newest_first, std::greater(), [](const TracedProcess* process) {
    return process->exited_at.value_or(MonotonicTime::max());
  });
  std::set<std::pair<std::uint32_t, std::string_view>> labels;
  std::size_t kept = 0;
  std::size_t kernels = 0;
  std::size_t names = 0;
  std::vector<std::uint64_t> forgotten;
  for (const TracedProcess* const process : newest_first) {
    const bool is_superseded =
        !process->ordinals.empty() && !labels.emplace(process->pid(), process->name).second;
    names += process->kernel_names.size();
    if (!process->is_cleared || process->is_being_read) continue;
    kernels += process->CountKernels();
    kept += process->ordinals.empty() ? 0 : 1;
    // Half of the names are kept free for the living.
    if (is_superseded || process->ordinals.empty() ||
        now - *process->exited_at >= Duration(settings_.expiry_ns) || kept > kLimitExitedProcesses ||
        kernels > kLimitExitedKernels || (kept > 1 && names > Namer::kLimitNamedKernels / 2))
      forgotten.push_back(process->id);
  }
  for (const std::uint64_t id : forgotten) {
    model_.Forget(id);
    namer_.Forget(processes_.at(id));
    processes_.erase(id);
  }
}

void ActivityLog::Tidy() {
  Reconcile(false);
  Drain();
  model_.DropSilentStreams(NowNs());
  ForgetExited(Now());
}

std::set<std::uint32_t> ActivityLog::LivePids() const {
  std::set<std::uint32_t> pids;
  for (const auto& [id, process] : processes_) {
    if (!process.exited_at) pids.insert(process.pid());
  }
  return pids;
}

void ActivityLog::Collect(const std::vector<CudaGpu>& gpus, bool has_syncs, CudaActivity& activity) {
  gpus_ = gpus;
  for (const CudaGpu& gpu : gpus_) {
    auto entry = std::ranges::find(numbered_, gpu.pci_address, &CudaGpu::pci_address);
    if (entry == numbered_.end()) entry = numbered_.insert(entry, gpu);
    model_.SetCores(static_cast<int>(entry - numbered_.begin()), gpu.cores);
  }
  for (auto& [id, process] : processes_) Place(process);
  Reconcile(true);
  ForgetExited(Now());
  Drain();
  activity.collected_at_ns = model_.Collect(NowNs());
  for (auto& [id, process] : processes_)
    process.Describe(numbered_, has_syncs ? &model_ : nullptr, activity.uses);
  const auto is_seen = [&](std::uint32_t host_pid) {
    return std::ranges::any_of(processes_,
                               [&](const auto& item) { return item.second.host_pid == host_pid; });
  };
  for (const CudaGpu& gpu : gpus_) {
    const auto number =
        std::ranges::find(numbered_, gpu.pci_address, &CudaGpu::pci_address) - numbered_.begin();
    activity.gpus.push_back({gpu.pci_address, gpu.cores,
                             has_syncs ? Count(model_.ActiveNs(static_cast<int>(number))) : Count(),
                             !std::ranges::all_of(gpu.host_pids, is_seen)});
  }
}

}  // namespace rigwatch::sources::cuda
