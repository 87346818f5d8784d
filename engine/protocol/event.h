// The events of a trace, and the compact form in which they are held in memory: a tag byte and three
// variable-length numbers, which for most events makes four bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "engine/protocol/choice.h"
#include "engine/protocol/ids.h"

namespace reweave {

/// Recordings store these numbers, so enumerators are only ever appended.
enum class EventKind : std::uint8_t {
  step,    ///< `task` was chosen, and performs site() on object(). Flags: step_flag.
  choice,  ///< `task` took alternative `value` of `detail`. Flags: a ChoiceKind.
  /// `task` cannot perform site() on object() yet. Flags: a Blocking. If that is `runnable`, it never will,
  /// since its process is ending.
  block,
  wake,    ///< `task` can go on. Flags: a Waker; for Waker::task, `value` is that task.
  clock,   ///< The clock moved to `value` nanoseconds after the start. Flags: a ClockMove.
  settle,  ///< Every task is durably blocked or finished.
  spawn,   ///< `task` was started by the task `value`. Flags: kStartsProcess.
  finish,  ///< `task` ended.
  fail,    ///< The attempt in `task`'s last step did not succeed, or timed out.
  also,    ///< `task`'s last step touched object() as well. Flags: an Access.
  stack,   ///< `task`'s next step, block, pending or handler event has the stack `value`. Detailed runs only.
  pending,  ///< When the run ended, `task` was about to perform site() on object(). Flags: a Blocking.
  result,   ///< `task`'s last step gave `value`. Flags: a ResultKind.
  handler,  ///< About `task`'s handler of the signal `value`. Flags: a HandlerStage.
};
inline constexpr std::uint8_t kEventKinds = raw(EventKind::handler) + 1;

/// What the value of a result is. It is never a byte that the program has read, written or sent.
enum class ResultKind : std::uint8_t {
  error,       ///< Linux's number for it.
  bytes,       ///< How many were read or written.
  descriptor,  ///< The one that was made.
  ready,       ///< How many descriptors a poll found ready.
  signal,      ///< The one that was sent or taken.
  dropped,     ///< The datagram found its receiver's buffer full. There is no value.
  // Of an atomic, extended by its sign. Detailed runs only.
  loaded,  ///< What it saw, if it wrote nothing.
  stored,  ///< What it wrote.
};

enum class HandlerStage : std::uint8_t {
  enter,       ///< It begins.
  leave,       ///< It returns.
  break_call,  ///< The call that the last one interrupted fails with EINTR. There is no value.
};

namespace step_flag {
inline constexpr std::uint8_t kPreemption = 1;  ///< The task before could have gone on, and had not yielded.
inline constexpr std::uint8_t kSpurious = 2;    ///< The task left its wait although nothing had woken it.
}  // namespace step_flag

/// The spawned task is the first of a new process.
inline constexpr std::uint8_t kStartsProcess = 1;

enum class Blocking : std::uint8_t { durable, external, runnable, spinning };
enum class Waker : std::uint8_t { task, clock, outside, settle };

enum class ClockMove : std::uint8_t {
  jump,       ///< The bubble had settled.
  past_spin,  ///< Tasks kept running without getting anywhere.
  real,       ///< It followed real time while a task was externally blocked.
  late,       ///< Chosen by the strategy, while tasks were runnable.
};

struct Event {
  EventKind kind{};
  std::uint8_t flags = 0;  ///< Four bits.
  TaskId task{};
  std::uint32_t detail = 0;
  std::uint64_t value = 0;

  [[nodiscard]] SiteId site() const { return SiteId{detail}; }
  [[nodiscard]] ObjectId object() const { return static_cast<ObjectId>(value); }
  [[nodiscard]] VirtualTime time() const {
    return VirtualTime{Nanoseconds{static_cast<std::int64_t>(value)}};
  }
  [[nodiscard]] bool has(std::uint8_t flag) const { return (flags & flag) != 0; }

