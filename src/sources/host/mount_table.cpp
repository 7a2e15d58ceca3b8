#include "sources/host/mount_table.h"

#include <algorithm>
#include <array>
#include <climits>

namespace rigwatch::sources {
namespace {

constexpr auto kPseudoTypes = std::to_array<std::string_view>({
    "autofs",   "binfmt_misc", "bpf",        "cgroup",    "cgroup2", "configfs", "debugfs", "devpts",
    "devtmpfs", "fusectl",     "hugetlbfs",  "mqueue",    "nsfs",    "overlay",  "proc",    "procfs",
    "pstore",   "rpc_pipefs",  "securityfs", "selinuxfs", "sysfs",   "tracefs",
});
constexpr auto kLocalTypes = std::to_array<std::string_view>({
    "ext2",
    "ext3",
    "ext4",
    "xfs",
    "btrfs",
    "f2fs",
    "tmpfs",
    "ramfs",
    "rootfs",
    "squashfs",
    "erofs",
    "iso9660",
});

// The kernel writes a space, tab, newline, backslash or `#` as a backslash and three octal digits.
std::string Unescaped(std::string_view field) {
  std::string text;
  while (!field.empty()) {
    const auto byte = field.front() == '\\' && field.size() >= 4
                          ? ParseInteger<std::uint8_t>(field.substr(1, 3), 8)
                          : std::nullopt;
    text += byte ? static_cast<char>(*byte) : field.front();
    field.remove_prefix(byte ? 4 : 1);
  }
  return text;
}

bool SaysReadOnly(std::string_view options) {
  while (!options.empty()) {
    // ext4 says emergency_ro once an error has made it refuse writes.
    if (const std::string_view option = TakeUntil(options, ','); option == "ro" || option == "emergency_ro")
      return true;
  }
  return false;
}

std::optional<DeviceNumber> ParseDeviceNumber(std::string_view text) {
  const auto major = ParseInteger<std::uint32_t>(TakeUntil(text, ':'));
  const auto minor = ParseInteger<std::uint32_t>(text);
  if (!major || !minor) return std::nullopt;
  return DeviceNumber{*major, *minor};
}

std::optional<Mount> ParseMount(std::string_view line) {
  const auto field = [&] {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    return TakeUntil(line, ' ');
  };
  const std::string_view first = field();
  const std::string_view second = field();
  const std::string_view third = field();
  Mount mount{.number = ParseDeviceNumber(third)};
  if (mount.number) {
    field();  // the root within the filesystem
    mount.mountpoint = Unescaped(field());
    mount.read_only = SaysReadOnly(field());
    while (!line.empty() && field() != "-") {
    }
    mount.type = Unescaped(field());
    mount.device = Unescaped(TakeUntil(line, ' '));  // may be empty
  } else {
    mount.device = Unescaped(first);
    mount.mountpoint = Unescaped(second);
    mount.type = Unescaped(third);
  }
  const std::string_view options = field();
  mount.read_only |= SaysReadOnly(options);
  const bool is_usable =
      !options.empty() && !mount.type.empty() && mount.mountpoint.starts_with('/') &&
      mount.mountpoint.find('\0') == std::string::npos &&
      std::max({mount.mountpoint.size(), mount.device.size(), mount.type.size()}) <= PATH_MAX;
  if (!is_usable) return std::nullopt;
  return mount;
}

}  // namespace

std::vector<Mount> ParseMountTable(KernelText& text) {
  std::vector<Mount> mounts;
  while (text.NextLine()) {
    if (auto mount = ParseMount(text.line())) {
      mounts.push_back(std::move(*mount));
    } else {
      text.RejectLine("is not a mount");
    }
  }
  return mounts;
}

bool IsPseudoFilesystem(std::string_view type) {
  return std::ranges::find(kPseudoTypes, type) != kPseudoTypes.end();
}

bool AnswersFromMemory(std::string_view type) {
  return (IsPseudoFilesystem(type) && type != "autofs") ||
         std::ranges::find(kLocalTypes, type) != kLocalTypes.end();
}

}  // namespace rigwatch::sources
