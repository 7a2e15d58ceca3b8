#include <algorithm>

#include "base/format.h"
#include "metrics/otel/sections.h"

namespace rigwatch::metrics::otel {
namespace {

using enum Kind;

constexpr std::string_view kDevice = "system.device";

class DiskSection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    const LabelSet read = Intern({{kDirection, "read"}});
    const LabelSet write = Intern({{kDirection, "write"}});
    for (const Disk& disk : snapshot.disks) {
      const LabelSet device = Intern({{kDevice, disk.name}});
      const DiskCounters& counters = disk.counters;
      const std::int64_t since = disk.counting_since_unix_ns;
      io_.Add({device, read}, Times(counters.read_sectors, kSectorBytes), since);
      io_.Add({device, write}, Times(counters.written_sectors, kSectorBytes), since);
      operations_.Add({device, read}, counters.reads, since);
      operations_.Add({device, write}, counters.writes, since);
      busy_time_.Add(device, Decimal(counters.busy_ms, 3), since);
      if (disk.identity && disk.identity->layer != DiskLayer::kUnknown) {
        layer_.Add({device, Intern({{kLayer, Name(disk.identity->layer)}})}, 1);
      }
    }
  }

 private:
  static constexpr std::string_view kDirection = "disk.io.direction";
  static constexpr std::string_view kLayer = "rigwatch.disk.layer";

  Family& io_ =
      Declare(kCounter, "system.disk.io", "By", "Bytes that a disk transferred.", {kDevice, kDirection});
  Family& operations_ = Declare(kCounter, "system.disk.operations", "{operation}",
                                "Operations that a disk completed.", {kDevice, kDirection});
  Family& busy_time_ =
      Declare(kCounter, "system.disk.io_time", "s", "Time that a disk had work in flight.", {kDevice});
  Family& layer_ =
      Declare(kGauge, "rigwatch.disk.info", "",
              "1 for each disk. A sum counts I/O once if it keeps to the layer whole.", {kDevice, kLayer});
};

class FilesystemSection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    const LabelSet used = Intern({{kState, "used"}});
    const LabelSet free = Intern({{kState, "free"}});
    const LabelSet reserved = Intern({{kState, "reserved"}});
    for (const Filesystem& filesystem : snapshot.filesystems) {
      const LabelSet mount = Intern(
          {{kDevice, filesystem.device}, {kMountpoint, filesystem.mountpoint}, {kType, filesystem.type}});
      if (filesystem.stuck) stuck_.Add(mount, 1);
      // A filesystem that keeps no account of its space, such as ramfs, gives a size of 0.
      if (!filesystem.space || filesystem.space->size_bytes == 0) continue;
      const FilesystemSpace& space = *filesystem.space;
      if (space.free_bytes > space.size_bytes) continue;
      const std::uint64_t used_bytes = space.size_bytes - space.free_bytes;
      const std::uint64_t available_bytes = std::min(space.available_bytes, space.free_bytes);
      usage_.Add({mount, used}, used_bytes);
      usage_.Add({mount, free}, available_bytes);
      usage_.Add({mount, reserved}, space.free_bytes - available_bytes);
      if (const std::uint64_t usable_bytes = used_bytes + available_bytes; usable_bytes > 0) {
        utilization_.Add(mount, static_cast<double>(used_bytes) / static_cast<double>(usable_bytes));
      }
    }
  }

 private:
  static constexpr std::string_view kMountpoint = "system.filesystem.mountpoint";
  static constexpr std::string_view kType = "system.filesystem.type";
  static constexpr std::string_view kState = "system.filesystem.state";

  Family& usage_ = Declare(kUpDownCounter, "system.filesystem.usage", "By", "Filesystem space by state.",
                           {kDevice, kMountpoint, kType, kState});
  Family& utilization_ =
      Declare(kGauge, "system.filesystem.utilization", "1",
              "Share used of the space that is not reserved, as df has it.", {kDevice, kMountpoint, kType});
  Family& stuck_ =
      Declare(kGauge, "rigwatch.filesystem.stuck", "",
              "1 for each mount that has not answered by the deadline.", {kDevice, kMountpoint, kType});
};

class NetworkSection final : public Section {
 public:
  NetworkSection(wire::SeriesTable& table, bool show_loopback)
      : Section(table), show_loopback_(show_loopback) {}

