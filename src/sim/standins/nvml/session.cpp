// Start-up, shutdown, and what the library says of itself.
#include "sim/standins/nvml/session.h"

#include <fcntl.h>

#include <mutex>

#include "base/unique_fd.h"
#include "sim/standins/nvml/call.h"

namespace rigwatch::sim::nvml {
namespace {

// None of these has a destructor, since threads may still be in a call when the process exits.
std::mutex mutex;
unsigned references = 0;
int control_fd = -1;

Return Initialize(const char* function) {
  const Call call(function);
  if (const Return code = call.ApplyLibraryFaults(); code != kSuccess) return code;
  if (!LibraryFolder().Has("driver_version")) return kDriverNotLoaded;
  UniqueFd control(::open(NodeFolder().PathOf("dev/nvidiactl").c_str(), O_RDONLY | O_CLOEXEC));
  const std::scoped_lock lock(mutex);
  if (references++ == 0) control_fd = control.Release();
  return kSuccess;
}

}  // namespace

bool IsInitialized() {
  const std::scoped_lock lock(mutex);
  return references > 0;
}

Return nvmlInit_v2() { return Initialize(__func__); }

Return nvmlInitWithFlags(unsigned /*flags*/) { return Initialize(__func__); }

Return nvmlShutdown() {
  return OnLibrary(__func__, [] {
    UniqueFd control;  // Closed after the lock is let go.
    const std::scoped_lock lock(mutex);
    if (references == 0) return kUninitialized;
    if (--references == 0) control.Reset(std::exchange(control_fd, -1));
    return kSuccess;
  });
}

const char* nvmlErrorString(Return code) {
  const Call call(__func__);
  switch (code) {
    case kSuccess:
      return "Success";
    case kUninitialized:
      return "Uninitialized";
    case kInvalidArgument:
      return "Invalid argument";
    case kNotSupported:
      return "Not supported";
    case kNoPermission:
      return "No permission";
    case kNotFound:
      return "Not found";
    case kInsufficientSize:
      return "Insufficient size";
    case kInsufficientPower:
      return "Insufficient power";
    case kDriverNotLoaded:
      return "Driver not loaded";
    case kTimeout:
      return "Timeout";
    case kIrqIssue:
      return "Interrupt issue";
    case kFunctionNotFound:
      return "Function not found";
    case kCorruptedInforom:
      return "Corrupted infoROM";
    case kGpuIsLost:
      return "GPU is lost";
    case kResetRequired:
      return "Reset required";
    case kOperatingSystem:
      return "Blocked by the operating system";
    case kDriverMismatch:
      return "Driver/library version mismatch";
    case kNoData:
      return "No data";
    case kArgumentVersionMismatch:
      return "Argument version mismatch";
    case kGpuNotFound:
      return "GPU not found";
    default:
      return "Unknown error";
  }
}

Return nvmlSystemGetDriverVersion(char* text, unsigned capacity) {
  return OnLibrary(__func__, [&] { return LibraryFolder().Read("driver_version", text, capacity); });
}

Return nvmlSystemGetNVMLVersion(char* text, unsigned capacity) {
  return OnLibrary(__func__, [&] { return LibraryFolder().Read("nvml_version", text, capacity); });
}

Return nvmlSystemGetCudaDriverVersion(int* version) {
  return OnLibrary(__func__, [&] { return LibraryFolder().Read("cuda_driver_version", version); });
}

Return nvmlSystemGetCudaDriverVersion_v2(int* version) {
  return OnLibrary(__func__, [&] { return LibraryFolder().Read("cuda_driver_version", version); });
}

}  // namespace rigwatch::sim::nvml
