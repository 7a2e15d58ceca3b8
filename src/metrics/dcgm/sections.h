#pragma once

#include "metrics/vocabulary.h"

// The default counters of NVIDIA's dcgm-exporter, with its labels and units.
namespace rigwatch::metrics::dcgm {

void AddSections(Vocabulary& vocabulary, const VocabularyOptions& options);

}  // namespace rigwatch::metrics::dcgm
