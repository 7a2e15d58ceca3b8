#include "sources/host/kernel_tables.h"

#include <unistd.h>

#include "sources/device_table.h"
#include "sources/refill.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitFields = 2048;

struct TableFile {
  KernelFile file;
  Need need;
  void (*parse)(KernelText&, const FieldVisitor&);
};

// Reads some files into one list of the fields that pass a filter.
class FieldTable {
 public:
  FieldTable(Machine& machine, const NameFilter& filter)
      : buffer_(machine.buffer()), names_(filter, kLimitFields, 0) {}

  void AddFile(std::string path, Need need, decltype(TableFile::parse) parse) {
    files_.push_back({KernelFile(std::move(path)), need, parse});
  }

  void Read(std::vector<NamedValue>& values, Report& report) {
    Refill fields(values);
    const FieldVisitor keep = [&](std::string_view name, std::int64_t value) {
      if (names_.Visit(name) == nullptr) return;
      NamedValue& field = fields.Next();
      field.name = name;
      field.value = value;
    };
    for (TableFile& table : files_) {
      ParseKernelFile(table.file, table.need, buffer_, report,
                      [&](KernelText& text) { table.parse(text, keep); });
    }
    names_.EndPass(0, true, "fields", report);
    if (fields.size() > 0) report.GaveReadings();
  }

 private:
  ByteBuffer& buffer_;
  std::vector<TableFile> files_;
  DeviceTable<std::monostate> names_;
};

class VmstatSource final : public Source {
 public:
  explicit VmstatSource(Machine& machine) : table_(machine, machine.options().vmstat_fields) {
    table_.AddFile(machine.Path("/proc/vmstat"), Need::kRequired, ParseVmstat);
  }
  void Read(Snapshot& snapshot, Report& report) override { table_.Read(snapshot.virtual_memory, report); }

 private:
  FieldTable table_;
};

class NetstatSource final : public Source {
 public:
  explicit NetstatSource(Machine& machine) : table_(machine, machine.options().netstat_fields) {
    table_.AddFile(machine.NetworkPath("snmp"), Need::kRequired, ParseSnmp);
    table_.AddFile(machine.NetworkPath("netstat"), Need::kRequired, ParseSnmp);
    table_.AddFile(machine.NetworkPath("snmp6"), Need::kOptional, ParseSnmp6);
  }
  void Read(Snapshot& snapshot, Report& report) override { table_.Read(snapshot.protocols, report); }

 private:
  FieldTable table_;
};

class SockstatSource final : public Source {
 public:
  explicit SockstatSource(Machine& machine) : table_(machine, every_field_) {
    table_.AddFile(machine.NetworkPath("sockstat"), Need::kRequired, ParseSockstat);
    table_.AddFile(machine.NetworkPath("sockstat6"), Need::kOptional, ParseSockstat);
    if (machine.is_live()) page_bytes_ = ::sysconf(_SC_PAGESIZE);
  }
  void Read(Snapshot& snapshot, Report& report) override {
    table_.Read(snapshot.sockets.fields, report);
    snapshot.sockets.page_bytes = page_bytes_;
  }

 private:
  NameFilter every_field_;
  FieldTable table_;
  Count page_bytes_;
};

// Builds "<group>_<field>" without allocating for each field.
class GroupedName {
 public:
  explicit GroupedName(std::string& storage, std::string_view group)
      : name_(storage.assign(group).append("_")), group_bytes_(name_.size()) {}
  std::string_view Of(std::string_view field) {
    return name_.replace(group_bytes_, std::string::npos, field);
  }

 private:
  std::string& name_;
  std::size_t group_bytes_;
};

void VisitNext(KernelText& text, std::string_view name, const FieldVisitor& visit) {
  if (const Level value = text.SignedNumber(); value && text.AcceptName(name)) visit(name, *value);
}

std::size_t CountWords(std::string_view line) {
  std::size_t count = 0;
  while (!line.empty()) count += TakeUntil(line, ' ').empty() ? 0 : 1;
  return count;
}

}  // namespace

void ParseVmstat(KernelText& text, const FieldVisitor& visit) {
  while (text.NextLine()) {
    const std::string_view name = text.Word();
    VisitNext(text, name, visit);
  }
}

void ParseSnmp(KernelText& text, const FieldVisitor& visit) {
  std::string storage;
  while (text.NextLine()) {
    std::string_view headings = text.line();
    const std::string_view group = TakeUntil(headings, ':');
    if (!text.NextLine() || TakeUntil(text.line(), ':') != group) {
      text.RejectLine("does not hold the values for the headings before it");
      return;
    }
    if (CountWords(headings) != CountWords(text.line())) {
      text.RejectLine("has another number of values than of headings");
      continue;
    }
    GroupedName name(storage, group);
    while (!headings.empty()) {
      if (const std::string_view field = TakeUntil(headings, ' '); !field.empty())
        VisitNext(text, name.Of(field), visit);
    }
  }
}

void ParseSnmp6(KernelText& text, const FieldVisitor& visit) {
  std::string storage;
  while (text.NextLine()) {
    const std::string_view word = text.Word();
    const std::size_t six = word.find('6');
    if (six == std::string_view::npos) {
      text.RejectLine("names no IPv6 protocol");
      continue;
    }
    VisitNext(text, GroupedName(storage, word.substr(0, six + 1)).Of(word.substr(six + 1)), visit);
  }
}

void ParseSockstat(KernelText& text, const FieldVisitor& visit) {
  std::string storage;
  while (text.NextLine()) {
    GroupedName name(storage, TakeUntil(text.line(), ':'));
    if (text.AtEndOfLine()) text.RejectLine("has no values");
    while (!text.AtEndOfLine()) {
      const std::string_view field = name.Of(text.Word());
      VisitNext(text, field, visit);
    }
  }
}

std::unique_ptr<Source> MakeVmstatSource(Machine& machine) { return std::make_unique<VmstatSource>(machine); }
std::unique_ptr<Source> MakeNetstatSource(Machine& machine) {
  return std::make_unique<NetstatSource>(machine);
}
std::unique_ptr<Source> MakeSockstatSource(Machine& machine) {
  return std::make_unique<SockstatSource>(machine);
}

}  // namespace rigwatch::sources
