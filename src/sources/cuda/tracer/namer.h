#pragma once

#include <deque>
#include <map>
#include <string>
#include <unordered_map>

#include "sources/cuda/tracer/errands.h"
#include "sources/cuda/tracer/program.h"
#include "sources/cuda/tracer/traced_process.h"

namespace rigwatch::sources::cuda {

using TracedProcesses = std::map<std::uint64_t, TracedProcess>;

// Gives each kernel its name, within the limits.
class Namer {
 public:
  static constexpr std::size_t kLimitNamedKernels = 2048;
  static constexpr std::size_t kLimitDriverNames = 8192;

  Namer(const TracerSettings& settings, const Program& program, Errands& errands, TracedProcesses& processes)
      : settings_(settings), program_(program), errands_(errands), processes_(processes) {}

  void NoteDriverName(std::uint64_t kernel_id, std::string_view mangled);
  // Does nothing if the driver has not named that kernel.
  void NameAfterDriver(TracedProcess& process, TracedKernel& kernel, std::uint64_t kernel_id);

  // Reads the process's view of the GPUs, and the symbols of those of its kernels that have not been looked
  // up. It then calls `done`. The process must be kept while `is_being_read` is set.
  void LookUp(TracedProcess& process, const std::function<void(TracedProcess&)>& done);
  // Names `unknown` whatever has waited long enough.
  void Settle(TracedProcess& process, MonotonicTime now);

  void Forget(const TracedProcess& process);

 private:
  void Name(TracedProcess& process, TracedKernel& kernel, const std::string& name);

  const TracerSettings& settings_;
  const Program& program_;
  Errands& errands_;
  TracedProcesses& processes_;
  std::unordered_map<std::uint64_t, std::string> driver_names_;
  std::deque<std::uint64_t> driver_name_order_;
  std::size_t named_kernels_ = 0;
  const std::string unknown_{kUnknownKernel};
  const std::string past_limit_{kKernelsPastLimit};
};

}  // namespace rigwatch::sources::cuda
