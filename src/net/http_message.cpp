#include "net/http_message.h"

#include <span>

#include "base/text.h"

namespace rigwatch::net {

void HttpHeaders::Add(std::string_view name, std::string_view value) {
  for (HttpHeader& field : std::span(fields_).first(size_)) {
    if (EqualsIgnoringCase(field.name, name)) {
      field.value.append(",").append(value);
      return;
    }
  }
  if (size_ == fields_.size()) fields_.emplace_back();
  fields_[size_].name = name;
  fields_[size_].value = value;
  ++size_;
}

std::string_view HttpHeaders::Get(std::string_view name) const {
  for (const HttpHeader& field : std::span(fields_).first(size_)) {
    if (EqualsIgnoringCase(field.name, name)) return field.value;
  }
  return {};
}

}  // namespace rigwatch::net
