#include "sources/host/identity.h"

#include <sys/utsname.h>

#include "base/files.h"
#include "base/kernel_file.h"
#include "base/text.h"

namespace rigwatch::sources {
namespace {

std::string FirstLineOf(const std::string& path) {
  const auto text = ReadAttribute(path);
  for (const std::string& line : SplitList(text ? *text : "", '\n')) {
    if (!line.starts_with('#')) return line;
  }
  return {};
}

}  // namespace

HostIdentity ReadHostIdentity(const std::string& root) {
  HostIdentity identity{.machine_id = FirstLineOf(root + "/etc/machine-id")};
  // Even the host's /proc shows a container the container's own name.
  if (root != "/") identity.host_name = FirstLineOf(root + "/etc/hostname");
  if (identity.host_name.empty()) identity.host_name = FirstLineOf(root + "/proc/sys/kernel/hostname");
  utsname names{};
  const bool is_live = IsProcfs(root + "/proc") && ::uname(&names) == 0;
  identity.architecture = is_live ? names.machine : FirstLineOf(root + "/proc/sys/kernel/arch");

  constexpr std::size_t kLimitBytes = 64 << 10;
  auto release = ReadFile(root + "/etc/os-release", kLimitBytes);
  if (!release) release = ReadFile(root + "/usr/lib/os-release", kLimitBytes);
  if (release) {
    identity.os_name = OsReleaseValue(*release, "NAME");
    identity.os_version = OsReleaseValue(*release, "VERSION_ID");
    identity.os_description = OsReleaseValue(*release, "PRETTY_NAME");
  }
  return identity;
}

std::string OsReleaseValue(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = Trim(TakeUntil(text, '\n'));
    if (TakeUntil(line, '=') != key) continue;
    const bool is_quoted =
        line.size() >= 2 && (line.front() == '"' || line.front() == '\'') && line.back() == line.front();
    if (is_quoted) line = line.substr(1, line.size() - 2);
    std::string value;
    for (std::size_t i = 0; i < line.size(); ++i) {
      if (line[i] == '\\' && i + 1 < line.size()) ++i;
      value += line[i];
    }
    return value;
  }
  return {};
}

}  // namespace rigwatch::sources
