#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/kernel_file.h"
#include "base/text.h"
#include "model/readings.h"
#include "sources/report.h"

namespace rigwatch::sources {

// Walks a kernel table by lines and words, and remembers the first thing that was wrong with it.
// A last line with no newline is withheld: its final number may be missing digits.
class KernelText {
 public:
  // No name that the kernel prints comes near this.
  static constexpr std::size_t kLongestNameBytes = 255;

  explicit KernelText(std::string_view text) : rest_(text) {}

  // Moves to the next line that is not blank.
  bool NextLine();

  // What is left of the line. A parser may take from its front.
  std::string_view& line() { return line_; }

  bool AtEndOfLine() {
    std::size_t blanks = 0;
    while (blanks < line_.size() && IsBlank(line_[blanks])) ++blanks;
    line_.remove_prefix(blanks);
    return line_.empty();
  }

  // Empty at the end of the line.
  std::string_view Word() {
    AtEndOfLine();
    std::size_t size = 0;
    while (size < line_.size() && !IsBlank(line_[size])) ++size;
    const std::string_view word(line_.data(), size);
    line_.remove_prefix(size);
    return word;
  }

  // The next word as a number. If it is not one, or there is none, that is a defect.
  Count Number() {
    constexpr std::size_t kDigitsThatCannotOverflow = 19;
    AtEndOfLine();
    std::uint64_t value = 0;
    std::size_t size = 0;
    for (; size < line_.size() && IsDigit(line_[size]); ++size)
      value = (value * 10) + static_cast<unsigned>(line_[size] - '0');
    if (size == 0 || size > kDigitsThatCannotOverflow || (size < line_.size() && !IsBlank(line_[size])))
        [[unlikely]] {
      return UnusualNumber();
    }
    line_.remove_prefix(size);
    return value;
  }
  Level SignedNumber();

  // Reads the columns that the line has into those members of `record`, and empties the rest of them.
  // Returns how many there were. Columns that a newer kernel added are ignored.
  template <typename Record>
  std::size_t Columns(Record& record, std::span<Count Record::* const> members) {
    std::size_t count = 0;
    for (; count < members.size() && !AtEndOfLine(); ++count) record.*members[count] = Number();
    for (const auto member : members.subspan(count)) (record.*member).reset();
    return count;
  }

  // Whether `name` could be a device's or a field's; if not, that is a defect.
  bool AcceptName(std::string_view name);

  void RejectLine(std::string_view cause);
  void RejectFile(std::string_view cause);
  const std::string& defect() const { return defect_; }

 private:
  static constexpr bool IsBlank(char c) { return c == ' ' || c == '\t'; }
  Count UnusualNumber();

  std::string_view rest_;
  std::string_view line_;
  std::size_t line_number_ = 0;
  std::string defect_;
};

enum class Need : std::uint8_t {
  kRequired,
  kOptional,    // healthy machines may lack the file
  kMayBeEmpty,  // a list of devices
};

// Reads `file` and calls `parse(KernelText&)`, with no text if it could not be read. Whatever went wrong goes
// into `report` under the file's name. Returns true if nothing did.
template <typename Parse>
bool ParseKernelFile(KernelFile& file, Need need, ByteBuffer& buffer, Report& report, Parse parse) {
  const auto contents = file.Read(buffer);
  KernelText text(contents ? *contents : std::string_view());
  if (contents && contents->empty() && need != Need::kMayBeEmpty) text.RejectFile("is empty");
  parse(text);
  if (!contents) {
    if (need == Need::kOptional) {
      report.Lacks(contents.error());
    } else {
      report.Problem(contents.error());
    }
    return false;
  }
  if (!text.defect().empty()) {
    report.Problem({file.path() + ": " + text.defect()});
  } else if (contents->empty()) {
    report.Note(file.path() + ": is empty");
  }
  return text.defect().empty();
}

// The number in a name such as "cpu12", or nothing if the name is not `prefix` and a number.
std::optional<std::uint32_t> NumberAfter(std::string_view prefix, std::string_view name);

}  // namespace rigwatch::sources
