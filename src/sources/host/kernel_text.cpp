#include "sources/host/kernel_text.h"

#include "base/format.h"

namespace rigwatch::sources {

bool KernelText::NextLine() {
  while (!rest_.empty()) {
    ++line_number_;
    const std::size_t end = rest_.find('\n');
    if (end == std::string_view::npos) {
      RejectLine("is cut off");
      rest_ = {};
      break;
    }
    line_ = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    if (line_.ends_with('\r')) line_.remove_suffix(1);
    if (!AtEndOfLine()) return true;
  }
  line_ = {};
  return false;
}

Count KernelText::UnusualNumber() {
  const std::string_view word = Word();
  const Count value = ParseInteger<std::uint64_t>(word);
  if (!value) RejectLine(word.empty() ? "lacks a number" : "has something else in place of a number");
  return value;
}

Level KernelText::SignedNumber() {
  const Level value = ParseInteger<std::int64_t>(Word());
  if (!value) RejectLine("lacks a number");
  return value;
}

bool KernelText::AcceptName(std::string_view name) {
  const bool is_plausible =
      !name.empty() && name.size() <= kLongestNameBytes && name.find('\0') == std::string_view::npos;
  if (!is_plausible) RejectLine("has no usable name");
  return is_plausible;
}

void KernelText::RejectLine(std::string_view cause) {
  if (defect_.empty()) defect_ = Format("line {} {}", line_number_, cause);
}

void KernelText::RejectFile(std::string_view cause) {
  if (defect_.empty()) defect_ = cause;
}

std::optional<std::uint32_t> NumberAfter(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return std::nullopt;
  return ParseInteger<std::uint32_t>(name.substr(prefix.size()));
}

}  // namespace rigwatch::sources
