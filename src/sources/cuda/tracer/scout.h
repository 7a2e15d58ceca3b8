#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sources/cuda/tracer/probed_files.h"

namespace rigwatch::sources::cuda {

// Finds the files that may define CUDA's functions: in the usual places, and in what processes have mapped.
class Scout {
 public:
  static constexpr Duration kSweepInterval = std::chrono::seconds(2);

  Scout(std::string root, Errands& errands, ProbedFiles& files)
      : root_(std::move(root)), errands_(errands), files_(files) {}

  // Looks for changes in the processes that are young or `traced`, and in a thirtieth of the others.
  void Sweep(const std::set<std::uint32_t>& traced);
  // For a process that has just begun to use CUDA.
  void LookNow(std::uint32_t pid);

  void AddProblems(std::vector<Problem>& problems) const;

 private:
  struct Process {
    std::uint64_t first_sweep = 0;
    std::uint64_t last_sweep = 0;
    std::uint64_t code_kib = 0;
    std::vector<FileId> files;  // but for those that are known to be plain
    bool is_being_read = false;
    bool is_denied = false;
  };
  struct Findings {
    std::vector<Candidate> candidates;
    bool is_denied = false;
  };

  static Findings Read(const ProcessPlace& place);
  void StartReading(std::uint32_t pid);
  void ReadNext();
  void LookInUsualPlaces();
  void Offer(const std::vector<Candidate>& candidates, std::vector<FileId>& kept);

  std::string root_;
  Errands& errands_;
  ProbedFiles& files_;
  std::uint64_t sweep_ = 0;
  std::map<std::uint32_t, Process> processes_;
  std::deque<std::uint32_t> queue_;
  std::vector<FileId> usual_files_;
  bool is_in_usual_places_ = false;
  std::optional<Error> listing_failure_;
};

}  // namespace rigwatch::sources::cuda
