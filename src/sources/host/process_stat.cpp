#include "sources/host/process_stat.h"

#include "sources/host/kernel_text.h"

namespace rigwatch::sources {
namespace {

ProcessState StateOf(std::string_view letter) {
  if (letter == "R") return ProcessState::kRunning;
  if (letter == "S" || letter == "D" || letter == "I" || letter == "P") return ProcessState::kSleeping;
  if (letter == "Z") return ProcessState::kZombie;
  if (letter == "T" || letter == "t") return ProcessState::kStopped;
  return letter == "X" || letter == "x" ? ProcessState::kDead : ProcessState::kUnknown;
}

}  // namespace

std::optional<ProcessStat> ParseProcessStat(std::string_view text) {
  constexpr std::uint64_t kKernelThreadFlag = 0x0020'0000;

  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  KernelText fields(text.substr(close + 1));
  if (!fields.NextLine()) return std::nullopt;
  ProcessStat stat{.name = text.substr(open + 1, close - open - 1), .state = StateOf(fields.Word())};
  // Fields are numbered as in proc(5), and must be asked for in rising order.
  auto take = [&fields, next = 4](int number) mutable {
    for (; next < number; ++next) fields.Word();
    ++next;
    return fields.Number().value_or(0);
  };
  stat.parent_pid = static_cast<std::uint32_t>(take(4));
  stat.is_kernel_thread = (take(9) & kKernelThreadFlag) != 0;
  stat.cpu_ticks = take(14);
  stat.cpu_ticks += take(15);
  stat.threads = take(20);
  stat.start_ticks = take(22);
  stat.virtual_bytes = take(23);
  stat.resident_pages = take(24);
  if (!fields.defect().empty()) return std::nullopt;
  return stat;
}

}  // namespace rigwatch::sources
