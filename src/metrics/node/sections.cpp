#include "metrics/node/sections.h"

#include "base/text.h"

namespace rigwatch::metrics::node {

void NodeSection::AddNamed(const Family& pattern, std::string_view field, Labels labels,
                           const std::optional<Value>& value) {
  if (!value) return;
  std::string_view rest = pattern.name();
  name_ = TakeUntil(rest, '<');
  TakeUntil(rest, '>');
  for (const char c : field) {
    if (c != ')') name_ += IsAlphanumeric(c) ? c : '_';
  }
  name_ += rest;
  if (Family* const family = table().FindOrAdd(name_, pattern.kind(), pattern.help()))
    family->Add(labels, *value);
}

}  // namespace rigwatch::metrics::node
