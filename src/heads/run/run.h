#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "sampler/sampler.h"

namespace rigwatch::heads {

struct RunOptions {
  std::vector<std::string> command;
  std::string json_path;  // empty for none
};

// Runs a command, reports on stderr what it and its descendants used, and returns the exit code that a shell
// would give it. The caller must have only one thread. On an error the command has not been started.
Result<int> RunAndReport(const RunOptions& options, const SamplerOptions& sampler);

}  // namespace rigwatch::heads
