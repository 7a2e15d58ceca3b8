#pragma once

#include <sys/types.h>

#include <map>

#include "base/clock.h"
#include "base/unique_fd.h"

namespace rigwatch::heads {

// A child that does nothing but hear signals. One that it hears too was sent to the whole process group or
// cgroup, and so has reached the command already; many programs take a second one as "do not save, just go".
class Witness {
 public:
  // The caller must have only one thread. If there can be no child, it hears nothing.
  Witness();
  ~Witness();
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  pid_t pid() const { return pid_; }
  void NoteReaped() { pid_ = -1; }

  // For a signal that the caller has just taken. It waits a moment for the child.
  bool HasHeard(int number);

 private:
  pid_t pid_ = -1;
  UniqueFd reports_;
  std::map<int, MonotonicTime> heard_at_;
};

}  // namespace rigwatch::heads
