#include <gmock/gmock.h>

#include <map>

#include "sources/host/cpu_hardware.h"
#include "sources/host/disk.h"
#include "sources/host/hwmon.h"
#include "sources/host/kernel_facts.h"
#include "sources/host/kernel_tables.h"
#include "sources/host/load.h"
#include "sources/host/memory.h"
#include "sources/host/mount_table.h"
#include "sources/host/network.h"
#include "sources/host/proc_stat.h"
#include "sources/host/process_stat.h"
#include "support/property.h"

namespace rigwatch::sources {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Optional;

// Every parser's result is flattened to this, so that one set of tests serves them all.
using Readings = std::map<std::string, std::string>;

template <typename Number>
void Put(Readings& readings, const std::string& key, const std::optional<Number>& reading) {
  if (reading) readings[key] = Format("{}", *reading);
}

// A made-up file, and what it says.
struct Printed {
  std::string text;
  Readings readings;

  void Number(const std::string& key, unsigned most_bits = 64) {
    text += " " + (readings[key] = std::to_string(test::AnyNumber(most_bits)));
  }
  void Numbers(const std::string& prefix, std::uint64_t count) {
    for (std::uint64_t i = 0; i < count; ++i) Number(Format("{}.{}", prefix, i));
    text += '\n';
  }
};

template <typename Record, std::size_t kCount>
void PutColumns(Readings& readings, std::string_view name, const Record& record,
                const std::array<Count Record::*, kCount>& columns) {
  for (std::size_t i = 0; i < kCount; ++i) Put(readings, Format("{}.{}", name, i), record.*columns[i]);
}

struct FileFormat {
  const char* name;
  void (*read)(KernelText&, Readings&);
  void (*print)(Printed&);
};

void PrintTo(const FileFormat& format, std::ostream* out) { *out << format.name; }

template <void (*kParse)(KernelText&, const FieldVisitor&)>
void ReadFields(KernelText& text, Readings& readings) {
  kParse(text,
         [&](std::string_view name, std::int64_t value) { Put(readings, std::string(name), Level(value)); });
}

constexpr FileFormat kStat = {"stat",
                              [](KernelText& text, Readings& readings) {
                                ProcStat stat;
                                ParseProcStat(text, stat);
                                for (const CpuCore& core : stat.cores)
                                  PutColumns(readings, Format("cpu{}", core.number), core.times, kCpuModes);
                                if (stat.lists_all_cores) Put(readings, "cores", Count(stat.cores.size()));
                                Put(readings, "intr", stat.activity.interrupts);
                                Put(readings, "ctxt", stat.activity.context_switches);
                                Put(readings, "btime", stat.activity.boot_unix_seconds);
                                Put(readings, "processes", stat.activity.forks);
                                Put(readings, "procs_running", stat.activity.runnable_tasks);
                                Put(readings, "procs_blocked", stat.activity.blocked_tasks);
                              },
                              [](Printed& file) {
                                file.text = "cpu  1 2 3 4\n";
                                const std::uint64_t cores = test::AnyBetween(1, 3);
                                for (std::uint64_t i = 0; i < cores; ++i) {
                                  file.text += Format("cpu{}", i * 7);
                                  const std::uint64_t columns = test::AnyBetween(4, 10);
                                  file.Numbers(Format("cpu{}", i * 7), columns);
                                  // A kernel with guest and no guest_nice books every guest as user.
                                  if (columns == 9) file.readings[Format("cpu{}.9", i * 7)] = "0";
                                }
                                file.readings["cores"] = std::to_string(cores);
                                for (const char* const name : {"intr", "ctxt", "btime", "processes",
                                                               "procs_running", "procs_blocked"}) {
                                  file.text += name;
                                  file.Number(name);
                                  file.text += '\n';
                                }
                              }};

constexpr FileFormat kMeminfo = {"meminfo",
                                 [](KernelText& text, Readings& readings) {
                                   Memory memory;
                                   ParseMeminfo(text, memory);
                                   for (const MemoryField& field : memory.fields)
                                     readings[field.name] =
                                         Format("{}{}", field.value, field.in_bytes ? " B" : "");
                                 },
                                 [](Printed& file) {
                                   for (const char* const name : {"MemTotal", "MemFree", "Active(anon)"}) {
                                     const std::uint64_t kibibytes = test::AnyNumber(54);
                                     file.text += Format("{}: {:8} kB\n", name, kibibytes);
                                     file.readings[name] = Format("{} B", kibibytes * 1024);
                                   }
                                   file.text += "HugePages_Total:";
                                   file.Number("HugePages_Total");
                                   file.text += '\n';
                                 }};

constexpr FileFormat kLoadavg = {"loadavg",
                                 [](KernelText& text, Readings& readings) {
                                   const Load load = ParseLoadavg(text);
                                   Put(readings, "1", load.average_1m);
                                   Put(readings, "5", load.average_5m);
                                   Put(readings, "15", load.average_15m);
                                 },
                                 [](Printed& file) {
                                   for (const char* const minutes : {"1", "5", "15"}) {
                                     const double load = static_cast<double>(test::AnyNumber(20)) / 100;
                                     file.text += Format("{:.2f} ", load);
                                     Put(file.readings, minutes, Real(load));
                                   }
                                   file.text += "2/345 6789\n";
                                 }};

constexpr FileFormat kPressure = {"pressure",
                                  [](KernelText& text, Readings& readings) {
                                    const Stall stall = ParsePressure(text);
                                    Put(readings, "some", stall.some_us);
                                    Put(readings, "full", stall.full_us);
                                  },
                                  [](Printed& file) {
                                    for (const char* const extent : {"some", "full"}) {
                                      Put(file.readings, extent, Count(test::AnyNumber()));
                                      file.text += Format("{} avg10=0.10 avg60=2.00 avg300=3.85 total={}\n",
                                                          extent, file.readings[extent]);
                                    }
                                  }};

constexpr FileFormat kDiskstats = {
    "diskstats",
    [](KernelText& text, Readings& readings) {
      using C = DiskCounters;
      while (text.NextLine()) {
        const auto heading = ParseDiskHeading(text);
        if (!heading) continue;
        C counters;
        ParseDiskCounters(text, counters);
        PutColumns(readings, Format("{}:{} {}", heading->major, heading->minor, heading->name), counters,
                   std::array{&C::reads, &C::reads_merged, &C::read_sectors, &C::read_ms, &C::writes,
                              &C::writes_merged, &C::written_sectors, &C::write_ms, &C::in_flight,
                              &C::busy_ms, &C::weighted_busy_ms, &C::discards, &C::discards_merged,
                              &C::discarded_sectors, &C::discard_ms, &C::flushes, &C::flush_ms});
      }
    },
    [](Printed& file) {
      for (const char* const name : {"sda", "cciss/c0d0"}) {
        const std::uint64_t minor = test::AnyNumber(20);
        file.text += Format("   8 {:7} {}", minor, name);
        file.Numbers(Format("8:{} {}", minor, name), test::AnyBetween(11, 17));
      }
    }};

constexpr FileFormat kNetDev = {
    "net_dev",
    [](KernelText& text, Readings& readings) {
      using C = InterfaceCounters;
      while (text.NextLine()) {
        const auto name = ParseInterfaceName(text);
        if (!name) continue;
        C counters;
        ParseInterfaceCounters(text, counters);
        PutColumns(
            readings, *name, counters,
            std::array{&C::received_bytes, &C::received_packets, &C::receive_errors, &C::receive_drops,
                       &C::receive_fifo_errors, &C::receive_frame_errors, &C::received_compressed,
                       &C::received_multicast, &C::transmitted_bytes, &C::transmitted_packets,
                       &C::transmit_errors, &C::transmit_drops, &C::transmit_fifo_errors,
                       &C::transmit_collisions, &C::transmit_carrier_errors, &C::transmitted_compressed});
      }
    },
    [](Printed& file) {
      file.text = "Inter-|   Receive |  Transmit\n face |bytes packets|bytes packets\n";
      for (const char* const name : {"lo", "a|\"\xFF.100"}) {
        file.text += Format("  {}:", name);
        file.Numbers(name, 16);
      }
    }};

constexpr FileFormat kMountinfo = {
    "mountinfo",
    [](KernelText& text, Readings& readings) {
      for (const Mount& mount : ParseMountTable(text))
        readings[mount.mountpoint] =
            Format("{}|{}|{}", mount.device, mount.type, mount.read_only ? "ro" : "rw");
    },
    [](Printed& file) {
      for (int i = 0; i < 2; ++i) {
        std::string path = Format("/{}{}", i, test::AnyBytes());
        std::erase(path, '\0');
        std::string escaped;
        for (const char c : path)
          escaped += std::string_view(" \t\n\\").find(c) == std::string_view::npos
                         ? std::string(1, c)
                         : Format("\\{:03o}", int{c});
        const char* const mode = test::OneIn(2) ? "ro" : "rw";
        file.text += Format("3{} 1 8:1 / {} {},noatime {}- ext4 {} rw,errors=remount-ro\n", i, escaped, mode,
                            test::OneIn(2) ? "shared:1 master:2 " : "", escaped);
        file.readings[path] = Format("{}|ext4|{}", path, mode);
      }
    }};

constexpr FileFormat kFileNr = {"file_nr",
                                [](KernelText& text, Readings& readings) {
                                  const FileHandles handles = ParseFileNr(text);
                                  Put(readings, "allocated", handles.allocated);
                                  Put(readings, "maximum", handles.maximum);
                                },
                                [](Printed& file) {
                                  file.Number("allocated");
                                  file.text += "\t0\t";
                                  file.Number("maximum");
                                  file.text += '\n';
                                }};

constexpr FileFormat kVmstat = {"vmstat", ReadFields<ParseVmstat>, [](Printed& file) {
                                  for (const char* const name : {"pgfault", "oom_kill"}) {
                                    file.text += name;
                                    file.Number(name, 63);
                                    file.text += '\n';
                                  }
                                }};

constexpr FileFormat kSnmp = {"snmp", ReadFields<ParseSnmp>, [](Printed& file) {
                                for (const char* const group : {"Tcp", "TcpExt"}) {
                                  file.text += Format("{0}: In Out\n{0}:", group);
                                  for (const char* const field : {"In", "Out"})
                                    file.Number(Format("{}_{}", group, field), 63);
                                  file.text += '\n';
                                }
                              }};

constexpr FileFormat kSnmp6 = {"snmp6", ReadFields<ParseSnmp6>, [](Printed& file) {
                                 for (const char* const group : {"Icmp6", "UdpLite6"}) {
                                   file.text += Format("{}InType136  \t", group);
                                   file.Number(Format("{}_InType136", group), 63);
                                   file.text += '\n';
                                 }
                               }};

constexpr FileFormat kSockstat = {"sockstat", ReadFields<ParseSockstat>, [](Printed& file) {
                                    for (const char* const group : {"TCP", "UDP"}) {
                                      file.text += Format("{}:", group);
                                      for (const char* const field : {"inuse", "mem"}) {
                                        file.text += Format(" {}", field);
                                        file.Number(Format("{}_{}", group, field), 63);
                                      }
                                      file.text += '\n';
                                    }
                                  }};

constexpr FileFormat kProcessStat = {
    "process_stat",
    [](KernelText& text, Readings& readings) {
      // This parser takes a whole file, which here is one line.
      const auto stat = text.NextLine() ? std::string(text.line()) + "\n" : "";
      if (const auto process = ParseProcessStat(stat))
        readings = {{"name", std::string(process->name)},
                    {"threads", std::to_string(process->threads)},
                    {"virtual", std::to_string(process->virtual_bytes)}};
    },
    [](Printed& file) {
      std::erase(file.readings["name"] = test::AnyBytes(), '\n');
      file.text = "42 (" + file.readings["name"] + ") S 1 42 42 0 -1 4194560 9 0 0 0 3 4 0 0 20 0";
      file.Number("threads");
      file.text += " 0 777";
      file.Number("virtual");
      file.text += " 55 1024\n";
    }};

struct Parsed {
  Readings readings;
  std::string defect;
};

Parsed Parse(const FileFormat& format, std::string_view contents) {
  // A copy with no spare room, so that AddressSanitizer sees any read past the end.
  const std::vector<char> copy(contents.begin(), contents.end());
  KernelText text({copy.data(), copy.size()});
  Parsed parsed;
  format.read(text, parsed.readings);
  parsed.defect = text.defect();
  return parsed;
}

class EveryParser : public testing::TestWithParam<FileFormat> {};

INSTANTIATE_TEST_SUITE_P(, EveryParser,
                         testing::Values(kStat, kMeminfo, kLoadavg, kPressure, kDiskstats, kNetDev,
                                         kMountinfo, kFileNr, kVmstat, kSnmp, kSnmp6, kSockstat,
                                         kProcessStat),
                         testing::PrintToStringParamName());

TEST_P(EveryParser, ReadsBackWhatWasPrinted) {
  test::ForAll([] {
    Printed file;
    GetParam().print(file);
    const Parsed parsed = Parse(GetParam(), file.text);
    EXPECT_EQ(parsed.readings, file.readings) << file.text;
    EXPECT_EQ(parsed.defect, "") << file.text;
  });
}

TEST_P(EveryParser, GivesFewerReadingsAndNoWrongOneFromACutFile) {
  test::ForAll([] {
    Printed file;
    GetParam().print(file);
    const std::string cut = file.text.substr(0, test::AnyBetween(1, file.text.size() - 1));
    const Parsed parsed = Parse(GetParam(), cut);
    EXPECT_TRUE(std::ranges::includes(file.readings, parsed.readings)) << cut;
    EXPECT_LT(parsed.readings.size(), file.readings.size()) << cut;
    // A list that is cut between two lines looks whole.
    EXPECT_TRUE(cut.ends_with('\n') || !parsed.defect.empty()) << cut;
  });
}

TEST_P(EveryParser, SurvivesAnyBytesAndReadsCrLfAsLf) {
  test::ForAll([] {
    constexpr auto kPieces =
        std::to_array<std::string_view>({"\n",      "\n",   " ",         " ",   "\t",
                                         ":",       "0",    " 1 2 3 4",  "-1",  "18446744073709551616",
                                         "cpu",     "intr", "MemTotal:", " kB", "some",
                                         " total=", "8:1",  " - ",       "\\",  "\\04",
                                         "Tcp:",    "6",    "(",         ")"});
    std::string lf = test::AnyJumbleOf(kPieces);
    std::erase(lf, '\r');
    std::string crlf;
    for (const char c : lf) crlf += c == '\n' ? "\r\n" : std::string(1, c);
    const Parsed plain = Parse(GetParam(), lf);
    const Parsed other = Parse(GetParam(), crlf);
    EXPECT_EQ(plain.readings, other.readings);
    EXPECT_EQ(plain.defect, other.defect);
  });
}

TEST(Parsers, AnOddFileCostsOnlyWhatIsOddInIt) {
  struct Case {
    const FileFormat& format;
    std::string text;
    Readings readings;
    std::string defect;
  };
  const Readings one_core = {{"cpu0.0", "1"}, {"cpu0.1", "2"}, {"cpu0.2", "3"},
                             {"cpu0.3", "4"}, {"cores", "1"},  {"intr", "5"}};
  const std::vector<Case> cases = {
      {kStat, "\ncpu0 1 2 3 4\n \nnovel 1\nintr 5 " + std::string(100'000, '0') + "\n", one_core, ""},
      {kStat, "cpu0 1 2 3 4\ncpu0 9 9 9 9\nintr 5\n", one_core, "lists a CPU twice"},
      {kStat,
       "cpu0 1 x 18446744073709551616 4\ncpuX 1\nctxt 5\n",
       {{"cpu0.0", "1"}, {"cpu0.3", "4"}, {"ctxt", "5"}},
       "line 1 has something else in place of a number"},
      {kStat, "ctxt 5\n", {{"ctxt", "5"}}, "lists no CPU"},
      {kMeminfo,
       "MemTotal: 18014398509481984 kB\nMemFree: 2 kB\n",
       {{"MemFree", "2048 B"}},
       "line 1 has an impossible size"},
      {kMeminfo,
       "MemTotal: 1 kB\nMemFree: 2 MB\n",
       {{"MemTotal", "1024 B"}},
       "line 2 has an impossible size"},
      {kMeminfo, "Cached: 1 kB\n", {{"Cached", "1024 B"}}, "lacks MemTotal or MemFree"},
      {kLoadavg, "nan -1 0.25 1/2 3\n", {{"15", "0.25"}}, "line 1 lacks a load average"},
      {kPressure, "full avg10=0.00 total=7\n", {{"full", "7"}}, ""},
      {kPressure, "some avg10=0.00\n", {}, "line 1 lacks a number"},
      {kDiskstats, "8 1 sda1 10 20 30 40\n", {}, "line 1 has too few columns"},
      {kDiskstats, "sda 1 2 3 4 5 6 7 8 9 10 11\n", {}, "line 1 lacks a device number"},
      {kNetDev, "eth0: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15\n", {}, "line 1 has too few columns"},
      {kMountinfo, "/dev/a /my\\040disk xfs ro,noatime 0 0\n", {{"/my disk", "/dev/a|xfs|ro"}}, ""},
      {kMountinfo, "1 1 8:1 / /a rw - ext4 /dev/a rw,emergency_ro\n", {{"/a", "/dev/a|ext4|ro"}}, ""},
      {kMountinfo, "1 1 0:30 / /a rw - tmpfs  rw\n", {{"/a", "|tmpfs|rw"}}, ""},
      {kMountinfo, " /a tmpfs rw 0 0\n", {}, "line 1 is not a mount"},
      {kMountinfo, "1 1 8:1 / /a rw ext4 /dev/a rw\n", {}, "line 1 is not a mount"},
      {kSnmp,
       "Ip: A B\nIp: 1\nTcp: MaxConn\nTcp: -1\n",
       {{"Tcp_MaxConn", "-1"}},
       "line 2 has another number of values than of headings"},
      {kSnmp, "Ip: A\nTcp: 1\n", {}, "line 2 does not hold the values for the headings before it"},
      {kSockstat, "TCP: inuse 4 orphan\n", {{"TCP_inuse", "4"}}, "line 1 lacks a number"},
      {kVmstat, std::string(256, 'a') + " 1\nb 2\n", {{"b", "2"}}, "line 1 has no usable name"},
  };
  for (const auto& [format, text, readings, defect] : cases) {
    const Parsed parsed = Parse(format, text);
    EXPECT_EQ(parsed.readings, readings) << text.substr(0, 80);
    EXPECT_EQ(parsed.defect, defect) << text.substr(0, 80);
  }
}

TEST(Parsers, ColumnsThatANewerKernelAddedAreIgnored) {
  const Parsed parsed = Parse(kStat, "cpu0 0 1 2 3 4 5 6 7 8 9 10 more\nctxt 1\n");
  EXPECT_EQ(parsed.readings.at("cpu0.9"), "9");
  EXPECT_EQ(parsed.defect, "");
}

TEST(Parsers, AnOldKernelPutsNoSpaceAfterAnInterfacesName) {
  EXPECT_EQ(Parse(kNetDev, "eth0:123456789 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n").readings.at("eth0.0"),
            "123456789");
}

// Read from the first colon, each number would land in its neighbour's column.
TEST(Parsers, AnInterfacesNameEndsAtTheLastColon) {
  EXPECT_THAT(Parse(kNetDev, "eth0:1: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n").readings,
              testing::Contains(testing::Pair("eth0:1.0", "1")));
}

TEST(Parsers, AProcessNameEndsAtTheLastBracket) {
  const std::string_view stat = "7 (a) R 1\n(b) S 1 7 7 0 -1 2097152 0 0 0 0 11 22 0 0 20 0 3 0 99 4096 5\n";
  EXPECT_THAT(ParseProcessStat(stat),
              Optional(FieldsAre("a) R 1\n(b", ProcessState::kSleeping, 1, true, 33, 3, 99, 4096, 5)));
  for (std::size_t size = 0; size < stat.size(); ++size)
    EXPECT_FALSE(ParseProcessStat(stat.substr(0, size))) << size;
}

TEST(Parsers, CpuLists) {
  EXPECT_THAT(ParseCpuList("7,1-3,2"), Optional(ElementsAre(1, 2, 3, 7)));
  EXPECT_THAT(ParseCpuList(""), Optional(ElementsAre()));
  for (const char* const text : {"3-1", "1-", "-1", "a", "0-4294967295"})
    EXPECT_FALSE(ParseCpuList(text)) << text;
}

TEST(Parsers, SensorFileNames) {
  EXPECT_THAT(ParseSensorFileName("temp12_crit_alarm"), Optional(FieldsAre("temp", 12, "crit_alarm")));
  EXPECT_THAT(ParseSensorFileName("pwm1"), Optional(FieldsAre("pwm", 1, "")));
  EXPECT_THAT(ParseSensorFileName("update_interval"), Optional(FieldsAre("update_interval", 0, "")));
  for (const char* const name : {"", "name", "uevent", "temp1x", "power_state"})
    EXPECT_FALSE(ParseSensorFileName(name)) << name;
}

TEST(Parsers, UdevRecordsGiveOnlyThePropertiesInUse) {
  EXPECT_THAT(ParseUdevProperties("S:disk/by-id/x\nE:ID_MODEL=a=b:c\nE:OTHER=1\nE:DM_NAME=\n"),
              ElementsAre(FieldsAre("ID_MODEL", "a=b:c"), FieldsAre("DM_NAME", "")));
}

}  // namespace
}  // namespace rigwatch::sources
