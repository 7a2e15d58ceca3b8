#pragma once

#include <string_view>

#include "metrics/vocabulary.h"

// Kepler's names, which it changed altogether in 0.10.
namespace rigwatch::metrics::kepler {

// In place of the id of the owners past the cap.
inline constexpr std::string_view kOverflow = "overflow";

void AddCurrentSections(Vocabulary& vocabulary, const VocabularyOptions& options);

// The names that both generations have, each with its own labels, are left to the current ones if those are
// there: a sum over such a name must not count twice.
void AddLegacySections(Vocabulary& vocabulary, const VocabularyOptions& options);

}  // namespace rigwatch::metrics::kepler
