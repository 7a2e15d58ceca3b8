#pragma once

#include "metrics/vocabulary.h"

// OpenTelemetry's semantic conventions. Names that they lack start with `rigwatch.`.
namespace rigwatch::metrics::otel {

inline constexpr std::string_view kCpuMode = "cpu.mode";
inline constexpr std::string_view kSource = "rigwatch.source";
inline constexpr std::string_view kSourceState = "rigwatch.source.state";
inline constexpr std::string_view kSourceReason = "rigwatch.source.reason";

void AddComputeSections(Vocabulary& vocabulary);
void AddDeviceSections(Vocabulary& vocabulary, const VocabularyOptions& options);
void AddAgentSections(Vocabulary& vocabulary);

}  // namespace rigwatch::metrics::otel
