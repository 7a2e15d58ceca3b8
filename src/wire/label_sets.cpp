#include "wire/label_sets.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/utf8.h"

namespace rigwatch::wire {

void LabelSets::Clear() {
  constexpr std::size_t kFewestSlots = 64;
  bytes_.Clear();
  entries_.assign(1, Entry{});
  slots_.assign(std::max(slots_.size(), kFewestSlots), 0);
}

LabelSet LabelSets::Intern(std::span<const Attribute> attributes) {
  if (attributes.empty()) return LabelSet::kEmpty;
  Entry entry{.offset = bytes_.size()};
  for (const Attribute& attribute : attributes) {
    if (attribute.is_integer) {
      std::array<char, 20> digits;
      const char* const end = std::to_chars(digits.begin(), digits.end(), attribute.integer).ptr;
      Append(attribute.key, {digits.data(), end}, true);
    } else if (NeedsUtf8Repair(attribute.text)) {
      Append(attribute.key, ToValidUtf8(attribute.text), false);
    } else {
      Append(attribute.key, attribute.text, false);
    }
  }
  entry.size_bytes = static_cast<std::uint32_t>(bytes_.size() - entry.offset);
  entry.hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(Bytes(entry)));

  std::uint32_t& slot = SlotFor(entry);
  if (slot != 0) {
    bytes_.Commit(Bytes(entry).data());
    return LabelSet{slot};
  }
  const auto index = static_cast<std::uint32_t>(entries_.size());
  slot = index;
  entries_.push_back(entry);
  if (entries_.size() * 2 > slots_.size()) {
    slots_.assign(slots_.size() * 2, 0);
    for (std::uint32_t i = 1; i < entries_.size(); ++i) SlotFor(entries_[i]) = i;
  }
  return LabelSet{index};
}

void LabelSets::Append(std::string_view key, std::string_view text, bool is_integer) {
  const Header header{static_cast<std::uint32_t>(key.size()),
                      static_cast<std::uint32_t>(text.size()) & 0x7FFF'FFFFU, is_integer ? 1U : 0U};
  char* out = bytes_.Reserve(sizeof header + key.size() + text.size());
  std::memcpy(out, &header, sizeof header);
  out = CopyBytes(key, out + sizeof header);
  bytes_.Commit(CopyBytes(text, out));
}

std::uint32_t& LabelSets::SlotFor(const Entry& entry) {
  for (std::size_t position = entry.hash;; ++position) {
    std::uint32_t& slot = slots_[position & (slots_.size() - 1)];
    if (slot == 0 || (entries_[slot].hash == entry.hash && Bytes(entries_[slot]) == Bytes(entry)))
      return slot;
  }
}

}  // namespace rigwatch::wire
