#pragma once

#include "metrics/vocabulary.h"

// The main series of AMD's device-metrics-exporter, with its labels and units. All are gauges there.
namespace rigwatch::metrics::amd {

void AddSections(Vocabulary& vocabulary, const VocabularyOptions& options);

}  // namespace rigwatch::metrics::amd
