#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "model/workloads.h"

namespace rigwatch {

struct PodContainer {
  std::string id;  // without its runtime; empty until it has started
  std::string name;
};

struct Pod {
  std::string uid;
  std::string static_uid;  // what the kubelet, and so the cgroup, calls a static pod
  std::string name;
  std::string namespace_name;
  PodLabels labels;  // the chosen ones
  std::vector<PodContainer> containers;
};

// A device that the kubelet has given to a container.
struct DeviceGrant {
  std::string device_id;
  std::string pod_name;
  std::string namespace_name;
  std::string container_name;

  bool operator==(const DeviceGrant&) const = default;
};

// What Kubernetes has said. A list is null where it has said nothing.
struct PodDirectory {
  bool is_asked = false;
  bool expects_pods = false;  // the API works, so a name that it lacks is better awaited than inferred
  std::shared_ptr<const std::vector<Pod>> pods;
  std::shared_ptr<const std::vector<DeviceGrant>> grants;
  MonotonicTime grants_asked_at;
};

// Gives `owner` the names that go with its container id or pod UID. Returns false if no pod has either.
bool NameOwner(std::span<const Pod> pods, Owner& owner);

// Whether a device plugin's id means this GPU or, if it is not null, this partition.
bool IsDevice(std::string_view device_id, const Gpu& gpu, const GpuPartition* partition);

// Who has each GPU and partition to itself, and the pods that this gives a name to.
struct Holdings {
  std::vector<GpuHolder> holders;
  std::vector<Pod> named_pods;
};
Holdings FindHoldings(const Gpus& gpus, std::span<const GpuUse> processes, const PodDirectory& directory,
                      MonotonicTime now);

}  // namespace rigwatch
