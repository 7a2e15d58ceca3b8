#include "sources/host/kernel_facts.h"

#include <sys/timex.h>
#include <sys/utsname.h>

#include <cerrno>

namespace rigwatch::sources {
namespace {

class UnameSource final : public Source {
 public:
  explicit UnameSource(Machine& machine) : machine_(machine) {}

  void Read(Snapshot& snapshot, Report& report) override {
    KernelIdentity& kernel = snapshot.kernel;
    if (utsname names{}; machine_.is_live() && ::uname(&names) == 0) {
      kernel.system_name = names.sysname;
      kernel.host_name = names.nodename;
      kernel.domain_name = names.domainname;
      kernel.release = names.release;
      kernel.version = names.version;
      kernel.machine = names.machine;
    } else {
      const auto read = [&](const char* file) {
        return report.Optional(ReadAttribute(machine_.Path("/proc/sys/kernel/") + file));
      };
      kernel = {read("ostype"),    read("hostname"), read("domainname"),
                read("osrelease"), read("version"),  read("arch")};
    }
    if (kernel.release || kernel.host_name) report.GaveReadings();
  }

 private:
  Machine& machine_;
};

class FilefdSource final : public Source {
 public:
  explicit FilefdSource(Machine& machine)
      : buffer_(machine.buffer()), file_(machine.Path("/proc/sys/fs/file-nr")) {}

  void Read(Snapshot& snapshot, Report& report) override {
    FileHandles& handles = snapshot.file_handles;
    ParseKernelFile(file_, Need::kRequired, buffer_, report,
                    [&](KernelText& text) { handles = ParseFileNr(text); });
    if (handles.allocated || handles.maximum) report.GaveReadings();
  }

 private:
  ByteBuffer& buffer_;
  KernelFile file_;
};

class TimexSource final : public Source {
 public:
  explicit TimexSource(Machine& machine) : is_live_(machine.is_live()) {}

  void Read(Snapshot& snapshot, Report& report) override {
    snapshot.clock.reset();
    if (!is_live_) {
      report.Note("a tree of files has no clock");
      return;
    }
    timex clock{};  // no mode bits, so nothing is set
    const int state = ::adjtimex(&clock);
    if (state < 0) {
      report.Problem(SystemError("adjtimex", errno));
      return;
    }
    // Frequencies are in parts per million with 16 bits of fraction.
    constexpr double kScaledPpm = 65'536e6;
    const std::int64_t ns_per_unit = (clock.status & STA_NANO) != 0 ? 1 : 1000;
    snapshot.clock = ClockDiscipline{
        .synchronized = state != TIME_ERROR,
        .status_bits = clock.status,
        .offset_ns = clock.offset * ns_per_unit,
        .frequency_offset_ratio = static_cast<double>(clock.freq) / kScaledPpm,
        .max_error_us = clock.maxerror,
        .estimated_error_us = clock.esterror,
        .loop_time_constant = clock.constant,
        .tick_us = clock.tick,
        .tai_offset_seconds = clock.tai,
        .pps_frequency_ratio = static_cast<double>(clock.ppsfreq) / kScaledPpm,
        .pps_stability_ratio = static_cast<double>(clock.stabil) / kScaledPpm,
        .pps_jitter_ns = clock.jitter * ns_per_unit,
        .pps_interval_log2_seconds = clock.shift,
        .pps_jitter_events = clock.jitcnt,
        .pps_calibrations = clock.calcnt,
        .pps_errors = clock.errcnt,
        .pps_stability_events = clock.stbcnt,
    };
    report.GaveReadings();
  }

 private:
  bool is_live_;
};

}  // namespace

FileHandles ParseFileNr(KernelText& text) {
  text.NextLine();
  FileHandles handles{.allocated = text.Number()};
  text.Word();  // free handles, always 0 since Linux 2.6
  handles.maximum = text.Number();
  return handles;
}

std::unique_ptr<Source> MakeUnameSource(Machine& machine) { return std::make_unique<UnameSource>(machine); }
std::unique_ptr<Source> MakeFilefdSource(Machine& machine) { return std::make_unique<FilefdSource>(machine); }
std::unique_ptr<Source> MakeTimexSource(Machine& machine) { return std::make_unique<TimexSource>(machine); }

}  // namespace rigwatch::sources
