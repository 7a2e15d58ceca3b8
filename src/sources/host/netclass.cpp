#include "sources/host/netclass.h"

#include <array>
#include <cerrno>
#include <utility>

#include "base/files.h"
#include "sources/host/network.h"

namespace rigwatch::sources {
namespace {

constexpr auto kTextFiles = std::to_array<std::pair<const char*, std::optional<std::string> Link::*>>({
    {"address", &Link::address},
    {"broadcast", &Link::broadcast},
    {"duplex", &Link::duplex},
    {"ifalias", &Link::alias},
    {"operstate", &Link::operational_state},
});

constexpr auto kNumberFiles = std::to_array<std::pair<const char*, Level Link::*>>({
    {"addr_assign_type", &Link::address_assign_type},
    {"carrier", &Link::carrier},
    {"carrier_changes", &Link::carrier_changes},
    {"carrier_up_count", &Link::carrier_ups},
    {"carrier_down_count", &Link::carrier_downs},
    {"dev_id", &Link::device_id},
    {"dormant", &Link::dormant},
    {"flags", &Link::flags},
    {"ifindex", &Link::index},
    {"iflink", &Link::parent_index},
    {"link_mode", &Link::link_mode},
    {"mtu", &Link::mtu_bytes},
    {"name_assign_type", &Link::name_assign_type},
    {"netdev_group", &Link::group},
    {"speed", &Link::speed_megabits_per_second},
    {"tx_queue_len", &Link::transmit_queue_packets},
    {"type", &Link::hardware_type},
});

template <typename T>
std::optional<T> UnlessInapplicable(Result<T> attribute, Report& report) {
  // The kernel answers EINVAL for the carrier of an interface that is down, or the speed of a virtual one.
  if (!attribute && attribute.error().system_code == EINVAL) return std::nullopt;
  return report.Optional(std::move(attribute));
}

Link ReadLink(const std::string& directory, const std::string& name, Report& report) {
  Link link{.name = name};
  for (const auto& [file, member] : kTextFiles)
    link.*member = UnlessInapplicable(ReadAttribute(directory + file), report);
  for (const auto& [file, member] : kNumberFiles)
    link.*member = UnlessInapplicable(ReadIntegerAttribute(directory + file), report);
  // "Unknown" is -1, which old kernels print without its sign.
  Level& speed = link.speed_megabits_per_second;
  if (speed && (*speed < 0 || *speed == UINT32_MAX)) speed.reset();
  return link;
}

Links ReadLinks(const std::string& directory, const NameFilter& filter, Report& report) {
  Links result{.observed_unix_ns = UnixNanosecondsNow()};
  const auto names = ListDirectory(directory);
  if (!names) {
    report.Problem(names.error());
    return result;
  }
  std::uint64_t dropped = 0;
  for (const std::string& name : *names) {
    const std::string link_directory = Format("{}/{}/", directory, name);
    if (!filter.Allows(name) || !IsDirectory(link_directory)) continue;
    if (result.links.size() == kLimitInterfaces) {
      ++dropped;
      continue;
    }
    Report link_report;
    Link link = ReadLink(link_directory, name, link_report);
    if (!IsDirectory(link_directory)) continue;  // it vanished meanwhile, as containers' interfaces do
    report.Merge(link_report);
    report.GaveReadings();
    result.links.push_back(std::move(link));
  }
  report.OverLimit(dropped, "interfaces", kLimitInterfaces);
  return result;
}

// Many of these attributes wait for the RTNL lock. It is one lock, so one call reads all interfaces.
class NetclassSource final : public Source {
 public:
  explicit NetclassSource(Machine& machine)
      : directory_(machine.Path("/sys/class/net")), filter_(machine.options().interfaces) {}

  void Start(MonotonicTime now, OffLoop& off_loop) override {
    if (!links_.IsDue(now)) return;
    links_.Start(off_loop, [directory = directory_, filter = filter_](Report& report) {
      return ReadLinks(directory, filter, report);
    });
  }

  void Read(Snapshot& snapshot, Report& report) override {
    snapshot.links = links_.Latest(snapshot.observed_at, directory_, report);
  }

 private:
  std::string directory_;
  const NameFilter& filter_;
  SlowCall<Links> links_;
};

}  // namespace

std::unique_ptr<Source> MakeNetclassSource(Machine& machine) {
  return std::make_unique<NetclassSource>(machine);
}

}  // namespace rigwatch::sources
