#pragma once

#include <cstdint>
#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace rigwatch::wire::otlp {

using WireType = protozero::pbf_wire_type;

// One field of a protobuf message.
struct Field {
  std::uint32_t number = 0;
  WireType type = WireType::unknown;
  std::uint64_t bits = 0;  // of a varint or a fixed-width value
  std::string_view bytes;  // of a text, a message or a packed list
  std::string_view whole;  // the field as it was encoded, tag and all
};

// Reads each field by the type that the bytes state, so no input can trip protozero's assertions.
// Throws protozero::exception if the message is malformed.
template <typename Visitor>
void ForEachField(std::string_view message, Visitor visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  for (std::size_t left = message.size(); reader.next(); left = reader.length()) {
    Field field{reader.tag(), reader.wire_type()};
    if (field.type == WireType::varint) {
      field.bits = reader.get_uint64();
    } else if (field.type == WireType::fixed64) {
      field.bits = reader.get_fixed64();
    } else if (field.type == WireType::fixed32) {
      field.bits = reader.get_fixed32();
    } else {
      const protozero::data_view view = reader.get_view();
      field.bytes = {view.data(), view.size()};
    }
    field.whole = message.substr(message.size() - left, left - reader.length());
    visit(field);
  }
}

}  // namespace rigwatch::wire::otlp
