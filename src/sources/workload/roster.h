#pragma once

#include <future>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/pods.h"
#include "sources/report.h"
#include "sources/workload/details.h"
#include "sources/workload/process_table.h"

namespace rigwatch::sources {

// Who the processes are that have been asked about. It remembers each for as long as that lives.
class Roster {
 public:
  using Known = std::shared_ptr<const Process>;

  Roster(ProcessTable& table, const std::string& root, const ProcessOptions& options)
      : table_(table), details_(root, options) {}

  // After the table's sweep. What it says in this round has the names in `directory`.
  void BeginRound(const PodDirectory& directory, MonotonicTime now);

  // Its name and owner.
  Known Identify(const ProcessTable::Entry& entry);
  // The same with its command line, user and kind of work.
  Known Describe(const ProcessTable::Entry& entry, Report& report);

  // Takes names for pods that the API has none for. Returns true if any is new.
  bool Learn(const std::vector<Pod>& pods);

  // Forgets the processes that have ended, and returns the others.
  std::vector<Known> EndRound();

 private:
  struct Record {
    Known process;
    std::string cgroups;
    std::uint64_t identified_round = 0;
    std::uint64_t named_generation = 0;
    std::future<ProcessDetails> details;
    MonotonicTime details_due_at;
  };

  Record& Update(const ProcessTable::Entry& entry);
  void Rename(Record& record);

  ProcessTable& table_;
  DetailReader details_;
  std::map<std::uint32_t, Record> records_;
  PodDirectory directory_;
  std::vector<Pod> learned_pods_;
  std::uint64_t names_generation_ = 1;
  std::uint64_t round_ = 0;
  MonotonicTime now_;
  Duration patience_{};
};

}  // namespace rigwatch::sources