  /// Whether it names an operation that its task was about to perform, and never did.
  [[nodiscard]] bool is_left_undone() const {
    return kind == EventKind::pending || (kind == EventKind::block && flags == raw(Blocking::runnable));
  }

  /// The choice that this event records, if any. A spurious wakeup is stored as a flag on its step, and a
  /// late timer as its move of the clock. A kind that only a later release knows gives nothing.
  [[nodiscard]] std::optional<Choice> choice() const {
    if (kind == EventKind::choice && flags < kChoiceKinds)
      return Choice{static_cast<ChoiceKind>(flags), value};
    if (kind == EventKind::step && has(step_flag::kSpurious)) return Choice{ChoiceKind::spurious_wakeup, 1};
    if (kind == EventKind::clock && flags == raw(ClockMove::late)) return Choice{ChoiceKind::late_timer, 1};
    return std::nullopt;
  }

  /// The kind of that choice, if it is a departure.
  [[nodiscard]] std::optional<ChoiceKind> departure() const {
    const std::optional<Choice> made = choice();
    return made && made->is_departure() ? std::optional(made->kind) : std::nullopt;
  }

  /// Whether a replay must be told this event, as opposed to working it out.
  [[nodiscard]] bool is_decision() const {
    return kind == EventKind::step || kind == EventKind::choice ||
           (kind == EventKind::wake && flags == raw(Waker::outside)) ||
           (kind == EventKind::clock && (flags == raw(ClockMove::real) || flags == raw(ClockMove::late)));
  }

  bool operator==(const Event&) const = default;
};

inline constexpr std::size_t kMaxEventBytes = 1 + 5 + 5 + 10;

constexpr std::uint32_t tag_of(EventKind kind, std::uint8_t flags) {
  return raw(kind) | (static_cast<std::uint32_t>(flags) << 4);
}

/// The four bytes of an event but for its tag, or 0 if its numbers do not fit a byte each.
constexpr std::uint32_t short_form(std::uint32_t task, std::uint32_t detail, std::uint32_t value) {
  return (task | detail | value) < 0x80 ? (task << 8) | (detail << 16) | (value << 24) : 0;
}

/// Writes `event` at `out`, which has room for kMaxEventBytes, and returns the end.
[[gnu::always_inline]] inline std::uint8_t* encode(const Event& event, std::uint8_t* out) {
  const std::uint32_t tag = tag_of(event.kind, event.flags);
  if ((raw(event.task) | event.detail | event.value) < 0x80) [[likely]] {
    const auto word =
        static_cast<std::uint32_t>(tag | (raw(event.task) << 8) | (event.detail << 16) | (event.value << 24));
    std::memcpy(out, &word, sizeof word);
    return out + sizeof word;
  }
  const auto put = [&out](std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) *out++ = static_cast<std::uint8_t>(number | 0x80);
    *out++ = static_cast<std::uint8_t>(number);
  };
  *out++ = static_cast<std::uint8_t>(tag);
  put(raw(event.task));
  put(event.detail);
  put(event.value);
  return out;
}

/// Reads events back, as in `for (EventReader in(bytes); in.next(event);)`. Stops at a truncated event.
class EventReader {
 public:
  EventReader() = default;
  explicit EventReader(std::span<const std::uint8_t> bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool next(Event& event) {
    if (at_ == end_) return false;
    const std::uint8_t tag = *at_++;
    std::uint64_t task = 0;
    std::uint64_t detail = 0;
    std::uint64_t value = 0;
    if (!number(task) || !number(detail) || !number(value)) return false;
    event = {static_cast<EventKind>(tag & 0xf), static_cast<std::uint8_t>(tag >> 4),
             static_cast<TaskId>(task), static_cast<std::uint32_t>(detail), value};
    return true;
  }

 private:
  bool number(std::uint64_t& out) {
    for (unsigned shift = 0; at_ != end_ && shift < 64; shift += 7) {
      const std::uint8_t byte = *at_++;
      out |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  const std::uint8_t* at_ = nullptr;
  const std::uint8_t* end_ = nullptr;
};

}  // namespace reweave
