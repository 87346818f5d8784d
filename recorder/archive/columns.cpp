#include "recorder/archive/columns.h"

#include <numeric>
#include <utility>

#include "recorder/archive/messages.h"

namespace reweave::recorder {
namespace {

using Differences = google::protobuf::RepeatedField<std::int64_t>;

/// Addresses take six bytes or more as varints, but neighbours in a column are close to each other.
class AddressWriter {
 public:
  explicit AddressWriter(Differences* column) : column_(column) {}
  void add(Address address) {
    column_->Add(static_cast<std::int64_t>(address - last_));
    last_ = address;
  }

 private:
  Differences* column_;
  Address last_ = 0;
};

class AddressReader {
 public:
  AddressReader(const Differences& column, std::uint64_t expected) : next_(column.begin()) {
    if (static_cast<std::uint64_t>(column.size()) != expected) throw Damaged("its columns differ in length");
  }
  Address next() { return last_ += static_cast<Address>(*next_++); }

 private:
  Differences::const_iterator next_;
  Address last_ = 0;
};

void check_task(std::uint64_t task) {
  if (task != raw(TaskId::none)) limit::kTasks.check(task);
}

void check_index(std::uint64_t index, std::size_t size, const char* what) {
  if (index >= size) throw Damaged(std::string("it refers to ") + what + " that it does not have");
}

void check_references(const Event& event, const Trace& trace) {
  if (raw(event.task) >= limit::kTasks.most) check_task(raw(event.task));
  switch (event.kind) {
    case EventKind::step:
    case EventKind::block:
    case EventKind::pending:
      check_index(event.detail, trace.sites.size(), "a site");
      [[fallthrough]];
    case EventKind::also:
      check_index(event.value, trace.objects.size(), "an object");
      break;
    case EventKind::stack:
      check_index(event.value, trace.stacks.size(), "a stack");
      break;
    case EventKind::spawn:
      check_task(event.value);
      break;
    case EventKind::wake:
      if (event.flags == raw(Waker::task)) check_task(event.value);
      break;
    default:
      enumerator<EventKind>(raw(event.kind), kEventKinds, "kind of event");
  }
}

void check_tables(const Trace& trace) {
  if (trace.sites.empty() || trace.objects.empty() || trace.stacks.empty()) throw Damaged("it lacks a table");
  for (const Site& site : trace.sites) enumerator<Op>(raw(site.op), kOpTraits.size(), "operation");
  for (const ObjectInfo& object : trace.objects) {
    enumerator<ObjectKind>(raw(object.kind), kObjectKindNames.size(), "kind of object");
  }
  for (const Note& note : trace.notes) {
    enumerator<NoteKind>(raw(note.kind), kNoteKinds, "kind of note");
    check_task(raw(note.task));
    check_index(raw(note.object), trace.objects.size(), "an object");
    check_index(raw(note.stack), trace.stacks.size(), "a stack");
  }
}

void append_tables(std::string& out, const Run& run) {
  stored::Tables tables;
  AddressWriter sites(tables.mutable_site_addresses());
  for (const auto& [op, code] : run.trace.sites) {
    tables.add_site_ops(raw(op));
    sites.add(code);
  }
  AddressWriter objects(tables.mutable_object_addresses());
  for (const auto& [kind, address] : run.trace.objects) {
    tables.add_object_kinds(raw(kind));
    objects.add(address);
  }
  AddressWriter stacks(tables.mutable_stack_addresses());
  for (const Stack& stack : run.trace.stacks) {
    tables.add_stack_depths(static_cast<std::uint32_t>(stack.size()));
    for (const Address address : stack) stacks.add(address);
  }
  AddressWriter learned(tables.mutable_learned());
  for (const std::uint64_t fact : run.learned) learned.add(fact);

  const std::string message = tables.SerializeAsString();
  limit::kMessageBytes.check(message.size());
  check_column_lengths(message);
  append_frame(out, message, limit::kMessageBytes);
}

void read_tables(std::string_view message, Run& run) {
  check_column_lengths(message);
  stored::Tables tables;
  parse(message, tables);
  Trace& trace = run.trace;

  AddressReader sites(tables.site_addresses(), tables.site_ops_size());
  trace.sites.clear();
  trace.sites.reserve(tables.site_ops_size());
  for (const std::uint32_t op : tables.site_ops()) {
    trace.sites.push_back({enumerator<Op>(op, kOpTraits.size(), "operation"), sites.next()});
  }

  AddressReader objects(tables.object_addresses(), tables.object_kinds_size());
  trace.objects.clear();
  trace.objects.reserve(tables.object_kinds_size());
  for (const std::uint32_t kind : tables.object_kinds()) {
    trace.objects.push_back(
        {enumerator<ObjectKind>(kind, kObjectKindNames.size(), "kind of object"), objects.next()});
  }

  const auto& depths = tables.stack_depths();
  AddressReader stacks(tables.stack_addresses(), std::accumulate(depths.begin(), depths.end(), 0ULL));
  trace.stacks.clear();
  trace.stacks.reserve(depths.size());
  for (const std::uint32_t depth : depths) {
    for (Address& address : trace.stacks.emplace_back(depth)) address = stacks.next();
  }

  AddressReader learned(tables.learned(), tables.learned_size());
  run.learned.resize(tables.learned_size());
  for (std::uint64_t& fact : run.learned) fact = learned.next();
}

void append_events(std::string& out, const Trace& trace) {
  stored::Events chunk;
  std::string message;
  const auto flush = [&] {
    chunk.SerializeToString(&message);
    append_frame(out, message, limit::kChunkBytes);
    chunk.Clear();
  };
  std::uint64_t clock = 0;
  Event event;
  for (EventReader in = trace.read(); in.next(event);) {
    check_references(event, trace);
    if (event.kind == EventKind::clock) event.value -= std::exchange(clock, event.value);
    chunk.mutable_tags()->push_back(static_cast<char>(raw(event.kind) | (event.flags << 4)));
    chunk.add_tasks(raw(event.task));
    chunk.add_details(event.detail);
    chunk.add_values(event.value);
    if (chunk.tags().size() == limit::kChunkEvents.most) flush();
  }
  if (!chunk.tags().empty()) flush();
}

void read_events(FrameReader& frames, std::uint64_t event_bytes, Trace& trace) {
  limit::kEventBytes.check(event_bytes);
  // An event takes at least four bytes in a chunk.
  if (event_bytes > frames.capacity() / 4 * kMaxEventBytes) throw Damaged("it is cut short");
  trace.events.reserve(event_bytes);

  stored::Events chunk;
  std::vector<std::uint8_t> buffer;
  std::uint64_t clock = 0;
  while (!frames.done()) {
    parse(frames.next(limit::kChunkBytes), chunk);
    limit::kChunkEvents.check(chunk.tags().size());
    const int count = static_cast<int>(chunk.tags().size());
    if (count == 0 || chunk.tasks_size() != count || chunk.details_size() != count ||
        chunk.values_size() != count) {
      throw Damaged("its columns differ in length");
    }
    buffer.resize(count * kMaxEventBytes);
    std::uint8_t* end = buffer.data();
    for (int i = 0; i < count; ++i) {
      const auto tag = static_cast<std::uint8_t>(chunk.tags()[i]);
      Event event{static_cast<EventKind>(tag & 0xf), static_cast<std::uint8_t>(tag >> 4),
                  TaskId{chunk.tasks(i)}, chunk.details(i), chunk.values(i)};
      if (event.kind == EventKind::clock) event.value = clock += event.value;
      check_references(event, trace);
      end = encode(event, end);
    }
    if (trace.events.size() + (end - buffer.data()) > event_bytes) throw Damaged("it has too many events");
    trace.events.insert(trace.events.end(), buffer.data(), end);
  }
  if (trace.events.size() != event_bytes) throw Damaged("it is cut short");
}

}  // namespace

std::uint64_t whole_event_bytes(const Trace& trace) {
  std::array<std::uint8_t, kMaxEventBytes> buffer{};
  std::uint64_t total = 0;
  Event event;
  for (EventReader in = trace.read(); in.next(event);) total += encode(event, buffer.data()) - buffer.data();
  return total;
}

void append_columns(std::string& out, const Run& run) {
  limit::kEventBytes.check(run.trace.events.size());
  check_tables(run.trace);
  append_tables(out, run);
  append_events(out, run.trace);
}

void read_columns(FrameReader& frames, std::uint64_t event_bytes, Run& run) {
  read_tables(frames.next(limit::kMessageBytes), run);
  check_tables(run.trace);
  read_events(frames, event_bytes, run.trace);
}

}  // namespace reweave::recorder
