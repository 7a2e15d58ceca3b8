#include "sources/workload/cgroup.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kContainerIdDigits = 64;
constexpr std::size_t kLimitIdBytes = 128;

bool IsHex(char c) { return IsDigit(c) || (c >= 'a' && c <= 'f'); }

bool IsContainerId(std::string_view text) {
  return text.size() == kContainerIdDigits && std::ranges::all_of(text, IsHex);
}

bool TakePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Walks one path from the top. The outermost container or job is the one that this machine gave out, and
// whatever lies below it was named by its tenant. Only a pod goes deeper, as a node may be a container
// itself.
class PathReader {
 public:
  explicit PathReader(std::string_view path) {
    TakeSuffix(path, " (deleted)");
    while (!path.empty()) {
      // With mixed cgroup drivers, containerd writes "<slice>:cri-containerd:<id>".
      for (std::string_view component = TakeUntil(path, '/'); !component.empty();) {
        const std::string_view part = TakeUntil(component, ':');
        Visit(part);
        previous_ = part;
      }
    }
  }

  const Owner& owner() const { return owner_; }

 private:
  void Visit(std::string_view part) {
    if (owner_.pod_uid.empty() && owner_.job_id.empty()) VisitPod(part);
    if (owner_.container_id.empty()) VisitContainer(part);
    if (owner_.job_id.empty()) VisitJob(part);
    if (owner_.virtual_machine.empty()) VisitVirtualMachine(part);
    is_in_slurm_ |= part == "slurm" || part.starts_with("slurm_") || part.ends_with("slurmstepd.scope");
    // Users may name their own cgroups as they like.
    is_delegated_ |= part.starts_with("user@");
  }

  // "pod<uid>", or "kubepods-burstable-pod<uid>.slice". A static pod's uid has no dashes.
  void VisitPod(std::string_view part) {
    if (is_delegated_ && owner_.container_id.empty()) return;
    if (TakeSuffix(part, ".slice")) part.remove_prefix(part.rfind('-') + 1);
    if (!TakePrefix(part, "pod") || (part.size() != 36 && part.size() != 32)) return;
    std::string uid(part);
    std::ranges::replace(uid, '_', '-');
    if (std::ranges::all_of(uid, [](char c) { return IsHex(c) || c == '-'; }))
      owner_ = {.pod_uid = std::move(uid)};
  }

  void VisitContainer(std::string_view part) {
    constexpr auto kRuntimes = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"cri-containerd", "containerd"},
        {"nerdctl", "containerd"},
        {"crio", "crio"},
        {"docker", "docker"},
        {"libpod", "podman"},
        {"libpod-payload", "podman"},
    });
    TakeSuffix(part, ".scope");
    const std::size_t id_at = part.rfind('-') + 1;
    if (!IsContainerId(part.substr(id_at))) return;
    // The runtime's name is the prefix or the parent. A monitor, "crio-conmon-<id>", is not in the container.
    const std::string_view word = id_at == 0 ? previous_ : part.substr(0, id_at - 1);
    const auto* const runtime =
        std::ranges::find(kRuntimes, word, [](const auto& pair) { return pair.first; });
    if (runtime == kRuntimes.end() && id_at != 0) return;
    owner_.container_id = part.substr(id_at);
    if (runtime != kRuntimes.end()) owner_.container_runtime = runtime->second;
    if (runtime == kRuntimes.end() && !owner_.pod_uid.empty()) owner_.container_runtime = "kubernetes";
  }

  void VisitJob(std::string_view part) {
    constexpr std::size_t kOpaqueIdBytes = 14;
    if (!is_in_slurm_ || is_delegated_) return;
    if (TakePrefix(part, "job_")) {
      if (ParseInteger<std::uint32_t>(part)) owner_.job_id = part;
    } else if (previous_.ends_with("slurmstepd.scope") && part.size() == kOpaqueIdBytes &&
               part.starts_with('s') && std::ranges::all_of(part, IsAlphanumeric)) {
      owner_.job_id = part;
      owner_.job_id_is_opaque = true;
    }
  }

  // libvirt's "machine-qemu\x2d<number>\x2d<name>.scope".
  void VisitVirtualMachine(std::string_view part) {
    constexpr std::string_view kDash = "\\x2d";
    if (!TakePrefix(part, "machine-qemu") || !TakePrefix(part, kDash) || !TakeSuffix(part, ".scope")) return;
    std::string name(part);
    for (std::size_t at = 0; (at = name.find(kDash, at)) != std::string::npos;)
      name.replace(at, kDash.size(), "-");
    owner_.virtual_machine = name.substr(name.find('-') + 1, kLimitIdBytes);
  }

  Owner owner_;
  std::string_view previous_;
  bool is_in_slurm_ = false;
  bool is_delegated_ = false;
};

}  // namespace

Owner ParseCgroups(std::string_view text) {
  // In version 1 each hierarchy has a line, and a job and a container may each show in only some.
  Owner owner;
  while (!text.empty()) {
    std::string_view path = TakeUntil(text, '\n');
    TakeUntil(path, ':');
    TakeUntil(path, ':');
    const Owner found = PathReader(path).owner();
    const bool says_more = std::pair(!found.pod_uid.empty(), !found.container_id.empty()) >
                           std::pair(!owner.pod_uid.empty(), !owner.container_id.empty());
    if (says_more) {
      owner.pod_uid = found.pod_uid;
      owner.container_id = found.container_id;
      owner.container_runtime = found.container_runtime;
    }
    if (owner.job_id.empty()) {
      owner.job_id = found.job_id;
      owner.job_id_is_opaque = found.job_id_is_opaque;
    }
    if (owner.virtual_machine.empty()) owner.virtual_machine = found.virtual_machine;
  }
  return owner;
}

}  // namespace rigwatch::sources
