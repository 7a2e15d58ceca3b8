#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"

namespace rigwatch::wire {

// A key with a text or an integer. The text may hold any bytes.
struct Attribute {
  Attribute(std::string_view attribute_key, std::string_view value) : key(attribute_key), text(value) {}
  template <std::integral Integer>
  Attribute(std::string_view attribute_key, Integer value)
      : key(attribute_key), integer(static_cast<std::int64_t>(value)), is_integer(true) {}

  std::string_view key;
  std::string_view text;
  std::int64_t integer = 0;
  bool is_integer = false;
};

// An attribute as it is stored: valid UTF-8, and an integer in decimal.
struct Label {
  std::string_view key;
  std::string_view text;
  bool is_integer = false;
};

// Stands for a list of attributes until the next Clear. Equal lists have equal handles.
enum class LabelSet : std::uint32_t { kEmpty = 0 };  // NOLINT(performance-enum-size): it is an index

// The label sets of one scrape. A device's labels are stored, and later encoded, once for all of its series.
class LabelSets {
 public:
  LabelSets() { Clear(); }

  void Clear();
  LabelSet Intern(std::span<const Attribute> attributes);
  std::size_t size() const { return entries_.size(); }

  template <typename Visitor>
  void ForEach(LabelSet set, Visitor visit) const {
    std::string_view bytes = Bytes(entries_[static_cast<std::size_t>(set)]);
    while (!bytes.empty()) {
      Header header;
      std::memcpy(&header, bytes.data(), sizeof header);
      const char* const key = bytes.data() + sizeof header;
      visit(Label{
          {key, header.key_bytes}, {key + header.key_bytes, header.text_bytes}, header.is_integer != 0});
      bytes.remove_prefix(sizeof header + header.key_bytes + header.text_bytes);
    }
  }

 private:
  // Precedes each key and text in `bytes_`. It has no padding, so equal sets have equal bytes.
  struct Header {
    std::uint32_t key_bytes;
    std::uint32_t text_bytes : 31;
    std::uint32_t is_integer : 1;
  };
  struct Entry {
    std::size_t offset = 0;
    std::uint32_t size_bytes = 0;
    std::uint32_t hash = 0;
  };

  std::string_view Bytes(const Entry& entry) const {
    return {bytes_.view().data() + entry.offset, entry.size_bytes};
  }
  void Append(std::string_view key, std::string_view text, bool is_integer);
  std::uint32_t& SlotFor(const Entry& entry);

  ByteBuffer bytes_;
  std::vector<Entry> entries_;
  std::vector<std::uint32_t> slots_;  // open addressing over `entries_`; 0 is free
};

}  // namespace rigwatch::wire
