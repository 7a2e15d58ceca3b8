#include "sources/host/mount_space.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

// clone(2) under the name that sanitizers leave alone: they take a clone for a fork, and this one shares
// memory.
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);  // NOLINT

namespace rigwatch::sources {
namespace {

constexpr int kStatxFlags = AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW;

Result<> JudgeIdentity(const MountTarget& target, const struct statx& status) {
  const Mount& mount = target.mount;
  const bool can_tell_roots = (status.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) != 0;
  const bool may_be_root = !can_tell_roots || (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  // These give each subvolume or layer a device number of its own.
  const bool has_other_numbers = mount.type == "btrfs" || mount.type == "bcachefs" || mount.type == "overlay";
  if (mount.number == DeviceNumber{status.stx_dev_major, status.stx_dev_minor}) return {};
  if ((has_other_numbers || !mount.number) && may_be_root) return {};
  return Error{target.path + ": covered by another filesystem, or not mounted in the agent's view", ENODEV};
}

FilesystemSpace SpaceOf(const struct statfs& status) {
  const auto block_bytes =
      static_cast<std::uint64_t>(status.f_frsize != 0 ? status.f_frsize : status.f_bsize);
  return {.size_bytes = status.f_blocks * block_bytes,
          .free_bytes = status.f_bfree * block_bytes,
          .available_bytes = status.f_bavail * block_bytes,
          .inodes = status.f_files,
          .free_inodes = status.f_ffree};
}

struct Probe {
  const char* path = nullptr;
  struct statx identity{};
  struct statfs space{};
  int system_code = EINTR;  // stays if the child is killed
};

// It may run on a borrowed stack with its parent thread's thread-local storage, so it makes bare system
// calls.
[[gnu::no_sanitize("address", "thread", "undefined")]] int RunProbe(void* argument) {
  Probe& probe = *static_cast<Probe*>(argument);
  const bool answered =
      ::syscall(SYS_statx, AT_FDCWD, probe.path, kStatxFlags, STATX_TYPE, &probe.identity) == 0 &&
      ::syscall(SYS_statfs, probe.path, &probe.space) == 0;
  probe.system_code = answered ? 0 : errno;
  return 0;
}

[[gnu::no_sanitize("address", "thread", "undefined")]] int RunProbeAsChild(void* argument) {
  ::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  // It must not keep the agent's port or pipes open. Before Linux 5.9 this fails, and it does.
  ::syscall(SYS_close_range, 0U, ~0U, CLOSE_RANGE_UNSHARE);
  return RunProbe(argument);
}

// A call that a FUSE server has taken up cannot be killed, and a process with such a thread cannot exit.
// So the call is made by a child that borrows our memory, while this thread waits in a way that can be.
void RunProbeInChild(Probe& probe) {
  alignas(16) std::array<char, 16 << 10> stack;
  const int child =
      __clone(RunProbeAsChild, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | CLONE_FILES, &probe);
  if (child < 0) {
    RunProbe(&probe);
    return;
  }
  ::waitpid(child, nullptr, __WALL);
}

}  // namespace

Result<> CheckMountIdentity(const MountTarget& target) {
  struct statx status{};
  if (::statx(AT_FDCWD, target.path.c_str(), kStatxFlags, STATX_TYPE, &status) != 0)
    return SystemError(target.path, errno);
  return JudgeIdentity(target, status);
}

Result<FilesystemSpace> MeasureMount(const MountTarget& target) {
  struct statfs status{};
  if (::statfs(target.path.c_str(), &status) != 0) return SystemError(target.path, errno);
  return SpaceOf(status);
}

Result<FilesystemSpace> CheckAndMeasureSlowMount(const MountTarget& target) {
  Probe probe{.path = target.path.c_str()};
  const std::string& type = target.mount.type;
  const bool can_be_killed = type == "nfs" || type == "nfs4" || type == "vfat";
  if (can_be_killed) {
    RunProbe(&probe);
  } else {
    RunProbeInChild(probe);
  }
  if (probe.system_code != 0) return SystemError(target.path, probe.system_code);
  if (auto identity = JudgeIdentity(target, probe.identity); !identity) return identity.error();
  return SpaceOf(probe.space);
}

}  // namespace rigwatch::sources
