#include "engine/memory/weak_notes.h"

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/memory/hookless_order.h"
#include "engine/memory/store_buffers.h"

namespace reweave::engine::memory {
namespace {

/// A search makes a few departures in a run, but a schedule file may ask for any number.
constexpr std::uint32_t kMostExplainedDepartures = 8;

bool may_explain() {
  return detector_state().explains_weak_memory &&
         detector_state().explained_departures++ < kMostExplainedDepartures;
}

/// The atomic's type is not known. Small numbers are given in decimal, with a sign if an int would have one,
/// and others in hexadecimal, which suits pointers and packed fields.
Text value_text(Value value, std::size_t size) {
  constexpr Value kSmall = 1 << 24;
  constexpr int kDigitsOfHalf = 16;
  if (value < kSmall) return Text(static_cast<std::uint64_t>(value));
  const Value negated = (~value + 1) & (~Value{0} >> (8 * (sizeof(Value) - size)));
  if (negated < kSmall) return Text("-", static_cast<std::uint64_t>(negated));
  Text text("0x");
  bool has_begun = false;
  for (int digit = 2 * kDigitsOfHalf; digit-- != 0;) {
    const auto nibble = static_cast<std::size_t>(value >> (4 * digit)) & 0xf;
    has_begun = has_begun || nibble != 0;
    if (has_begun) text.add(std::string_view("0123456789abcdef").substr(nibble, 1));
  }
  return text;
}

std::string_view name_of_operation(Op op) {
  if (op == Op::compare_exchange) return "compare-exchange";
  return op == Op::atomic_load ? "load" : "read-modify-write";
}

std::string_view name_of_store(const Store& store) { return store.is_update ? "read-modify-write" : "store"; }

NoteDetails place_of(TaskState& self, const Atomic& atomic) {
  return {
      .task = self.task->id, .stack = stack_of(self.calls.origin(atomic.code)), .address = atomic.address};
}

NoteDetails place_of(const Store& store) { return {.task = store.writer, .stack = stack_of(store.origin)}; }

}  // namespace

void note_stale_access(TaskState& self, const Atomic& atomic, const Effect& effect, const Store& source,
                       const Store& missed) {
  if (const std::string_view unseen = source_of_unseen_order(); !unseen.empty()) {
    add_note(NoteKind::cause, Message(Topic::undecided_stale_read, unseen), place_of(self, atomic));
    add_note(NoteKind::advice, Topic::undecided_advice);
    end_run(Ending::unmodelled);
  }
  note_doubt(missed.marks.front());
  if (!may_explain()) return;
  if (effect.reads) {
    const bool has_writer = source.writer != TaskId::none;
    add_note(NoteKind::weak_memory,
             Message(has_writer ? Topic::stale_read : Topic::stale_initial_value, effect.order.name(),
                     name_of_operation(atomic.op), value_text(effect.before, atomic.size)),
             place_of(self, atomic));
    if (has_writer) {
      add_note(NoteKind::related, Message(Topic::stale_source, source.order.name(), name_of_store(source)),
               place_of(source));
    }
  } else {
    add_note(NoteKind::weak_memory,
             Message(Topic::early_store, effect.order.name(), value_text(effect.after, atomic.size)),
             place_of(self, atomic));
  }
  add_note(NoteKind::related,
           Message(effect.reads ? Topic::missed_store : Topic::overwriting_store,
                   value_text(missed.value, atomic.size), missed.order.name(), name_of_store(missed)),
           place_of(missed));
  add_note(NoteKind::related, x86_allows_last_access() ? Topic::x86_can : Topic::x86_cannot);
}

void note_spurious_failure(TaskState& self, const Atomic& atomic, Value expected) {
  if (!may_explain()) return;
  add_note(NoteKind::weak_memory, Message(Topic::spurious_failure, value_text(expected, atomic.size)),
           place_of(self, atomic));
  add_note(NoteKind::related, Topic::x86_never_fails);
}

}  // namespace reweave::engine::memory
