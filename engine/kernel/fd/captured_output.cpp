#include "engine/kernel/fd/captured_output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "engine/core/output_marks.h"
#include "engine/core/state.h"

#include "engine/core/baton.h"
#include "engine/core/probe.h"
#include "engine/platform/file_key.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/debugging.h"

namespace reweave::engine {

struct CapturedOutput {
  std::array<std::uint64_t, 2> files{};  ///< As in Description.
  int source = -1;
  int mirror = -1;
  long mirrored = 0;
};

namespace {

CapturedOutput& captured_output() { return *worker.captured_output; }

}  // namespace

void note_captured_output() {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat status{};
    raw_syscall(SYS_fstat, fd, &status);
    captured_output().files[fd - STDOUT_FILENO] = file_key(status);
  }
}

void capture_and_mirror_output() {
  const long file = raw_syscall(SYS_memfd_create, "reweave output", 0);
  raw_syscall(SYS_fcntl, file, F_SETFL, O_APPEND);
  captured_output().mirror = hidden_duplicate(kDebuggerOutput);
  raw_syscall(SYS_close, kDebuggerOutput);
  captured_output().source = hidden_duplicate(static_cast<int>(file));
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) raw_syscall(SYS_dup2, file, fd);
  raw_syscall(SYS_close, file);
  note_captured_output();
}

void mirror_output() {
  if (captured_output().mirror < 0) return;
  if (!is_first_process()) return run_in_first_process([] { mirror_output(); });
  std::array<char, 512> buffer{};
  for (long size = 0; (size = raw_syscall(SYS_pread64, captured_output().source, buffer.data(), buffer.size(),
                                          captured_output().mirrored)) > 0;) {
    const long written =
        is_output_muted() ? size : raw_syscall(SYS_write, captured_output().mirror, buffer.data(), size);
    captured_output().mirrored += written > 0 ? written : size;
  }
}

void note_output_written(const Call& call, long result) {
  if ((call.number != SYS_write && call.number != SYS_writev) || call.fd() != STDOUT_FILENO) return;
  const Description* description = describe(STDOUT_FILENO);
  if (description != nullptr && description->file == captured_output().files[0])
    mark_written_output(call.task, static_cast<std::size_t>(result));
}

bool is_captured_output(const Description& description) {
  return std::ranges::find(captured_output().files, description.file) != captured_output().files.end();
}

/// exit() flushes the streams after the run has ended.
void stop_mirroring() {
  if (captured_output().mirror < 0) return;
  mirror_output();
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    const Description* description = describe(fd);
    if (description != nullptr && is_captured_output(*description))
      raw_syscall(SYS_dup2, captured_output().mirror, fd);
  }
}

const CapturedOutput& hand_over_captured_output() {
  if (is_first_process() && captured_output().mirror >= 0) {
    for (const int fd : {captured_output().source, captured_output().mirror})
      raw_syscall(SYS_fcntl, fd, F_SETFD, 0);
  }
  return make_for_run<CapturedOutput>(captured_output());
}

void take_over_captured_output(const CapturedOutput& old) { captured_output() = old; }

}  // namespace reweave::engine
