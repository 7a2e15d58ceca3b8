#include "model/cuda_devices.h"

#include <algorithm>

#include "base/text.h"

namespace rigwatch {
namespace {

// An entry is empty where there is a device, but it is not known which.
using Numbering = std::vector<std::optional<std::size_t>>;

Numbering WithoutVariable(std::span<const CudaGpu> gpus, const CudaView& view) {
  Numbering all;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (!view.device_minors ||
        (gpus[i].device_minor && std::ranges::count(*view.device_minors, *gpus[i].device_minor) > 0))
      all.emplace_back(i);
  }
  // By default CUDA puts the fastest first, by a rule that it does not publish, and the rest in PCI order.
  const bool are_alike =
      std::ranges::all_of(all, [&](const auto& i) { return gpus[*i].model == gpus[*all[0]].model; });
  return are_alike || view.orders_by_bus ? all : Numbering(all.size());
}

// The start of a UUID is enough, if it is that of only one.
std::optional<std::size_t> ByUuid(std::span<const CudaGpu> gpus, std::string_view uuid) {
  // The older name of a MIG device is MIG-GPU-<uuid>/<instance>/<compute instance>.
  if (uuid.starts_with("MIG-GPU-")) uuid = uuid.substr(4, uuid.find('/') - 4);
  std::vector<std::size_t> matches;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (std::ranges::any_of(gpus[i].uuids, [&](const std::string& own) { return own.starts_with(uuid); }))
      matches.push_back(i);
  }
  return matches.size() == 1 ? std::optional(matches[0]) : std::nullopt;
}

Numbering NumberingOf(std::span<const CudaGpu> gpus, const CudaView& view) {
  Numbering all = WithoutVariable(gpus, view);
  if (!view.visible_devices) return all;
  Numbering chosen;
  // CUDA stops at the first entry that names no device.
  for (std::string_view rest = *view.visible_devices; !rest.empty();) {
    const std::string_view entry = Trim(TakeUntil(rest, ','));
    if (const auto index = ParseInteger<std::size_t>(entry); index && *index < all.size()) {
      chosen.push_back(all[*index]);
    } else if (entry.starts_with("GPU-") || entry.starts_with("MIG-")) {
      chosen.push_back(ByUuid(gpus, entry));
    } else {
      break;
    }
  }
  return chosen;
}

}  // namespace

std::optional<std::size_t> FindCudaGpu(std::span<const CudaGpu> gpus, const CudaCaller& caller,
                                       std::optional<std::size_t> ordinal) {
  if (gpus.size() == 1) return 0;
  // NVML's word comes first: a program can change the variable after it starts, and a cgroup can hide GPUs.
  std::vector<std::size_t> held;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (std::ranges::count(gpus[i].host_pids, caller.host_pid) > 0) held.push_back(i);
  }
  if (held.size() == 1 && (!ordinal || caller.uses_one_ordinal)) return held[0];
  if (caller.view == nullptr) return std::nullopt;

  const Numbering numbering = NumberingOf(gpus, *caller.view);
  if (ordinal ? *ordinal >= numbering.size() : numbering.size() != 1) return std::nullopt;
  const std::optional<std::size_t> found = numbering[ordinal.value_or(0)];
  const bool is_contradicted =
      std::ranges::any_of(held, [&](std::size_t gpu) { return std::ranges::count(numbering, gpu) == 0; }) ||
      (!held.empty() && std::ranges::count(held, found) == 0);
  return is_contradicted ? std::nullopt : found;
}

}  // namespace rigwatch