  void Fill(const Snapshot& snapshot) override {
    const LabelSet receive = Intern({{kDirection, "receive"}});
    const LabelSet transmit = Intern({{kDirection, "transmit"}});
    for (const Interface& interface : snapshot.interfaces) {
      if (IsLoopback(interface) && !show_loopback_) continue;
      const LabelSet device = Intern({{kInterface, interface.name}});
      const auto add = [&](Family& family, const Count& received, const Count& transmitted) {
        family.Add({device, receive}, received, interface.counting_since_unix_ns);
        family.Add({device, transmit}, transmitted, interface.counting_since_unix_ns);
      };
      const InterfaceCounters& counters = interface.counters;
      add(io_, counters.received_bytes, counters.transmitted_bytes);
      add(errors_, counters.receive_errors, counters.transmit_errors);
      add(drops_, counters.receive_drops, counters.transmit_drops);
    }
  }

 private:
  static constexpr std::string_view kInterface = "network.interface.name";
  static constexpr std::string_view kDirection = "network.io.direction";

  bool show_loopback_;
  Family& io_ = Declare(kCounter, "system.network.io", "By", "Bytes that an interface transferred.",
                        {kInterface, kDirection});
  Family& errors_ = Declare(kCounter, "system.network.errors", "{error}", "Errors on an interface.",
                            {kInterface, kDirection});
  Family& drops_ = Declare(kCounter, "system.network.packet.dropped", "{packet}",
                           "Packets that an interface dropped.", {kInterface, kDirection});
};

class SensorSection final : public Section {
 public:
  using Section::Section;

  void Fill(const Snapshot& snapshot) override {
    for (const auto& chip : snapshot.sensors.chips) {
      for (const Sensor& sensor : chip->sensors) FillSensor(*chip, sensor);
    }
    for (const ThermalZone& zone : snapshot.sensors.zones) {
      const std::string id = Format("thermal_zone{}", zone.number);
      temperature_.Add(Identify(id, zone.type.empty() ? id : zone.type, "temperature", id),
                       Value::Decimal(zone.millicelsius, 3));
    }
  }

 private:
  LabelSet Identify(std::string_view id, std::string_view name, std::string_view type,
                    std::string_view location) {
    return Intern({{kHwId, id}, {kHwName, name}, {kHwType, type}, {kHwLocation, location}});
  }

  void FillSensor(const SensorChip& chip, const Sensor& sensor) {
    const Level input = sensor.Find("input");
    if (!input || !sensor.IsSound()) return;
    const auto identify = [&](std::string_view type) {
      const std::string channel = Format("{}{}", sensor.type, sensor.number);
      const bool is_labelled = sensor.label && !sensor.label->empty();
      return Identify(chip.id + "_" + channel, chip.name.value_or(chip.id), type,
                      is_labelled ? *sensor.label : channel);
    };
    if (sensor.type == "temp") temperature_.Add(identify("temperature"), Decimal(input, 3));
    if (sensor.type == "fan") fan_speed_.Add(identify("fan"), input);
    if (sensor.type == "in") voltage_.Add(identify("voltage"), Decimal(input, 3));
  }

  Family& temperature_ = Declare(kGauge, kHwTemperature, "Cel", "Temperature at a sensor.",
                                 {kHwId, kHwName, kHwType, kHwLocation});
  Family& fan_speed_ =
      Declare(kGauge, kHwFanSpeed, "rpm", "Speed of a fan.", {kHwId, kHwName, kHwType, kHwLocation});
  Family& voltage_ =
      Declare(kGauge, "hw.voltage", "V", "Voltage at a sensor.", {kHwId, kHwName, kHwType, kHwLocation});
};

}  // namespace

void AddDeviceSections(Vocabulary& vocabulary, const VocabularyOptions& options) {
  vocabulary.AddSection<DiskSection>(SourceId::kDisk);
  vocabulary.AddSection<FilesystemSection>(SourceId::kFilesystem);
  vocabulary.AddSection<NetworkSection>(SourceId::kNetwork, options.show_loopback);
  vocabulary.AddSection<SensorSection>(SourceId::kSensors);
}

}  // namespace rigwatch::metrics::otel
