#include "sim/standins/nvml/call.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <tuple>

#include "base/text.h"
#include "base/unique_fd.h"
#include "sim/standins/nvml/clocks.h"
#include "sim/standins/nvml/session.h"

namespace rigwatch::sim::nvml {
namespace {

[[noreturn]] void Crash() {
  ::prctl(PR_SET_DUMPABLE, 0);  // A crash that was asked for is worth no core file.
  std::ignore = std::raise(SIGSEGV);
  std::abort();
}

Return ApplyFault(const Folder& faults, const char* name) {
  std::string fault;
  while ((fault = faults.ReadOr<std::string>(name, "")) == "hang") {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (fault == "crash") Crash();
  return fault.empty() ? kSuccess : ParseInteger<Return>(fault).value_or(kUnknown);
}

Return ApplyFaults(const Folder& owner, const char* function) {
  const Folder faults = owner.Child("faults");
  if (!faults.Exists()) return kSuccess;
  const Return code = ApplyFault(faults, function);
  return code == kSuccess ? ApplyFault(faults, "all") : code;
}

}  // namespace

Call::Call(const char* function) : function_(function), start_cpu_ns_(NowNs(CLOCK_THREAD_CPUTIME_ID)) {}

Call::~Call() {
  // A line cannot hold the cost of its own writing, so the thread's next line does.
  static thread_local std::int64_t unlogged_cpu_ns = 0;
  UniqueFd log(::open(LibraryFolder().PathOf("calls").c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!log) return;
  const std::int64_t end_cpu_ns = NowNs(CLOCK_THREAD_CPUTIME_ID);
  const std::string line = std::string(function_) + ' ' + (gpu_ ? std::to_string(*gpu_) : "-") + ' ' +
                           std::to_string(end_cpu_ns - start_cpu_ns_ + unlogged_cpu_ns) + '\n';
  std::ignore = ::write(log.get(), line.data(), line.size());
  log.Reset();
  unlogged_cpu_ns = NowNs(CLOCK_THREAD_CPUTIME_ID) - end_cpu_ns;
}

Return Call::ApplyLibraryFaults() const { return ApplyFaults(LibraryFolder(), function_); }

Return Call::Enter() const { return IsInitialized() ? ApplyLibraryFaults() : kUninitialized; }

Return Call::Reach(Address address) {
  gpu_ = address.gpu;
  const Folder gpu = FolderOf({.gpu = address.gpu});
  if (const Return code = ApplyFaults(gpu, function_); code != kSuccess) return code;
  if (gpu.Has("lost") || !gpu.Exists()) return kGpuIsLost;
  return !address.mig_slot || FolderOf(address).Exists() ? kSuccess : kInvalidArgument;
}

Return Call::Enter(Device device) {
  const auto address = AddressOf(device);
  if (address) gpu_ = address->gpu;
  if (const Return code = Enter(); code != kSuccess) return code;
  return address ? Reach(*address) : kInvalidArgument;
}

}  // namespace rigwatch::sim::nvml
