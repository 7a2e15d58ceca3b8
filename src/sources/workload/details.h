#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "model/process.h"
#include "sources/options.h"

namespace rigwatch::sources {

struct ProcessDetails {
  std::optional<std::string> command_line;  // empty if it has none, as a zombie has not
  std::optional<WorkloadClass> workload;
  Count user_id;
  std::string user;
};

// Reads what lies in a process's memory, and its user's name. The first waits for a lock that a process stuck
// in a driver may hold for ever, and the second perhaps for a directory server, so each read has a thread.
class DetailReader {
 public:
  // `root` holds proc/ and etc/, and has no final slash.
  DetailReader(std::string root, const ProcessOptions& options);

  // Not valid while too many reads are stuck. It gives nothing if the pid has passed to another process.
  std::future<ProcessDetails> Start(std::uint32_t pid, std::uint64_t start_ticks, bool looks_at_libraries);

 private:
  std::string root_;
  ProcessOptions options_;
  std::shared_ptr<std::atomic<unsigned>> threads_ = std::make_shared<std::atomic<unsigned>>(0);
};

}  // namespace rigwatch::sources
