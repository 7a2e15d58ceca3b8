#include <array>

#include "base/text.h"
#include "metrics/node/sections.h"

namespace rigwatch::metrics::node {
namespace {

constexpr std::string_view kDevice = "device";

class DiskSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const Disk& disk : snapshot.disks) {
      const LabelSet device = Intern({{kDevice, disk.name}});
      const std::int64_t since = disk.counting_since_unix_ns;
      for (const auto& [member, family] : counts_) family.Add(device, disk.counters.*member, since);
      for (const auto& [member, family] : sizes_)
        family.Add(device, Times(disk.counters.*member, kSectorBytes), since);
      for (const auto& [member, family] : times_)
        family.Add(device, Decimal(disk.counters.*member, 3), since);
      FillIdentity(disk, device);
    }
  }

 private:
  using Field = std::pair<Count DiskCounters::*, Family&>;

  void FillIdentity(const Disk& disk, LabelSet device) {
    const auto udev = [&](std::string_view name) -> std::string_view {
      if (!disk.identity) return {};
      for (const UdevProperty& property : disk.identity->udev_properties) {
        if (property.name == name) return property.value;
      }
      return {};
    };
    info_.Add({device, Intern({{"major", disk.major},
                               {"minor", disk.minor},
                               {"model", udev("ID_MODEL")},
                               {"path", udev("ID_PATH")},
                               {"revision", udev("ID_REVISION")},
                               {"serial", udev("ID_SERIAL_SHORT")},
                               {"wwn", udev("ID_WWN")}})},
              1);
    if (!udev("ID_FS_TYPE").empty()) {
      filesystem_info_.Add({device, Intern({{"type", udev("ID_FS_TYPE")},
                                            {"usage", udev("ID_FS_USAGE")},
                                            {"uuid", udev("ID_FS_UUID")},
                                            {"version", udev("ID_FS_VERSION")}})},
                           1);
    }
    if (!udev("DM_NAME").empty()) {
      mapper_info_.Add({device, Intern({{"lv_layer", udev("DM_LV_LAYER")},
                                        {"lv_name", udev("DM_LV_NAME")},
                                        {"name", udev("DM_NAME")},
                                        {"uuid", udev("DM_UUID")},
                                        {"vg_name", udev("DM_VG_NAME")}})},
                       1);
    }
    if (!udev("ID_ATA").empty()) {
      write_cache_.Add(device, ParseInteger<int>(udev("ID_ATA_WRITE_CACHE")));
      write_cache_enabled_.Add(device, ParseInteger<int>(udev("ID_ATA_WRITE_CACHE_ENABLED")));
      rotation_rate_.Add(device, ParseInteger<int>(udev("ID_ATA_ROTATION_RATE_RPM")));
    }
  }

  std::array<Field, 9> counts_ = {{
      {&DiskCounters::reads, Counter("node_disk_reads_completed_total", "Reads completed.", {kDevice})},
      {&DiskCounters::reads_merged, Counter("node_disk_reads_merged_total", "Reads merged.", {kDevice})},
      {&DiskCounters::writes, Counter("node_disk_writes_completed_total", "Writes completed.", {kDevice})},
      {&DiskCounters::writes_merged, Counter("node_disk_writes_merged_total", "Writes merged.", {kDevice})},
      {&DiskCounters::discards,
       Counter("node_disk_discards_completed_total", "Discards completed.", {kDevice})},
      {&DiskCounters::discards_merged,
       Counter("node_disk_discards_merged_total", "Discards merged.", {kDevice})},
      {&DiskCounters::discarded_sectors,
       Counter("node_disk_discarded_sectors_total", "Sectors discarded.", {kDevice})},
      {&DiskCounters::flushes, Counter("node_disk_flush_requests_total", "Flushes completed.", {kDevice})},
      {&DiskCounters::in_flight, Gauge("node_disk_io_now", "Requests in flight.", {kDevice})},
  }};
  std::array<Field, 2> sizes_ = {{
      {&DiskCounters::read_sectors, Counter("node_disk_read_bytes_total", "Bytes read.", {kDevice})},
      {&DiskCounters::written_sectors, Counter("node_disk_written_bytes_total", "Bytes written.", {kDevice})},
  }};
  std::array<Field, 6> times_ = {{
      {&DiskCounters::read_ms,
       Counter("node_disk_read_time_seconds_total", "Time taken by reads.", {kDevice})},
      {&DiskCounters::write_ms,
       Counter("node_disk_write_time_seconds_total", "Time taken by writes.", {kDevice})},
      {&DiskCounters::discard_ms,
       Counter("node_disk_discard_time_seconds_total", "Time taken by discards.", {kDevice})},
      {&DiskCounters::flush_ms,
       Counter("node_disk_flush_requests_time_seconds_total", "Time taken by flushes.", {kDevice})},
      {&DiskCounters::busy_ms,
       Counter("node_disk_io_time_seconds_total", "Time with requests in flight.", {kDevice})},
      {&DiskCounters::weighted_busy_ms,
       Counter("node_disk_io_time_weighted_seconds_total", "Time taken by all requests.", {kDevice})},
  }};
  Family& info_ = Gauge("node_disk_info", "1, with what udev knows of the disk.",
                        {kDevice, "major", "minor", "model", "path", "revision", "serial", "wwn"});
  Family& filesystem_info_ = Gauge("node_disk_filesystem_info", "1, with the filesystem on the disk.",
                                   {kDevice, "type", "usage", "uuid", "version"});
  Family& mapper_info_ = Gauge("node_disk_device_mapper_info", "1, with the names of a mapped device.",
                               {kDevice, "lv_layer", "lv_name", "name", "uuid", "vg_name"});
  Family& write_cache_ =
      Gauge("node_disk_ata_write_cache", "1 if the ATA disk has a write cache.", {kDevice});
  Family& write_cache_enabled_ =
      Gauge("node_disk_ata_write_cache_enabled", "1 if the ATA disk's write cache is on.", {kDevice});
  Family& rotation_rate_ =
      Gauge("node_disk_ata_rotation_rate_rpm", "Speed of the ATA disk; 0 for an SSD.", {kDevice});
};

class FilesystemSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const Filesystem& filesystem : snapshot.filesystems) {
      const LabelSet mount = Intern(
          {{kDevice, filesystem.device}, {kType, filesystem.type}, {kMountpoint, filesystem.mountpoint}});
      error_.Add(mount, filesystem.space ? 0 : 1);
      if (!filesystem.space) continue;
      read_only_.Add(mount, filesystem.read_only ? 1 : 0);
      for (const auto& [member, family] : fields_) family.Add(mount, *filesystem.space.*member);
    }
  }

 private:
  static constexpr std::string_view kType = "fstype";
  static constexpr std::string_view kMountpoint = "mountpoint";

  Family& MountGauge(std::string_view name, std::string_view help) {
    return Gauge(name, help, {kDevice, kType, kMountpoint});
  }

  Family& error_ =
      MountGauge("node_filesystem_device_error", "1 if the mount could not be measured, else 0.");
  Family& read_only_ = MountGauge("node_filesystem_readonly", "1 if the mount is read-only, else 0.");
  std::array<std::pair<std::uint64_t FilesystemSpace::*, Family&>, 5> fields_ = {{
      {&FilesystemSpace::size_bytes, MountGauge("node_filesystem_size_bytes", "Size.")},
      {&FilesystemSpace::free_bytes,
       MountGauge("node_filesystem_free_bytes", "Free space, with what is reserved for root.")},
      {&FilesystemSpace::available_bytes, MountGauge("node_filesystem_avail_bytes", "Free space for users.")},
      {&FilesystemSpace::inodes, MountGauge("node_filesystem_files", "Inodes.")},
      {&FilesystemSpace::free_inodes, MountGauge("node_filesystem_files_free", "Free inodes.")},
  }};
};

}  // namespace

void AddStorageSections(Vocabulary& vocabulary) {
  vocabulary.AddSection<DiskSection>(SourceId::kDisk);
  vocabulary.AddSection<FilesystemSection>(SourceId::kFilesystem);
}

}  // namespace rigwatch::metrics::node
