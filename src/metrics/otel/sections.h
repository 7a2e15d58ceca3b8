#pragma once

#include "metrics/vocabulary.h"

// OpenTelemetry's semantic conventions. Names that they lack start with `rigwatch.`.
namespace rigwatch::metrics::otel {

inline constexpr std::string_view kCpuMode = "cpu.mode";

void AddComputeSections(Vocabulary& vocabulary);
void AddDeviceSections(Vocabulary& vocabulary, const VocabularyOptions& options);
void AddAgentSections(Vocabulary& vocabulary);

}  // namespace rigwatch::metrics::otel
