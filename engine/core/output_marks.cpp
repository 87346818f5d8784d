#include "engine/core/output_marks.h"

#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "engine/base/text.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

struct OutputMarks {
  struct Mark {
    std::size_t offset;
    TaskId task;
    std::uint64_t step;
    StackId stack;
  };

  /// Their offsets count from the start of the buffer, since standard error may yet overtake it.
  Vector<Mark> buffered;
  std::size_t buffered_bytes = 0;
  std::uint32_t noted = 0;
  long start =
      -1;  ///< Of this run's part of the file. A worker that makes many runs lets their output pile up.
};

namespace {

/// Each takes a stack and a note.
constexpr std::uint32_t kMostMarks = 1 << 13;
constexpr long kMostBytesRead = 16L << 20;

long end_of_output() { return raw_syscall(SYS_lseek, STDOUT_FILENO, 0, SEEK_CUR); }

/// The last mark names no task, since it stands for all the rest.
void note_mark(OutputMarks& marks, std::size_t start, const OutputMarks::Mark& mark) {
  if (marks.noted == kMostMarks) return;
  const TaskId task = ++marks.noted == kMostMarks ? TaskId::none : mark.task;
  add_note(NoteKind::output, std::string_view(Text(mark.step)),
           {.task = task, .stack = mark.stack, .address = start + mark.offset});
}

}  // namespace

void mark_buffered_output(const Task& task) {
  OutputMarks& marks = *this_run().output_marks;
  const std::size_t size = __fpending(stdout);
  if (size < marks.buffered_bytes) {  // It has gone to another file.
    marks.buffered.clear();
    marks.buffered_bytes = 0;
  }
  if (size > marks.buffered_bytes)
    marks.buffered.push(
        {std::exchange(marks.buffered_bytes, size), task.id, lane().outcome.steps, task.stack});
}

void mark_written_output(const Task& task, std::size_t size) {
  const bool is_detailed = lane().order.detailed;
  if (!is_detailed && bubble().whole_program) return;
  OutputMarks& marks = *this_run().output_marks;
  if (!is_detailed && marks.start >= 0) return;
  const auto start = static_cast<std::size_t>(std::max(end_of_output() - static_cast<long>(size), 0L));
  if (marks.start < 0) marks.start = static_cast<long>(start);
  if (!is_detailed || marks.noted == kMostMarks) return;
  std::size_t known = 0;
  // The C library empties its buffer only once the write has returned.
  if (__fpending(stdout) == size) {
    for (const OutputMarks::Mark& mark : marks.buffered) note_mark(marks, start, mark);
    marks.buffered.clear();
    known = std::exchange(marks.buffered_bytes, 0);
  }
  if (known < size) note_mark(marks, start, {known, task.id, lane().outcome.steps, capture_stack()});
}

std::string_view output_of_run() {
  if (__fpending(stdout) != 0) fflush_unlocked(stdout);  // A parked task may hold the stream's lock.
  const OutputMarks* marks = this_run().output_marks.if_made();
  if (marks == nullptr || marks->start < 0) return {};
  const long size = std::clamp(end_of_output() - marks->start, 0L, kMostBytesRead);
  auto* text = static_cast<char*>(allocate_for_run(static_cast<std::size_t>(size)));
  return {text, static_cast<std::size_t>(
                    std::max(raw_syscall(SYS_pread64, STDOUT_FILENO, text, size, marks->start), 0L))};
}

}  // namespace reweave::engine
