#include "model/pods.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace rigwatch {
namespace {

using Uses = std::vector<const GpuUse*>;

template <typename Projection>
bool AllAgree(const Uses& uses, Projection of_process) {
  return std::ranges::all_of(uses, [&](const GpuUse* use) {
    return of_process(*use->process) == of_process(*uses.front()->process);
  });
}

const Pod* FindByName(const PodDirectory& directory, const DeviceGrant& grant) {
  if (!directory.pods) return nullptr;
  const auto found = std::ranges::find_if(*directory.pods, [&](const Pod& pod) {
    return pod.name == grant.pod_name && pod.namespace_name == grant.namespace_name;
  });
  return found == directory.pods->end() ? nullptr : &*found;
}

// One GPU or partition, with the processes on it and the containers that it was given to.
class Device {
 public:
  Device(const Gpus& gpus, std::size_t index, Count partition, std::span<const GpuUse> processes,
         const PodDirectory& directory)
      : gpu_(gpus.devices[index]),
        partition_(partition ? &gpu_.report.partitions[*partition] : nullptr),
        directory_(directory) {
    for (const GpuUse& use : processes) {
      if (use.gpu != index || use.client.partition != partition) continue;
      uses_.push_back(&use);
      if (!use.process->owner.pod_uid.empty()) pod_uses_.push_back(&use);
    }
    if (!directory.grants) return;
    for (const DeviceGrant& grant : *directory.grants) {
      if (!IsDevice(grant.device_id, gpu_, partition_)) continue;
      is_shared_ |=
          grant_ != nullptr && std::tie(grant.pod_name, grant.namespace_name, grant.container_name) !=
                                   std::tie(grant_->pod_name, grant_->namespace_name, grant_->container_name);
      grant_ = &grant;
    }
  }

  void AddTo(Holdings& holdings, MonotonicTime now) const {
    if (is_shared_) return;
    GpuHolder holder{gpu_.pci_address, partition_ != nullptr ? partition_->id : ""};
    if (grant_ != nullptr) {
      if (IsUsedByAnotherPod()) return;
      holder.owner = {.container_name = grant_->container_name,
                      .pod_name = grant_->pod_name,
                      .pod_namespace = grant_->namespace_name};
      if (const Pod* const pod = FindByName(directory_, *grant_)) {
        holder.owner.pod_labels = pod->labels;
      } else if (!directory_.expects_pods && IsGrantOfItsProcesses(now)) {
        holdings.named_pods.push_back(PodOfItsProcesses());
      }
    } else if (!uses_.empty() && AllAgree(uses_, [](const Process& process) { return process.owner; })) {
      holder.owner = uses_.front()->process->owner;
      if (AllAgree(uses_, [](const Process& process) { return process.user; }))
        holder.user = uses_.front()->process->user;
    }
    if (!holder.owner.pod_name.empty() || !holder.owner.job_id.empty())
      holdings.holders.push_back(std::move(holder));
  }

 private:
  // A privileged pod can use a GPU that it was not given.
  bool IsUsedByAnotherPod() const {
    if (pod_uses_.empty()) return false;
    const Owner& owner = pod_uses_.front()->process->owner;
    return !AllAgree(pod_uses_, [](const Process& process) { return process.owner.pod_uid; }) ||
           (!owner.pod_name.empty() &&
            (owner.pod_name != grant_->pod_name || owner.pod_namespace != grant_->namespace_name));
  }

  // A list from before a process started may name the pod that had the GPU before it.
  bool IsGrantOfItsProcesses(MonotonicTime now) const {
    const double list_age_seconds = Seconds(now - directory_.grants_asked_at);
    return !pod_uses_.empty() && std::ranges::any_of(pod_uses_, [&](const GpuUse* use) {
      return use->uptime_seconds.value_or(list_age_seconds) >= list_age_seconds;
    });
  }

  Pod PodOfItsProcesses() const {
    const Owner& owner = pod_uses_.front()->process->owner;
    Pod pod{.uid = owner.pod_uid, .name = grant_->pod_name, .namespace_name = grant_->namespace_name};
    if (AllAgree(pod_uses_, [](const Process& process) { return process.owner.container_id; }))
      pod.containers.push_back({owner.container_id, grant_->container_name});
    return pod;
  }

  const Gpu& gpu_;
  const GpuPartition* partition_;
  const PodDirectory& directory_;
  Uses uses_;
  Uses pod_uses_;
  const DeviceGrant* grant_ = nullptr;
  bool is_shared_ = false;
};

}  // namespace

bool NameOwner(std::span<const Pod> pods, Owner& owner) {
  const auto container_in = [&](const Pod& pod) {
    return owner.container_id.empty()
               ? pod.containers.end()
               : std::ranges::find(pod.containers, owner.container_id, &PodContainer::id);
  };
  auto pod =
      std::ranges::find_if(pods, [&](const Pod& one) { return container_in(one) != one.containers.end(); });
  if (pod == pods.end() && !owner.pod_uid.empty()) {
    pod = std::ranges::find_if(
        pods, [&](const Pod& one) { return one.uid == owner.pod_uid || one.static_uid == owner.pod_uid; });
  }
  if (pod == pods.end()) return false;
  if (owner.pod_uid.empty()) owner.pod_uid = pod->uid;
  owner.pod_name = pod->name;
  owner.pod_namespace = pod->namespace_name;
  owner.pod_labels = pod->labels;
  if (const auto container = container_in(*pod); container != pod->containers.end())
    owner.container_name = container->name;
  return true;
}

bool IsDevice(std::string_view device_id, const Gpu& gpu, const GpuPartition* partition) {
  // Time-slicing gives out replicas: "<id>::3", or on GKE "<id>/vgpu3".
  device_id = device_id.substr(0, std::min(device_id.find("::"), device_id.find("/vgpu")));
  const bool is_nvidia = gpu.vendor == GpuVendor::kNvidia;
  const std::string file_name = Format("nvidia{}", gpu.report.device_minor.value_or(gpu.index));
  if (partition != nullptr) {
    // Drivers before R470 named a MIG device by its parent and its instances.
    return device_id == partition->id ||
           (is_nvidia && (device_id == Format("{}/gi{}", file_name, partition->number) ||
                          device_id.starts_with(Format("MIG-{}/{}/", gpu.report.id, partition->number))));
  }
  return device_id == gpu.report.id || EqualsIgnoringCase(device_id, gpu.pci_address) ||
         (is_nvidia && device_id == file_name);
}

Holdings FindHoldings(const Gpus& gpus, std::span<const GpuUse> processes, const PodDirectory& directory,
                      MonotonicTime now) {
  Holdings holdings;
  for (std::size_t gpu = 0; gpu < gpus.devices.size(); ++gpu) {
    Device(gpus, gpu, std::nullopt, processes, directory).AddTo(holdings, now);
    for (std::size_t partition = 0; partition < gpus.devices[gpu].report.partitions.size(); ++partition)
      Device(gpus, gpu, partition, processes, directory).AddTo(holdings, now);
  }
  return holdings;
}

}  // namespace rigwatch
