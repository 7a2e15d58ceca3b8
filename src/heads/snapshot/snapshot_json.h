#pragma once

#include <string>

#include "model/snapshot.h"

namespace rigwatch::heads {

// Every reading under its name in the model, with null for the unknown, and each source's state.
std::string SnapshotJson(const Snapshot& snapshot);

}  // namespace rigwatch::heads
