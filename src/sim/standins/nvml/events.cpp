// XID events, from the lines appended to each GPU's file.
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <tuple>

#include "base/unique_fd.h"
#include "sim/standins/nvml/call.h"
#include "sim/standins/nvml/clocks.h"

namespace rigwatch::sim::nvml {

struct OpaqueEventSet {
 public:
  void Register(unsigned gpu) {
    const Folder folder = FolderOf({gpu});
    const bool is_watched = ::inotify_add_watch(changes_.get(), folder.path().c_str(), IN_MODIFY) >= 0;
    const std::size_t size_bytes = folder.Contents("xids").value_or("").size();
    const std::scoped_lock lock(mutex_);
    must_poll_ = must_poll_ || !is_watched;
    delivered_bytes_.try_emplace(gpu, size_bytes);
  }

  Return Wait(EventData& event, unsigned timeout_ms) {
    const auto now_ms = [] { return NowNs(CLOCK_MONOTONIC) / 1'000'000; };
    const std::int64_t deadline_ms = now_ms() + timeout_ms;
    while (!TakeEvent(event)) {
      const std::int64_t left_ms = deadline_ms - now_ms();
      if (left_ms <= 0) return kTimeout;
      pollfd changes{.fd = changes_.get(), .events = POLLIN};
      // As in the real library, a signal ends the wait.
      if (::poll(&changes, 1, static_cast<int>(std::min(left_ms, LongestSleepMs()))) < 0) return kTimeout;
      std::array<char, 4096> discarded;
      std::ignore = ::read(changes_.get(), discarded.data(), discarded.size());
    }
    return kSuccess;
  }

 private:
  std::map<unsigned, std::size_t> DeliveredBytes() {
    const std::scoped_lock lock(mutex_);
    return delivered_bytes_;
  }

  // Moves past a line. False if another thread that waits on this set took it first.
  bool Claim(unsigned gpu, std::size_t offset_bytes, std::size_t size_bytes) {
    const std::scoped_lock lock(mutex_);
    if (delivered_bytes_[gpu] != offset_bytes) return false;
    delivered_bytes_[gpu] += size_bytes;
    return true;
  }

  bool TakeEvent(EventData& event) {
    for (auto [gpu, offset_bytes] : DeliveredBytes()) {
      const std::string appended = FolderOf({gpu}).Contents("xids", offset_bytes).value_or("");
      for (std::string_view rest = appended;;) {
        // A line with no end yet is still being written.
        const std::string_view line = rest.substr(0, rest.find('\n') + 1);
        if (line.empty() || !Claim(gpu, offset_bytes, line.size())) break;
        offset_bytes += line.size();
        rest.remove_prefix(line.size());
        Rows rows = ParseRows(line);
        if (rows.empty()) continue;
        auto& row = rows.front();
        row.resize(3, kNoInstance);
        event = {HandleOf({gpu}), kXidEvent, row[0], static_cast<unsigned>(row[1]),
                 static_cast<unsigned>(row[2])};
        return true;
      }
    }
    return false;
  }

  std::int64_t LongestSleepMs() {
    const std::scoped_lock lock(mutex_);
    return must_poll_ ? 20 : 60'000;
  }

  // With inotify an idle wait costs nothing, so it does not blur a measurement of the caller.
  const UniqueFd changes_{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  std::mutex mutex_;
  bool must_poll_ = false;
  std::map<unsigned, std::size_t> delivered_bytes_;
};

Return nvmlDeviceGetSupportedEventTypes(Device device, std::uint64_t* mask) {
  return FromFiles(__func__, device, "supported_event_types", mask);
}

Return nvmlDeviceRegisterEvents(Device device, std::uint64_t mask, EventSet set) {
  return OnDevice(__func__, device, [&](const Folder& folder) {
    const Address address = *AddressOf(device);
    if (!set || address.mig_slot) return kInvalidArgument;
    std::uint64_t supported = 0;
    if (const Return code = folder.Read("supported_event_types", &supported); code != kSuccess) return code;
    if ((mask & ~supported) != 0) return kNotSupported;
    if ((mask & kXidEvent) != 0) set->Register(address.gpu);
    return kSuccess;
  });
}

Return nvmlEventSetCreate(EventSet* set) {
  return OnLibrary(__func__, [&] { return set ? Give(set, new OpaqueEventSet) : kInvalidArgument; });
}

Return nvmlEventSetWait_v2(EventSet set, EventData* event, unsigned timeout_ms) {
  return OnLibrary(__func__, [&] { return set && event ? set->Wait(*event, timeout_ms) : kInvalidArgument; });
}

Return nvmlEventSetFree(EventSet set) {
  return OnLibrary(__func__, [&] {
    if (!set) return kInvalidArgument;
    delete set;
    return kSuccess;
  });
}

}  // namespace rigwatch::sim::nvml
