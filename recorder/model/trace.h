// What one run did: its events, and the tables that their numbers refer to.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/protocol/event.h"
#include "engine/protocol/operation.h"
#include "engine/protocol/outcome.h"
#include "engine/protocol/topic.h"

namespace reweave::recorder {

/// An address in the process that was recorded. Code addresses point into the instruction (a return
/// address less one), so they can be looked up as they are.
using Address = std::uint64_t;

struct Site {
  Op op{};
  Address code = 0;  ///< The call that announced the operation. It may be in a library; stacks tell more.
  bool operator==(const Site&) const = default;
};

struct ObjectInfo {
  ObjectKind kind{};
  Address address = 0;  ///< For ObjectKind::task, the TaskId. For a descriptor, its number.
  bool operator==(const ObjectInfo&) const = default;
};

/// Code addresses, innermost first.
using Stack = std::vector<Address>;

/// What reweave has to say, as data. report/wording/sentences.h puts it into words.
struct Message {
  Topic topic = Topic::none;
  std::string arguments;  ///< See Topic.

  bool operator==(const Message&) const = default;
};

inline std::string as_argument(std::string_view text) { return std::string(text) + kArgumentEnd; }
inline std::string as_argument(std::uint64_t number) { return as_argument(std::to_string(number)); }
inline std::string as_argument(Nanoseconds duration) { return as_argument(std::to_string(duration.count())); }
inline std::string as_argument(const Message& inner) {
  return kNestedMessage + as_argument(raw(inner.topic)) + inner.arguments +
         (inner.topic == Topic::none ? as_argument("") : "");
}

Message message(Topic topic, const auto&... arguments) {
  return {topic, (std::string() + ... + as_argument(arguments))};
}

struct Note {
  NoteKind kind{};
  TaskId task = TaskId::none;
  ObjectId object{};
  StackId stack{};
  Address address = 0;  ///< Of the data concerned, if any.
  std::string text;     ///< May hold any bytes that the program chose. With a topic, its arguments.
  Topic topic = Topic::none;

  [[nodiscard]] Message message() const { return {topic, text}; }
  [[nodiscard]] std::string first_argument() const { return text.substr(0, text.find(kArgumentEnd)); }
  /// A framework's. Its first argument tells it from others. If it has a task, `address` is the step that it
  /// followed.
  [[nodiscard]] bool is_assertion() const {
    return topic == Topic::assertion || topic == Topic::unplaced_assertion;
  }
  bool operator==(const Note&) const = default;
};

/// An executable or shared library that was mapped at [begin, end).
struct Module {
  std::string path;
  std::string build_id;  ///< In hexadecimal; empty if it has none.
  Address bias = 0;      ///< What was added to the addresses in the file.
  Address begin = 0;
  Address end = 0;
  bool operator==(const Module&) const = default;
};

/// What debug information says of an address. Unknown parts are empty or 0.
struct SourceLocation {
  std::string name;  ///< The function; for a data address, the variable, such as "forks[1].mu".
  std::string file;
  std::uint32_t line = 0;
  std::string text;  ///< That line of source, kept for the user's own files.
  bool operator==(const SourceLocation&) const = default;
};

struct Trace {
  std::vector<std::uint8_t> events;
  /// Indexed by ID. Entry 0 of each stands for "none".
  std::vector<Site> sites{1};
  std::vector<ObjectInfo> objects{1};
  std::vector<Stack> stacks{1};
  std::vector<Note> notes;
  std::vector<Module> modules;  ///< The executable comes first.
  /// For each address that could be resolved: the innermost inlined function, then those around it.
  /// Filled in before a recording is stored, so that reading it needs neither program nor source.
  std::map<Address, std::vector<SourceLocation>> symbols;

  [[nodiscard]] EventReader read() const { return EventReader(events); }
  [[nodiscard]] const Site& site(SiteId id) const { return sites.at(raw(id)); }
  [[nodiscard]] const ObjectInfo& object(ObjectId id) const { return objects.at(raw(id)); }
  [[nodiscard]] const Stack& stack(StackId id) const { return stacks.at(raw(id)); }

  void append(const Event& event) {
    std::array<std::uint8_t, kMaxEventBytes> buffer{};
    events.insert(events.end(), buffer.data(), encode(event, buffer.data()));
  }

  /// The first note of a kind, or null.
  [[nodiscard]] const Note* note(NoteKind kind) const {
    for (const Note& candidate : notes) {
      if (candidate.kind == kind) return &candidate;
    }
    return nullptr;
  }

  [[nodiscard]] std::vector<Message> messages(NoteKind kind) const {
    std::vector<Message> found;
    for (const Note& candidate : notes) {
      if (candidate.kind == kind) found.push_back(candidate.message());
    }
    return found;
  }

  /// The program's own text in each note of a kind, or else the note's first argument.
  [[nodiscard]] std::vector<std::string> texts(NoteKind kind) const {
    std::vector<std::string> found;
    for (const Note& candidate : notes) {
      if (candidate.kind == kind)
        found.push_back(candidate.topic == Topic::none ? candidate.text : candidate.first_argument());
    }
    return found;
  }

  bool operator==(const Trace&) const = default;
};

}  // namespace reweave::recorder
