#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sources/cuda/tracer/errands.h"
#include "sources/cuda/tracer/links.h"
#include "sources/cuda/tracer/mappings.h"

namespace rigwatch::sources::cuda {

// A file that may define CUDA's functions, and the name under which it is shown.
struct Candidate {
  FoundFile file;
  std::string name;
};

// The files that are probed: each inode once, while it is in use and unchanged.
class ProbedFiles {
 public:
  static constexpr std::size_t kLimitFiles = 256;

  // With no program for returns in `handles`, the functions that need one are left out.
  ProbedFiles(Errands& errands, const ProbeHandles& handles) : errands_(errands), handles_(handles) {}

  // Whether the file has been judged, or is being. If not, it is worth offering.
  bool Knows(const FileId& id) const { return files_.contains(id) || plain_files_.contains(id); }
  // Whether it is known to define none of the functions.
  bool IsPlain(const FileId& id) const { return plain_files_.contains(id); }
  void Offer(const Candidate& candidate);

  // Lets go of the files that have been changed, or are out of use.
  void Review(const std::set<FileId>& in_use);
  // For SIGIO, by which the kernel says that someone waits to write to a file.
  void YieldToWriters();

  void Describe(CudaActivity& activity, std::vector<Problem>& problems) const;

 private:
  // Its probes go before its lease does.
  struct Held {
    UniqueFd fd;
    std::vector<ProbeSite> sites;
    bool has_lease = false;
    Links links;
  };
  enum class State : std::uint8_t { kBusy, kProbed, kSameAsAnother, kFailed };
  struct File {
    std::string name;
    MonotonicTime offered_at;
    MonotonicTime used_at;
    State state = State::kBusy;
    std::shared_ptr<Held> held;
    std::vector<FileId> lookalikes;
    std::optional<Error> failure;
    bool is_being_checked = false;
  };

  void OnExamined(const FileId& id, Result<std::shared_ptr<Held>> examined);
  void StartAttaching(const FileId& id);
  void ResumeWaiting();
  void Release(const FileId& id);
  void CheckUnchanged(const FileId& id, File& file);

  Errands& errands_;
  ProbeHandles handles_;
  std::map<FileId, File> files_;
  std::set<FileId> plain_files_;
  std::vector<FileId> waiting_;  // for a lookalike to be attached
};

}  // namespace rigwatch::sources::cuda
