#include "sources/cuda/tracer/scout.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

namespace rigwatch::sources::cuda {
namespace {

constexpr std::uint64_t kSweepsPerRound = 30;
constexpr std::size_t kLimitProcEntries = 1 << 22;

std::vector<std::string> NamesIn(const std::string& folder) {
  auto names = ListDirectory(folder);
  return names ? std::move(*names) : std::vector<std::string>();
}

std::vector<Candidate> FindUsualFiles(const std::string& root, const std::string& library_path) {
  std::vector<std::string> folders = SplitList(library_path, ':');
  for (const char* const folder : {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64",
                                   "/usr/lib", "/usr/lib/wsl/lib", "/usr/local/nvidia/lib64",
                                   "/opt/cuda/lib64", "/home/kubernetes/bin/nvidia/lib64"})
    folders.push_back(root + folder);
  for (const std::string& name : NamesIn(root + "/usr/local")) {
    if (name.starts_with("cuda")) folders.push_back(Format("{}/usr/local/{}/lib64", root, name));
  }
  std::vector<Candidate> candidates;
  for (const std::string& folder : folders) {
    for (const std::string& name : NamesIn(folder)) {
      if (!name.starts_with("libcuda.so") && !name.starts_with("libcudart.so")) continue;
      const auto path = RealPath(Format("{}/{}", folder, name));
      if (struct stat status{}; path && ::stat(path->c_str(), &status) == 0)
        candidates.push_back(
            {{*path, FileId::Of(status)}, path->substr(path->starts_with(root) ? root.size() : 0)});
    }
  }
  return candidates;
}

}  // namespace

Scout::Findings Scout::Read(const ProcessPlace& place) {
  const auto mappings = ReadCodeMappings(place);
  if (!mappings) return {.is_denied = mappings.error().system_code == EACCES};
  Findings findings;
  for (const Mapping& mapping : *mappings) {
    const auto found = FindMappedFile(place, mapping);
    if (found) findings.candidates.push_back({*found, mapping.path});
    findings.is_denied |= !found && found.error().system_code == EACCES;
  }
  return findings;
}

void Scout::Offer(const std::vector<Candidate>& candidates, std::vector<FileId>& kept) {
  kept.clear();
  for (const Candidate& candidate : candidates) {
    files_.Offer(candidate);
    if (!files_.IsPlain(candidate.file.id)) kept.push_back(candidate.file.id);
  }
}

void Scout::StartReading(std::uint32_t pid) {
  processes_[pid].is_being_read = true;
  errands_.Run(
      ProcessPlace{root_, pid}.PathOf("maps"), [place = ProcessPlace{root_, pid}] { return Read(place); },
      [this, pid](const Findings& findings) {
        Process& process = processes_[pid];
        process.is_being_read = false;
        process.is_denied = findings.is_denied;
        Offer(findings.candidates, process.files);
        ReadNext();
      });
}

// One after another, or the first sweep would start a hundred threads. Each sweep starts a new chain, so a
// process that hangs holds up the rest only until then.
void Scout::ReadNext() {
  while (!queue_.empty()) {
    const auto next = processes_.find(queue_.front());
    queue_.pop_front();
    if (next == processes_.end()) continue;
    if (!next->second.is_being_read) {
      StartReading(next->first);
      return;
    }
    next->second.code_kib = 1;  // so that a later sweep comes back to it
  }
}

void Scout::LookNow(std::uint32_t pid) {
  processes_.try_emplace(pid, Process{.first_sweep = sweep_, .last_sweep = sweep_});
  queue_.push_front(pid);
  ReadNext();
}

void Scout::LookInUsualPlaces() {
  if (std::exchange(is_in_usual_places_, true)) return;
  const char* const library_path = std::getenv("LD_LIBRARY_PATH");
  errands_.Run(
      "the folders of libraries",
      [root = root_, path = std::string(library_path != nullptr ? library_path : "")] {
        return FindUsualFiles(root, path);
      },
      [this](const std::vector<Candidate>& candidates) {
        is_in_usual_places_ = false;
        Offer(candidates, usual_files_);
      });
}

void Scout::Sweep(const std::set<std::uint32_t>& traced) {
  const auto is_forgotten = [&](const FileId& id) { return !files_.Knows(id); };
  if (sweep_++ % kSweepsPerRound == 0 || std::ranges::any_of(usual_files_, is_forgotten)) LookInUsualPlaces();
  const auto names = ListDirectory(root_ + "/proc", kLimitProcEntries);
  listing_failure_ = names ? std::nullopt : std::optional(names.error());
  if (!names) return;

  std::set<FileId> in_use(usual_files_.begin(), usual_files_.end());
  for (const std::string& name : *names) {
    const auto pid = ParseInteger<std::uint32_t>(name);
    if (!pid) continue;
    const auto [entry, is_new] = processes_.try_emplace(*pid, Process{.first_sweep = sweep_});
    Process& process = entry->second;
    process.last_sweep = sweep_;
    std::erase_if(process.files, [&](const FileId& id) { return files_.IsPlain(id); });
    in_use.insert(process.files.begin(), process.files.end());
    // One with no code is a kernel thread, of which there are thousands.
    const bool is_young = process.code_kib != 0 && sweep_ - process.first_sweep < kSweepsPerRound;
    const bool lacks_probes = std::ranges::any_of(process.files, is_forgotten);
    if (!is_new && !is_young && !lacks_probes && !traced.contains(*pid) &&
        (*pid + sweep_) % kSweepsPerRound != 0)
      continue;
    const std::uint64_t code_kib = CodeKib({root_, *pid});
    if (code_kib == 0) process.files.clear();
    if ((std::exchange(process.code_kib, code_kib) != code_kib || lacks_probes) && code_kib != 0 &&
        queue_.size() < processes_.size())
      queue_.push_back(*pid);
  }
  std::erase_if(processes_, [&](const auto& item) {
    return item.second.last_sweep != sweep_ && !item.second.is_being_read;
  });
  files_.Review(in_use);
  ReadNext();
}

void Scout::AddProblems(std::vector<Problem>& problems) const {
  if (listing_failure_) problems.push_back({SourceState::kFailed, listing_failure_->message});
  if (std::ranges::any_of(processes_, [](const auto& item) { return item.second.is_denied; })) {
    problems.push_back({SourceState::kAbsent,
                        "the libraries and kernel names of some processes cannot be read; that needs "
                        "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"});
  }
}

}  // namespace rigwatch::sources::cuda
