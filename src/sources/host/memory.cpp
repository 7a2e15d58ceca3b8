#include "sources/host/memory.h"

#include <array>
#include <utility>

#include "sources/refill.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitFields = 512;

constexpr auto kTypedFields = std::to_array<std::pair<std::string_view, Count Memory::*>>({
    {"MemTotal", &Memory::total_bytes},
    {"MemFree", &Memory::free_bytes},
    {"MemAvailable", &Memory::available_bytes},
    {"Buffers", &Memory::buffers_bytes},
    {"Cached", &Memory::page_cache_bytes},
    {"SReclaimable", &Memory::reclaimable_slab_bytes},
    {"SwapTotal", &Memory::swap_total_bytes},
    {"SwapFree", &Memory::swap_free_bytes},
});

class MemorySource final : public Source {
 public:
  explicit MemorySource(Machine& machine) : buffer_(machine.buffer()), file_(machine.Path("/proc/meminfo")) {}

  void Read(Snapshot& snapshot, Report& report) override {
    ParseKernelFile(file_, Need::kRequired, buffer_, report,
                    [&](KernelText& text) { ParseMeminfo(text, snapshot.memory); });
    if (!snapshot.memory.fields.empty()) report.GaveReadings();
  }

 private:
  ByteBuffer& buffer_;
  KernelFile file_;
};

}  // namespace

void ParseMeminfo(KernelText& text, Memory& memory) {
  for (const auto& [name, member] : kTypedFields) (memory.*member).reset();
  memory.lists_available = false;
  Refill fields(memory.fields);
  while (text.NextLine()) {
    const std::string_view name = TakeUntil(text.line(), ':');
    memory.lists_available |= name == "MemAvailable";
    Count value = text.Number();
    if (!value || !text.AcceptName(name)) continue;
    const std::string_view unit = text.Word();
    if (!unit.empty() && (unit != "kB" || __builtin_mul_overflow(*value, 1024, &*value))) {
      text.RejectLine("has an impossible size");
      continue;
    }
    if (fields.size() == kLimitFields) {
      text.RejectLine(Format("is past the limit of {} fields", kLimitFields));
      break;
    }
    MemoryField& field = fields.Next();
    if (field.name != name) field.name = name;
    field.value = *value;
    field.in_bytes = !unit.empty();
    for (const auto& [typed_name, member] : kTypedFields) {
      if (name == typed_name && field.in_bytes) memory.*member = value;
    }
  }
  if (!memory.total_bytes || !memory.free_bytes) text.RejectFile("lacks MemTotal or MemFree");
}

std::unique_ptr<Source> MakeMemorySource(Machine& machine) { return std::make_unique<MemorySource>(machine); }

}  // namespace rigwatch::sources
