#include "model/occupancy.h"

#include <algorithm>
#include <set>

#include "model/utilization.h"

namespace rigwatch {
namespace {

OccupancyModel::Device Merged(OccupancyModel::Device device) { return std::max(device, -1); }

void ShareOutCores(const CudaGpuActivity& gpu, const std::vector<CudaUse>& uses,
                   std::vector<CudaUtilization::Share>& shares) {
  double excess = 0;
  for (const CudaUtilization::Share& share : shares) {
    if (uses[share.use].gpu_address == gpu.gpu_address)
      excess += share.cores / static_cast<double>(*gpu.cores);
  }
  for (CudaUtilization::Share& share : shares) {
    if (excess > 1 && uses[share.use].gpu_address == gpu.gpu_address) share.cores /= excess;
  }
}

}  // namespace

void OccupancyModel::Union::Open(std::int64_t time_ns) {
  if (open++ == 0) since_ns = time_ns;
}

void OccupancyModel::Union::Close(std::int64_t time_ns) {
  if (--open == 0) closed_ns += time_ns - since_ns;
}

void OccupancyModel::Occupy(Process& process, Device device) {
  process.totals[Merged(device)].active.Open(now_ns_);
  devices_[Merged(device)].active.Open(now_ns_);
}

void OccupancyModel::Vacate(Process& process, Device device) {
  process.totals[Merged(device)].active.Close(now_ns_);
  devices_[Merged(device)].active.Close(now_ns_);
}

// The part of the stream's span that lies after the last collection.
void OccupancyModel::Book(Process& process, const Stream& stream) {
  const std::uint64_t mean_threads = stream.threads / stream.launches.size();
  const std::uint64_t cores =
      std::min(mean_threads, devices_[Merged(stream.device)].cores.value_or(mean_threads));
  const Duration length(now_ns_ - std::max(stream.launches.front().time_ns, collected_at_ns_));
  process.totals[Merged(stream.device)].core_seconds += Seconds(length) * static_cast<double>(cores);
}

template <typename Chosen>
void OccupancyModel::Close(Process& process, bool has_completed, Chosen is_chosen) {
  streams_ -= std::erase_if(process.streams, [&](const Stream& stream) {
    if (!is_chosen(stream)) return false;
    Book(process, stream);
    Vacate(process, stream.device);
    for (std::size_t i = 0; has_completed && i < stream.launches.size(); ++i)
      stream.launches[i].durations->Observe(kDurationNsScale, now_ns_ - stream.launches[i].time_ns);
    return true;
  });
}

void OccupancyModel::Launch(const Where& where, std::int64_t time_ns, std::uint64_t threads,
                            Distribution& durations) {
  Advance(time_ns);
  Process& process = processes_[where.process];
  const auto is_it = [&](const Stream& stream) {
    return stream.handle == where.stream && (where.stream != 0 || stream.device == where.device);
  };
  auto stream = std::ranges::find_if(process.streams, is_it);
  if (stream == process.streams.end()) {
    if (process.streams.size() == kLimitStreamsPerProcess || streams_ == kLimitStreams) {
      ++refused_launches_;
      return;
    }
    stream = process.streams.insert(stream, {where.stream, where.device});
    stream->launches.reserve(16);
    ++streams_;
    Occupy(process, where.device);
  }
  stream->launches.push_back({now_ns_, &durations});
  stream->threads += threads;
  if (stream->launches.size() < kLimitOpenLaunches) return;
  ++now_ns_;
  Close(process, true, is_it);
}

void OccupancyModel::Sync(const Where& where, std::int64_t time_ns,
                          std::optional<std::int64_t> covered_until_ns) {
  Advance(time_ns);
  const auto found = processes_.find(where.process);
  if (found == processes_.end()) return;
  Close(found->second, true, [&](const Stream& stream) {
    if (stream.launches.back().time_ns > covered_until_ns.value_or(now_ns_)) return false;
    return where.stream != 0 ? stream.handle == where.stream
                             : where.device < 0 || stream.device == where.device;
  });
}

void OccupancyModel::Abandon(const Where& where, std::int64_t time_ns) {
  Advance(time_ns);
  if (const auto found = processes_.find(where.process); found != processes_.end())
    Close(found->second, false, [&](const Stream& stream) { return stream.handle == where.stream; });
}

void OccupancyModel::DropSilentStreams(std::int64_t time_ns) {
  Advance(time_ns);
  for (auto& [id, process] : processes_) {
    Close(process, false,
          [&](const Stream& stream) { return now_ns_ - stream.launches.back().time_ns > kLongestSilenceNs; });
  }
}

void OccupancyModel::Move(ProcessId process_id, Device from, Device to) {
  const auto found = processes_.find(process_id);
  if (found == processes_.end()) return;
  Process& process = found->second;
  for (Stream& stream : process.streams) {
    if (stream.device != from) continue;
    Vacate(process, from);
    Occupy(process, to);
    stream.device = to;
  }
  if (Merged(from) != Merged(to) && process.totals.contains(Merged(from)))
    process.totals[Merged(to)].has_moved = true;
}

void OccupancyModel::End(ProcessId process, std::int64_t time_ns) {
  Advance(time_ns);
  if (const auto found = processes_.find(process); found != processes_.end())
    Close(found->second, false, [](const Stream& /*stream*/) { return true; });
}

void OccupancyModel::Forget(ProcessId process) {
  End(process, now_ns_);
  processes_.erase(process);
}

std::int64_t OccupancyModel::Collect(std::int64_t time_ns) {
  DropSilentStreams(time_ns);
  for (auto& [id, process] : processes_) {
    for (const Stream& stream : process.streams) Book(process, stream);
  }
  return collected_at_ns_ = now_ns_;
}

std::optional<Occupancy> OccupancyModel::TotalsOf(ProcessId process, Device device) const {
  const auto found = processes_.find(process);
  if (found == processes_.end()) return std::nullopt;
  const auto totals = found->second.totals.find(Merged(device));
  if (totals == found->second.totals.end()) return std::nullopt;
  return Occupancy{totals->second.active.LengthNs(now_ns_), totals->second.core_seconds,
                   totals->second.has_moved};
}

std::uint64_t OccupancyModel::ActiveNs(Device device) const {
  const auto found = devices_.find(Merged(device));
  return found == devices_.end() ? 0 : found->second.active.LengthNs(now_ns_);
}

CudaUtilization UtilizationBetween(const CudaActivity& before, std::shared_ptr<const CudaActivity> after) {
  const auto interval_ns = static_cast<double>(after->collected_at_ns - before.collected_at_ns);
  std::map<std::pair<std::uint64_t, std::string_view>, const CudaUse*> earlier;
  for (const CudaUse& use : before.uses) {
    if (use.occupancy) earlier[{use.process, use.gpu_address}] = &use;
  }

  CudaUtilization result;
  std::set<std::string_view> partly_known;
  for (std::size_t i = 0; i < after->uses.size(); ++i) {
    const CudaUse& use = after->uses[i];
    const CudaUse* const then = earlier[{use.process, use.gpu_address}];
    if (!use.occupancy || (then != nullptr && then->has_exited)) continue;
    const Occupancy start = then != nullptr ? *then->occupancy : Occupancy();
    if (use.occupancy->has_moved && !start.has_moved) {
      partly_known.insert(use.gpu_address);
      continue;
    }
    const double cores = (use.occupancy->core_seconds - start.core_seconds) / (interval_ns / 1e9);
    const auto active_ns = static_cast<double>(use.occupancy->active_ns - start.active_ns);
    result.shares.push_back({i, std::min(1.0, active_ns / interval_ns), cores});
    // That work ran on one of the GPUs, so none of them is known to have been idle.
    if (use.gpu_address.empty() && active_ns > 0) partly_known.insert("");
  }

  for (const CudaGpuActivity& gpu : after->gpus) {
    if (gpu.cores) ShareOutCores(gpu, after->uses, result.shares);
    const auto then = std::ranges::find(before.gpus, gpu.gpu_address, &CudaGpuActivity::gpu_address);
    if (then == before.gpus.end() || !then->active_ns || !gpu.active_ns ||
        partly_known.contains(gpu.gpu_address))
      continue;
    if (gpu.active_ns == then->active_ns && (gpu.has_unseen_process || partly_known.contains(""))) continue;
    result.devices.push_back(
        {gpu.gpu_address, static_cast<double>(*gpu.active_ns - *then->active_ns) / interval_ns});
  }
  result.activity = std::move(after);
  return result;
}

std::shared_ptr<const CudaUtilization> OccupancyTracker::Look(
    const std::shared_ptr<const CudaActivity>& activity) {
  if (!activity) return nullptr;
  if (!baseline_ || baseline_->since_unix_ns != activity->since_unix_ns) {
    latest_ = nullptr;
  } else if (Duration(activity->collected_at_ns - baseline_->collected_at_ns) < kUtilizationWindow) {
    return latest_;
  } else {
    latest_ = std::make_shared<CudaUtilization>(UtilizationBetween(*baseline_, activity));
  }
  baseline_ = activity;
  return latest_;
}

}  // namespace rigwatch
