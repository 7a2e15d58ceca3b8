#include "sources/cuda/tracer/probed_files.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/format.h"
#include "sources/cuda/tracer/functions.h"

namespace rigwatch::sources::cuda {
namespace {

// Just over a sweep, since a file that is held keeps its filesystem from being unmounted.
constexpr Duration kKeepTime = std::chrono::seconds(3);
constexpr Duration kRetryTime = std::chrono::minutes(1);
constexpr std::size_t kLimitPlainFiles = 16'384;

// Each overlay mount shows a file of its image under a device of its own, and may set high bits of the inode.
// A file that is only touched gets a new id too.
bool LookAlike(const FileId& one, const FileId& other) {
  return static_cast<std::uint32_t>(one.inode) == static_cast<std::uint32_t>(other.inode) &&
         (one.device == other.device || one.size_bytes == other.size_bytes);
}

}  // namespace

void ProbedFiles::Offer(const Candidate& candidate) {
  const FileId id = candidate.file.id;
  if (Knows(id)) return;
  files_[id] = {.name = candidate.name, .offered_at = Now(), .used_at = Now()};
  errands_.Run(
      candidate.name,
      [file = candidate.file, has_returns = handles_.on_return >= 0]() -> Result<std::shared_ptr<Held>> {
        auto fd = Open(file);
        if (!fd) return fd.error();
        auto sites = FindProbeSites(ElfFile(fd->get()));
        if (!has_returns) std::erase_if(sites, [](const ProbeSite& site) { return site.needs_return(); });
        if (sites.empty()) return {nullptr};
        return std::make_shared<Held>(Held{std::move(*fd), std::move(sites)});
      },
      [this, id](Result<std::shared_ptr<Held>> examined) { OnExamined(id, std::move(examined)); });
}

void ProbedFiles::OnExamined(const FileId& id, Result<std::shared_ptr<Held>> examined) {
  File& file = files_.at(id);
  if (!examined && examined.error().system_code == ENOENT) {
    files_.erase(id);
  } else if (!examined) {
    file.state = State::kFailed;
    file.failure = SystemError("cannot be read", examined.error().system_code);
  } else if (*examined == nullptr) {
    files_.erase(id);
    if (plain_files_.size() == kLimitPlainFiles) plain_files_.clear();
    plain_files_.insert(id);
  } else {
    file.held = std::move(*examined);
    StartAttaching(id);
  }
}

void ProbedFiles::StartAttaching(const FileId& id) {
  File& file = files_.at(id);
  file.lookalikes.clear();
  std::size_t held_files = 0;
  for (const auto& [other_id, other] : files_) {
    if (!other.held || other_id == id || std::ranges::count(waiting_, other_id) > 0) continue;
    ++held_files;
    if (!LookAlike(id, other_id)) continue;
    if (other.state == State::kBusy) {
      waiting_.push_back(id);
      return;
    }
    file.lookalikes.push_back(other_id);
  }
  if (held_files >= kLimitFiles && file.lookalikes.empty()) {
    file = {file.name, file.offered_at, file.used_at, State::kFailed};
    file.failure = Error{Format("past the limit of {} probed files", kLimitFiles)};
    return;
  }
  errands_.Run(
      file.name,
      [held = file.held, handles = handles_, may_be_probed = !file.lookalikes.empty()]() -> Result<State> {
        const int fd = held->fd.get();
        if (may_be_probed && IsProbed(fd, held->sites.front().file_offset)) return State::kSameAsAnother;
        // Were the file written over, the probes would land in the midst of its new instructions.
        held->has_lease = ::fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
        if (!held->has_lease && errno == EAGAIN) return Error{"it is open for writing", EAGAIN};
        ::fcntl(fd, F_SETOWN, ::getpid());
        auto links = Attach(handles, fd, held->sites);
        if (!links) return links.error();
        held->links = std::move(*links);
        return State::kProbed;
      },
      [this, id](Result<State> state) {
        File& attached = files_.at(id);
        attached.state = state ? *state : State::kFailed;
        if (!state) attached.failure = state.error();
        if (attached.state != State::kProbed) attached.held.reset();
        YieldToWriters();
        ResumeWaiting();
      });
}

void ProbedFiles::ResumeWaiting() {
  for (const FileId& id : std::vector(waiting_)) {
    std::erase(waiting_, id);
    StartAttaching(id);
  }
}

void ProbedFiles::Release(const FileId& id) {
  File& file = files_.at(id);
  // It stays known until its probes have gone, or it could have two sets at once.
  file.state = State::kBusy;
  errands_.Run(
      file.name,
      [held = file.held] {
        held->links.clear();
        held->fd.Reset();
        return true;
      },
      [this, id](bool /*is_closed*/) {
        files_.erase(id);
        std::erase_if(files_, [&](const auto& item) {
          return item.second.state == State::kSameAsAnother &&
                 std::ranges::count(item.second.lookalikes, id) > 0;
        });
        ResumeWaiting();
      });
}

void ProbedFiles::YieldToWriters() {
  for (const auto& [id, file] : files_) {
    if (file.state == State::kProbed && file.held->has_lease &&
        ::fcntl(file.held->fd.get(), F_GETLEASE) != F_RDLCK)
      Release(id);
  }
}

// For a file on which the kernel grants no lease.
void ProbedFiles::CheckUnchanged(const FileId& id, File& file) {
  if (std::exchange(file.is_being_checked, true)) return;
  errands_.Run(
      file.name,
      [id, fd = std::make_shared<UniqueFd>(::fcntl(file.held->fd.get(), F_DUPFD_CLOEXEC, 0))] {
        struct stat status{};
        return ::fstat(fd->get(), &status) == 0 && FileId::Of(status) == id;
      },
      [this, id](bool is_unchanged) {
        const auto checked = files_.find(id);
        if (checked == files_.end()) return;
        checked->second.is_being_checked = false;
        if (!is_unchanged && checked->second.state == State::kProbed) Release(id);
      });
}

void ProbedFiles::Review(const std::set<FileId>& in_use) {
  const MonotonicTime now = Now();
  for (auto& [id, file] : files_) {
    if (in_use.contains(id)) file.used_at = now;
  }
  std::erase_if(files_, [&](const auto& item) {
    const File& file = item.second;
    // A failure that is forgotten is tried again.
    const bool is_stale =
        now - file.used_at > kKeepTime || (file.failure && now - file.offered_at > kRetryTime);
    return !file.held && file.state != State::kBusy && is_stale;
  });
  for (auto& [id, file] : files_) {
    if (file.state != State::kProbed) continue;
    const bool has_user = std::ranges::any_of(files_, [&, &probed = id](const auto& other) {
      return other.second.state == State::kSameAsAnother &&
             std::ranges::count(other.second.lookalikes, probed) > 0;
    });
    if (now - file.used_at > kKeepTime && !has_user) {
      Release(id);
    } else if (!file.held->has_lease) {
      CheckUnchanged(id, file);
    }
  }
}

void ProbedFiles::Describe(CudaActivity& activity, std::vector<Problem>& problems) const {
  std::map<std::string_view, std::uint64_t> functions;
  for (const auto& [id, file] : files_) {
    if (file.state == State::kProbed) functions[file.name] += file.held->sites.size();
    if (!file.failure) continue;
    const bool is_denied = file.failure->system_code == EACCES || file.failure->system_code == EPERM;
    problems.push_back({is_denied ? SourceState::kDenied : SourceState::kFailed,
                        Format("{}: {}", file.name, file.failure->message)});
  }
  for (const auto& [name, count] : functions) activity.files.push_back({std::string(name), count});
  if (functions.empty()) problems.push_back({SourceState::kAbsent, "no CUDA library has been found yet"});
}

}  // namespace rigwatch::sources::cuda
