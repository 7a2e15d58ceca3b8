#include "metrics/node/sections.h"

namespace rigwatch::metrics::node {
namespace {

class MemorySection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const MemoryField& field : snapshot.memory.fields)
      AddNamed(field.in_bytes ? bytes_ : pages_, field.name, {}, field.value);
  }

 private:
  Family& bytes_ = Gauge("node_memory_<field>_bytes", "A size in /proc/meminfo.");
  Family& pages_ = Gauge("node_memory_<field>", "A number of pages in /proc/meminfo.");
};

class VmstatSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    for (const NamedValue& field : snapshot.virtual_memory) AddNamed(fields_, field.name, {}, field.value);
  }

 private:
  Family& fields_ = Untyped("node_vmstat_<field>", "A field of /proc/vmstat.");
};

class UnameSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    const KernelIdentity& kernel = snapshot.kernel;
    if (!kernel.release && !kernel.host_name) return;
    info_.Add(Intern({{"domainname", kernel.domain_name.value_or("")},
                      {"machine", kernel.machine.value_or("")},
                      {"nodename", kernel.host_name.value_or("")},
                      {"release", kernel.release.value_or("")},
                      {"sysname", kernel.system_name.value_or("")},
                      {"version", kernel.version.value_or("")}}),
              1);
  }

 private:
  Family& info_ = Gauge("node_uname_info", "1, with what uname says.",
                        {"domainname", "machine", "nodename", "release", "sysname", "version"});
};

class FileHandleSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    allocated_.Add({}, snapshot.file_handles.allocated);
    maximum_.Add({}, snapshot.file_handles.maximum);
  }

 private:
  Family& allocated_ = Gauge("node_filefd_allocated", "File handles in use.");
  Family& maximum_ = Gauge("node_filefd_maximum", "The limit on file handles.");
};

class ClockSection final : public NodeSection {
 public:
  using NodeSection::NodeSection;

  void Fill(const Snapshot& snapshot) override {
    if (!snapshot.clock) return;
    const ClockDiscipline& clock = *snapshot.clock;
    time_.Add({}, Value::Decimal(snapshot.observed_unix_ns, 9));
    synchronized_.Add({}, clock.synchronized ? 1 : 0);
    status_.Add({}, clock.status_bits);
    offset_.Add({}, Value::Decimal(clock.offset_ns, 9));
    frequency_.Add({}, 1 + clock.frequency_offset_ratio);
    max_error_.Add({}, Value::Decimal(clock.max_error_us, 6));
    estimated_error_.Add({}, Value::Decimal(clock.estimated_error_us, 6));
    time_constant_.Add({}, clock.loop_time_constant);
    tick_.Add({}, Value::Decimal(clock.tick_us, 6));
    tai_offset_.Add({}, clock.tai_offset_seconds);
    pps_frequency_.Add({}, clock.pps_frequency_ratio);
    pps_stability_.Add({}, clock.pps_stability_ratio);
    pps_jitter_.Add({}, Value::Decimal(clock.pps_jitter_ns, 9));
    pps_interval_.Add({}, clock.pps_interval_log2_seconds);
    pps_jitter_events_.Add({}, clock.pps_jitter_events);
    pps_calibrations_.Add({}, clock.pps_calibrations);
    pps_errors_.Add({}, clock.pps_errors);
    pps_stability_events_.Add({}, clock.pps_stability_events);
  }

 private:
  Family& time_ = Gauge("node_time_seconds", "Unix time on this machine.");
  Family& synchronized_ = Gauge("node_timex_sync_status", "1 if the clock is synchronized, else 0.");
  Family& status_ = Gauge("node_timex_status", "The status bits of adjtimex.");
  Family& offset_ = Gauge("node_timex_offset_seconds", "Offset from the reference clock.");
  Family& frequency_ =
      Gauge("node_timex_frequency_adjustment_ratio", "Factor by which the clock's rate is corrected.");
  Family& max_error_ = Gauge("node_timex_maxerror_seconds", "Largest possible error of the clock.");
  Family& estimated_error_ = Gauge("node_timex_estimated_error_seconds", "Estimated error of the clock.");
  Family& time_constant_ = Gauge("node_timex_loop_time_constant", "Time constant of the phase-locked loop.");
  Family& tick_ = Gauge("node_timex_tick_seconds", "Length of a clock tick.");
  Family& tai_offset_ = Gauge("node_timex_tai_offset_seconds", "Offset of TAI from UTC.");
  Family& pps_frequency_ = Gauge("node_timex_pps_frequency_hertz", "Frequency offset by the PPS signal.");
  Family& pps_stability_ = Gauge("node_timex_pps_stability_hertz", "Stability of the PPS signal.");
  Family& pps_jitter_ = Gauge("node_timex_pps_jitter_seconds", "Jitter of the PPS signal.");
  Family& pps_interval_ =
      Gauge("node_timex_pps_shift_seconds", "PPS calibration interval, as a power of two.");
  Family& pps_jitter_events_ =
      Counter("node_timex_pps_jitter_total", "Times that PPS jitter passed its limit.");
  Family& pps_calibrations_ = Counter("node_timex_pps_calibration_total", "PPS calibrations.");
  Family& pps_errors_ = Counter("node_timex_pps_error_total", "PPS calibrations that failed.");
  Family& pps_stability_events_ =
      Counter("node_timex_pps_stability_exceeded_total", "Times that PPS wander passed its limit.");
};

}  // namespace

void AddKernelSections(Vocabulary& vocabulary) {
  vocabulary.AddSection<MemorySection>(SourceId::kMemory);
  vocabulary.AddSection<VmstatSection>(SourceId::kVmstat);
  vocabulary.AddSection<UnameSection>(SourceId::kUname);
  vocabulary.AddSection<FileHandleSection>(SourceId::kFilefd);
  vocabulary.AddSection<ClockSection>(SourceId::kTimex);
}

}  // namespace rigwatch::metrics::node
