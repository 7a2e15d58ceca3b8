#include "sources/cuda/requirements.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <vector>

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::sources::cuda {
namespace {

using Version = std::array<unsigned, 3>;

Version VersionOf(std::string_view release) {
  Version version{};
  release = release.substr(0, release.find_first_not_of("0123456789."));
  for (unsigned& part : version) part = ParseInteger<unsigned>(TakeUntil(release, '.')).value_or(0);
  return version;
}

std::vector<std::string_view> MissingCapabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  ::syscall(SYS_capget, &header, sets.data());
  const auto has = [&](unsigned number) { return (sets[number / 32].effective >> (number % 32) & 1) != 0; };
  std::vector<std::string_view> missing;
  if (!has(CAP_SYS_ADMIN) && !has(CAP_BPF)) missing.emplace_back("CAP_BPF");
  if (!has(CAP_SYS_ADMIN) && !has(CAP_PERFMON)) missing.emplace_back("CAP_PERFMON");
  return missing;
}

}  // namespace

Result<> CheckRequirements() {
  utsname kernel{};
  ::uname(&kernel);
  // RHEL 9's 5.14 has all that is needed.
  if (VersionOf(kernel.release) < Version{5, 14})
    return Error{
        Format("tracing needs Linux 5.15 or later, and this is {}; upgrade the kernel", kernel.release),
        ENOSYS};
  if (!PathExists("/sys/kernel/btf/vmlinux")) {
    return Error{
        "tracing needs the kernel's BTF, and there is no /sys/kernel/btf/vmlinux; mount /sys, or use a "
        "kernel with CONFIG_DEBUG_INFO_BTF=y",
        ENOENT};
  }
  if (const auto missing = MissingCapabilities(); !missing.empty()) {
    return Error{Format("tracing needs {}; grant that with AmbientCapabilities= in systemd, --cap-add in "
                        "Docker, or setcap, or run as root",
                        Join(missing, " and ")),
                 EPERM};
  }
  return {};
}

// These kernels make the process call a new system call, which older filters refuse.
bool ReturnProbesCanKill(std::string_view release) {
  const Version version = VersionOf(release);
  return (version >= Version{6, 11} && version < Version{6, 12, 14}) ||
         (version >= Version{6, 13} && version < Version{6, 13, 3});
}

}  // namespace rigwatch::sources::cuda
