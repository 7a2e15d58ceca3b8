#pragma once

#include <string>

#include "base/result.h"
#include "model/storage.h"
#include "sources/host/mount_table.h"

namespace rigwatch::sources {

// A mount, and the path at which the agent should find it.
struct MountTarget {
  Mount mount;
  std::string path;
};

// Fails if what is at the path is another filesystem: the mount is covered, or was not propagated into the
// agent's container, and statfs would give it a size that is not its own.
Result<> CheckMountIdentity(const MountTarget& target);

Result<FilesystemSpace> MeasureMount(const MountTarget& target);

// Both of the above, for a mount that may never answer. Call it off the loop.
Result<FilesystemSpace> CheckAndMeasureSlowMount(const MountTarget& target);

}  // namespace rigwatch::sources
