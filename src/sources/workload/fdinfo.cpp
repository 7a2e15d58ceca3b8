#include "sources/workload/fdinfo.h"

#include <algorithm>

#include "base/text.h"

namespace rigwatch::sources {
namespace {

constexpr std::size_t kLimitEngines = 32;

std::optional<EngineTask> TaskOf(std::string_view engine) {
  if (engine == "gfx" || engine == "compute" || engine == "render" || engine == "rcs" || engine == "ccs")
    return EngineTask::kGeneral;
  if (engine.starts_with("enc") || engine == "video" || engine == "vcs") return EngineTask::kEncoder;
  if (engine == "dec" || engine == "jpeg") return EngineTask::kDecoder;
  return std::nullopt;
}

// A number, in the base unit of the one that follows it.
Count ParseQuantity(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, std::uint64_t>>({{"", 1},
                                                                                     {"ns", 1},
                                                                                     {"Hz", 1},
                                                                                     {"KHz", 1000},
                                                                                     {"MHz", 1'000'000},
                                                                                     {"KiB", 1 << 10},
                                                                                     {"MiB", 1 << 20},
                                                                                     {"GiB", 1 << 30}});
  const std::size_t digits = std::ranges::find_if_not(text, IsDigit) - text.begin();
  Count number = ParseInteger<std::uint64_t>(text.substr(0, digits));
  for (const auto& [unit, factor] : kUnits) {
    if (number && Trim(text.substr(digits)) == unit && !__builtin_mul_overflow(*number, factor, &*number))
      return number;
  }
  return std::nullopt;
}

class Parser {
 public:
  void Take(std::string_view key, std::string_view value) {
    const auto is = [&](std::string_view prefix) {
      if (key.starts_with(prefix)) subject_ = key.substr(prefix.size());
      return key.starts_with(prefix);
    };
    if (key == "pdev") {
      client_.pci_address = value;
    } else if (key == "client-id") {
      id_ = ParseQuantity(value);
    } else if (is("engine-capacity-")) {
      Engine().capacity = std::max<std::uint64_t>(ParseQuantity(value).value_or(1), 1);
    } else if (is("engine-")) {
      Engine().busy_ns = ParseQuantity(value);
    } else if (is("cycles-")) {
      Engine().busy_cycles = ParseQuantity(value);
    } else if (is("total-cycles-")) {
      Engine().total_cycles = ParseQuantity(value);
    } else if (is("maxfreq-")) {
      Engine().most_hertz = ParseQuantity(value);
    } else if (is("resident-")) {
      AddMemory(0, value);
    } else if (is("memory-")) {
      AddMemory(1, value);
    } else if (is("total-")) {
      AddMemory(2, value);
    }
  }

  std::optional<DrmClient> Finish() {
    if (!id_ || client_.pci_address.empty()) return std::nullopt;
    client_.id = *id_;
    for (const Spellings& place : {on_card_, in_system_}) {
      for (const Count& bytes : place) {
        if (!client_.memory_bytes) client_.memory_bytes = bytes;
      }
    }
    return std::move(client_);
  }

 private:
  // A driver may say the same in several ways. The best comes first.
  using Spellings = std::array<Count, 3>;

  DrmEngine& Engine() {
    const auto task = TaskOf(subject_);
    const auto known = std::ranges::find(client_.engines, subject_, &DrmEngine::name);
    if (known != client_.engines.end()) return *known;
    if (!task || client_.engines.size() == kLimitEngines) return ignored_;
    return client_.engines.emplace_back(DrmEngine{std::string(subject_), *task});
  }

  void AddMemory(std::size_t spelling, std::string_view value) {
    const bool is_on_card = subject_.starts_with("vram") || subject_.starts_with("local");
    const Count bytes = ParseQuantity(value);
    if (!bytes || (!is_on_card && !subject_.starts_with("system") && subject_ != "gtt")) return;
    Count& sum = (is_on_card ? on_card_ : in_system_)[spelling];
    sum = sum.value_or(0) + *bytes;
  }

  DrmClient client_;
  Count id_;
  std::string_view subject_;
  DrmEngine ignored_;
  Spellings on_card_;
  Spellings in_system_;
};

Real Step(const Count& before, Count& after) {
  if (!after) return std::nullopt;
  after = std::max(after, before);
  return static_cast<double>(*after - before.value_or(0));
}

}  // namespace

std::optional<DrmClient> ParseDrmFdinfo(std::string_view text) {
  constexpr std::string_view kPrefix = "drm-";
  Parser parser;
  // A last line with no newline may lack digits.
  for (text = text.substr(0, text.rfind('\n') + 1); !text.empty();) {
    std::string_view value = TakeUntil(text, '\n');
    const std::string_view key = TakeUntil(value, ':');
    if (key.starts_with(kPrefix)) parser.Take(key.substr(kPrefix.size()), Trim(value));
  }
  return parser.Finish();
}

Real BusyRatioBetween(const DrmEngine& before, DrmEngine& after, double seconds) {
  const Real busy_ns = Step(before.busy_ns, after.busy_ns);
  const Real busy_cycles = Step(before.busy_cycles, after.busy_cycles);
  // Unlike the others, this counter does not start with the client.
  const Real total_cycles =
      before.total_cycles ? Step(before.total_cycles, after.total_cycles) : std::nullopt;
  Real ratio;
  if (busy_ns) {
    ratio = *busy_ns / 1e9 / seconds;
  } else if (busy_cycles && total_cycles > 0.0) {
    ratio = *busy_cycles / *total_cycles;
  } else if (busy_cycles && after.most_hertz > 0U) {
    ratio = *busy_cycles / static_cast<double>(*after.most_hertz) / seconds;
  }
  return ratio ? Real(*ratio / static_cast<double>(after.capacity)) : std::nullopt;
}

}  // namespace rigwatch::sources
