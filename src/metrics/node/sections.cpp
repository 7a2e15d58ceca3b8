#include "metrics/node/sections.h"

#include <utility>

#include "base/text.h"

namespace rigwatch::metrics::node {
namespace {

std::string Substitute(std::string_view pattern, std::string_view field) {
  std::string name(TakeUntil(pattern, '<'));
  TakeUntil(pattern, '>');
  for (const char c : field) {
    if (c != ')') name += IsAlphanumeric(c) ? c : '_';
  }
  return name.append(pattern);
}

}  // namespace

void NodeSection::AddNamed(const Family& pattern, std::string_view field, Labels labels,
                           const std::optional<Value>& value) {
  if (!value) return;
  if (std::exchange(generation_, table().supplied_generation()) != table().supplied_generation()) {
    for (Lookup& lookup : lookups_) lookup.family = nullptr;
  }
  if (next_lookup_ == lookups_.size()) lookups_.emplace_back();
  Lookup& lookup = lookups_[next_lookup_++];
  if (lookup.family == nullptr || lookup.pattern != &pattern || lookup.field != field) {
    lookup = {&pattern, std::string(field),
              table().FindOrAdd(Substitute(pattern.name(), field), pattern.kind(), pattern.help())};
  }
  if (lookup.family != nullptr) lookup.family->Add(labels, *value);
}

}  // namespace rigwatch::metrics::node
