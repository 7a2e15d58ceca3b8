#pragma once

#include <span>
#include <string>

#include "metrics/vocabulary.h"
#include "wire/prometheus_names.h"

namespace rigwatch::heads {

enum class CatalogueFormat : std::uint8_t { kText, kJson, kMarkdown };

// Lists every metric of the vocabularies that comes from one of `sources`, or from the agent itself.
std::string Catalogue(std::span<const metrics::VocabularyId> vocabularies, SourceSet sources,
                      wire::Translation translation, CatalogueFormat format);

}  // namespace rigwatch::heads
