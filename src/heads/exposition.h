#pragma once

#include <string>
#include <vector>

#include "metrics/otel/resource.h"
#include "metrics/vocabulary.h"
#include "sampler/sampler.h"
#include "wire/prometheus_names.h"

namespace rigwatch::heads {

// How readings are named, for every head that exports series.
struct ExpositionOptions {
  metrics::VocabularyOptions vocabulary;
  wire::Translation translation = wire::Translation::kUnderscoresWithSuffixes;
  metrics::otel::ResourceAttributes resource;
};

// A vocabulary with a view of the machine of its own, so that it has only the sources that it needs read,
// and its utilization covers the time since its own last look.
class Exposition {
 public:
  Exposition(metrics::VocabularyId id, const ExpositionOptions& options)
      : vocabulary_(id, options.vocabulary),
        viewer_(vocabulary_.sources(), vocabulary_.needs_utilization()),
        resource_(options.resource) {
    for (const auto& [key, value] : resource_) attributes_.emplace_back(key, value);
  }

  Viewer& viewer() { return viewer_; }
  const wire::SeriesTable& Translate(const Snapshot& snapshot) {
    return vocabulary_.Translate(snapshot, {.attributes = attributes_});
  }

 private:
  metrics::Vocabulary vocabulary_;
  Viewer viewer_;
  metrics::otel::ResourceAttributes resource_;
  std::vector<wire::Attribute> attributes_;  // views of `resource_`
};

}  // namespace rigwatch::heads
