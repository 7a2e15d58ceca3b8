#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/readings.h"

namespace rigwatch {

using PodLabels = std::vector<std::pair<std::string, std::string>>;

// What a process runs in. A text is empty where there is no such thing, or its name is not known.
struct Owner {
  std::string container_id;
  std::string container_runtime;
  std::string container_name;
  std::string pod_uid;
  std::string pod_name;
  std::string pod_namespace;
  PodLabels pod_labels;
  std::string job_id;  // Slurm's
  bool job_id_is_opaque = false;
  std::string virtual_machine;

  bool operator==(const Owner&) const = default;
};

// Why it is not known, or not fully, whose a process is.
enum class Doubt : std::uint8_t { kNone, kPidNamespace, kExited, kPidReused, kDenied, kStuck, kPodName };

constexpr std::string_view Name(Doubt doubt) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"none", "pid_namespace", "exited", "pid_reused", "denied", "stuck", "pod_name"});
  return kNames[static_cast<std::size_t>(doubt)];
}

enum class ProcessState : std::uint8_t { kUnknown, kRunning, kSleeping, kZombie, kStopped, kDead };

constexpr std::string_view Name(ProcessState state) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"unknown", "running", "sleeping", "zombie", "stopped", "dead"});
  return kNames[static_cast<std::size_t>(state)];
}

// The texts are constants.
struct WorkloadClass {
  std::string_view kind = "other";
  std::string_view framework = "unknown";

  bool operator==(const WorkloadClass&) const = default;
};

// The facts that seldom change. Texts may hold any bytes.
struct Process {
  std::uint32_t pid = 0;
  Count start_ticks;  // with the pid, its identity; empty if all that is known is the pid
  std::string name;
  std::string executable;
  Owner owner;
  Doubt doubt = Doubt::kNone;

  // Only for a process that holds a GPU.
  std::string command_line;  // masked and cut
  Count user_id;
  std::string user;
  WorkloadClass workload;

  bool operator==(const Process&) const = default;
};

// The ways to group processes. Each is a separate view of the same use.
enum class OwnerKind : std::uint8_t { kProcess, kContainer, kPod, kJob, kVirtualMachine };
inline constexpr std::array kOwnerKinds = {OwnerKind::kProcess, OwnerKind::kContainer, OwnerKind::kPod,
                                           OwnerKind::kJob, OwnerKind::kVirtualMachine};

constexpr std::size_t IndexOf(OwnerKind kind) { return static_cast<std::size_t>(kind); }

constexpr std::string_view Name(OwnerKind kind) {
  constexpr auto kNames = std::to_array<std::string_view>({"process", "container", "pod", "job", "vm"});
  return kNames[IndexOf(kind)];
}

// What tells the owners of one kind apart; empty if the process has none of that kind.
inline std::string OwnerKey(OwnerKind kind, const Process& process) {
  switch (kind) {
    case OwnerKind::kContainer:
      return process.owner.container_id;
    case OwnerKind::kPod:
      return process.owner.pod_uid;
    case OwnerKind::kJob:
      return process.owner.job_id;
    case OwnerKind::kVirtualMachine:
      return process.owner.virtual_machine;
    case OwnerKind::kProcess:
      break;
  }
  return std::to_string(process.pid) + '@' + std::to_string(process.start_ticks.value_or(0));
}

}  // namespace rigwatch
