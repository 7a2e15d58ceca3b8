#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/unique_fd.h"
#include "sources/cuda/kernel/abi.h"

struct bpf_object;
struct ring_buffer;

namespace rigwatch::sources::cuda {

// What it takes to attach the program to a file. The descriptors last as long as the Program.
struct ProbeHandles {
  int on_entry = -1;
  int on_return = -1;
  bool has_multi_links = false;  // Linux 6.6 attaches to all of a file's functions in one step
};

// The BPF program in the kernel, with its tables.
class Program {
 public:
  using NameListener = std::function<void(std::uint64_t kernel, std::string_view mangled)>;

  static Result<std::unique_ptr<Program>> Load(std::uint64_t pid_namespace_inode, bool uses_perf_events);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  ProbeHandles handles() const { return handles_; }

  // A new descriptor that is readable when a probe has asked for the queue to be drained.
  UniqueFd WakeUps() const;
  void Drain(const NameListener& on_name, const std::function<void(const ProbeEvent&)>& on_event);

  std::array<std::uint64_t, kProbeCounters> Counters() const;
  std::vector<ProbeProcess> Processes() const;
  std::optional<ProbeOrigin> OriginOf(const ProbeKey& key) const;
  void ForEachTally(const std::function<void(const ProbeKey&, const ProbeTally&)>& visit) const;
  void ForEachUsage(const std::function<void(const ProbeKey&, const ProbeUsage&)>& visit) const;
  // From every table.
  void EraseProcesses(const std::function<bool(std::uint64_t process)>& is_chosen);
  // Empties the tables and the queue, and zeroes the counters. No probe may be in place.
  void Clear();

 private:
  Program() = default;
  Result<> Open(bool with_multi_links);
  Result<> Start(std::uint64_t pid_namespace_inode);
  int Table(const char* name) const;

  bpf_object* object_ = nullptr;
  ring_buffer* ring_ = nullptr;
  ProbeSharedMemory* shared_ = nullptr;
  const NameListener* on_name_ = nullptr;
  std::size_t names_in_drain_ = 0;
  std::uint64_t erased_shortcut_hits_ = 0;
  ProbeHandles handles_;
  UniqueFd wake_ups_;
  std::vector<UniqueFd> links_;
};

}  // namespace rigwatch::sources::cuda
