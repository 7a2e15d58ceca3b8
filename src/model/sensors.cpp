#include "model/sensors.h"

#include "base/text.h"

namespace rigwatch {

std::string SensorSlug(std::string_view text) {
  std::string slug = ToLower(text);
  for (char& c : slug) {
    if (!IsAlphanumeric(c) && c != ':') c = '_';
  }
  slug.erase(slug.find_last_not_of('_') + 1);
  slug.erase(0, slug.find_first_not_of('_'));
  return slug;
}

}  // namespace rigwatch
