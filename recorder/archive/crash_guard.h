// LMDB trusts its file. A damaged page header sends it to a wild address or trips one of its assertions, and
// a file that shrinks under its mapping raises SIGBUS. Nothing can be unwound from there, but the user can
// still be told the cause. No data is at risk: the mapping is read-only, and an open transaction is dropped.
#pragma once

#include <string>

namespace reweave::recorder {

/// While one lives, a fault in its thread prints `message` on standard error and exits with status 2.
class CrashGuard {
 public:
  /// `message` must outlive the guard.
  explicit CrashGuard(const std::string& message);
  ~CrashGuard();
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;

 private:
  const std::string* outer_;
};

/// What a fault does. Returns if this thread has no guard.
void exit_if_guarded();

}  // namespace reweave::recorder
