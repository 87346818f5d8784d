// Recording files and the messages inside them: round trips, damage, and limits.
#include <rapidcheck.h>

#include <cstring>

#include "recorder/archive/codec.h"
#include "recorder/archive/recording_file.h"
#include "tests/archive/fixture.h"

namespace reweave::test {
namespace {

namespace stored = recorder::stored;
namespace limit = recorder::limit;

template <class Value>
Value any() {
  return *rc::gen::arbitrary<Value>();
}

template <class Number>
Number below(std::size_t count) {
  return static_cast<Number>(*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, count)));
}

Event any_event(const recorder::Trace& trace) {
  Event event{below<EventKind>(kEventKinds), below<std::uint8_t>(16), below<TaskId>(1000),
              below<std::uint32_t>(trace.sites.size()), below<std::uint64_t>(trace.objects.size())};
  if (event.kind == EventKind::stack) event.value = below<std::uint64_t>(trace.stacks.size());
  if (event.kind == EventKind::clock || event.kind == EventKind::choice) {
    event.detail = any<std::uint32_t>();
    event.value = any<std::uint64_t>();
  }
  return event;
}

Recording any_recording() {
  Recording recording = sample(below<std::uint32_t>(1000), below<Ending>(raw(Ending::diverged) + 1), 0);
  recording.launch.command = any<std::vector<std::string>>();
  recording.launch.test = any<std::string>();
  recording.input.bytes = any<std::string>();
  recording.run.output = any<std::string>();
  recording.run.outcome.code = static_cast<std::int32_t>(any<std::uint32_t>());
  recorder::Trace& trace = recording.run.trace;
  for (int i = below<int>(20); i > 0; --i) {
    trace.sites.push_back({below<Op>(kOpTraits.size()), any<std::uint64_t>()});
    trace.objects.push_back({below<ObjectKind>(kObjectKindNames.size()), any<std::uint64_t>()});
    trace.stacks.emplace_back(below<std::size_t>(4), any<std::uint64_t>());
    trace.notes.push_back({.kind = below<NoteKind>(kNoteKinds), .text = any<std::string>()});
    trace.symbols[any<std::uint64_t>()].resize(below<std::size_t>(3), {.line = any<std::uint32_t>()});
  }
  for (int i = below<int>(60); i > 0; --i) trace.append(any_event(trace));
  return recording;
}

Recording decode(const recorder::Encoded& parts) {
  recorder::FrameReader run(parts.run);
  return recorder::decode_recording(parts.summary, parts.program, parts.symbols, run);
}

class Format : public ArchiveTest {
 protected:
  void SetUp() override {
    recorder::write_recording_file(file(), sample(1));
    sound_ = read_file(file());
  }

  [[nodiscard]] std::string file() const { return folder() / "bug.rwv"; }
  [[nodiscard]] const std::string& sound() const { return sound_; }

  /// Why a file with these bytes is refused; empty if it is not.
  [[nodiscard]] std::string refusal(std::string_view bytes) const {
    // ext4 flushes a file that is truncated and written again.
    std::filesystem::remove(file());
    write_file(file(), bytes);
    try {
      recorder::read_recording_file(file());
      return "";
    } catch (const Error& problem) {
      return problem.what();
    }
  }

  template <class Number>
  [[nodiscard]] std::string with(std::size_t offset, Number number) const {
    std::string bytes = sound_;
    std::memcpy(&bytes.at(offset), &number, sizeof number);
    return bytes;
  }

 private:
  std::string sound_;
};

/// The messages of a run, to be changed and then framed with valid checksums.
struct Forgery {
  Forgery() {
    recorder::FrameReader frames(parts.run);
    recorder::parse(frames.next(limit::kMessageBytes), run);
    recorder::parse(frames.next(limit::kMessageBytes), tables);
    recorder::parse(frames.next(limit::kMessageBytes), events);
  }

  void read() {
    parts.run.clear();
    for (const std::string& message :
         {run.SerializeAsString(), tables.SerializeAsString() + after_tables, events.SerializeAsString()}) {
      recorder::append_frame(parts.run, message, limit::kMessageBytes);
    }
    recorder::check_identity(parts.summary, decode(parts));
  }

  recorder::Encoded parts = recorder::encode_recording(sample(1));
  stored::Run run;
  stored::Tables tables;
  std::string after_tables;
  stored::Events events;
};

TEST(Encoding, AnyRecordingComesBackTheSame) {
  const auto property = [] {
    Recording recording = any_recording();
    recording.id = to_string(recorder::identify(recording));
    RC_ASSERT(decode(recorder::encode_recording(recording)) == recording);
  };
  ::setenv("RC_PARAMS", "seed=1", 0);
  EXPECT_TRUE(rc::check(property));
}

TEST(Encoding, WhatDecidesAReplayDecidesTheId) {
  const std::vector<std::function<void(Recording&)>> changes = {
      [](Recording& changed) { changed.launch.command = {"./shop", "--orders2", ""}; },
      [](Recording& changed) { changed.launch.test = "Shop.Audit"; },
      [](Recording& changed) { changed.build_id = "ff"; },
      [](Recording& changed) { changed.input.bytes += 'x'; },
      [](Recording& changed) { changed.input.ended = true; },
      [](Recording& changed) { ++changed.run.settings.data_seed; },
      [](Recording& changed) { ++changed.run.learned.back(); },
      [](Recording& changed) { changed.run.trace.notes.push_back({.kind = NoteKind::test_input}); },
      [](Recording& changed) { changed.run.trace.append({.kind = EventKind::choice, .value = 1}); },
  };
  std::set<recorder::RecordingId> ids = {recorder::identify(sample(1))};
  for (const auto& change : changes) {
    Recording recording = sample(1);
    change(recording);
    ids.insert(recorder::identify(recording));
  }
  EXPECT_EQ(ids.size(), changes.size() + 1);
}

TEST(Encoding, ContentsWithValidChecksumsAreStillNotTrusted) {
  EXPECT_NO_THROW(Forgery().read());
  const std::vector<std::pair<std::string, std::function<void(Forgery&)>>> forgeries = {
      {"bytes of events, and the limit is", [](Forgery& f) { f.run.set_event_bytes(1ULL << 40); }},
      {"cut short", [](Forgery& f) { f.run.set_event_bytes(4'000'000'000); }},
      {"too many events", [](Forgery& f) { f.run.set_event_bytes(4); }},
      {"unknown clock policy", [](Forgery& f) { f.run.mutable_settings()->set_clock(256); }},
      {"refers to a stack", [](Forgery& f) { f.run.mutable_notes(0)->set_stack(2); }},
      {"columns differ", [](Forgery& f) { f.tables.set_stack_depths(1, 4'000'000'000); }},
      {"unknown operation", [](Forgery& f) { f.tables.set_site_ops(1, 200); }},
      {"lacks a table", [](Forgery& f) { f.tables.Clear(); }},
      {"columns differ", [](Forgery& f) { f.events.add_values(0); }},
      {"refers to an object", [](Forgery& f) { f.events.set_values(1, 1ULL << 32); }},
      {"tasks, and the limit is", [](Forgery& f) { f.events.set_tasks(1, 4'000'000'000); }},
      {"unknown kind of event", [](Forgery& f) { f.events.mutable_tags()->at(0) = 15; }},
      {"do not match its ID", [](Forgery& f) { f.events.set_tasks(1, 1); }},
      {"do not match its ID", [](Forgery& f) { f.parts.summary.set_test("./harmless"); }},
      {"date is impossible", [](Forgery& f) { f.parts.summary.set_created(-1); }},
      {"malformed", [](Forgery& f) { f.parts.program.pop_back(); }},
      // Field 1, holding 2^25 zeros: 32 MiB that compress to almost nothing.
      {"stack frames, and the limit is",
       [](Forgery& f) { f.after_tables = "\x0a\x80\x80\x80\x10" + std::string(1 << 25, '\0'); }},
      {"source locations, and the limit is",
       [](Forgery& f) {
         for (std::uint64_t i = 0; i < limit::kItems.most; ++i) f.parts.symbols.append("\x0a\x00", 2);
       }},
  };
  for (const auto& [cause, change] : forgeries) {
    Forgery forgery;
    change(forgery);
    EXPECT_THAT([&] { forgery.read(); }, ThrowsMessage<recorder::Damaged>(HasSubstr(cause)));
  }
}

TEST(Encoding, AFramesStatedSizeIsCheckedBeforeItIsBelieved) {
  for (const auto& [size, cause] :
       {std::pair{0xf0000000U, "and the limit is"}, {0x30000000U, "impossible size"}}) {
    std::string frame;
    recorder::append_frame(frame, std::string(1000, 'a'), limit::kMessageBytes);
    std::memcpy(&frame[12], &size, sizeof size);
    const std::uint64_t checksum = recorder::hash_bytes(std::string_view(frame).substr(8));
    std::memcpy(frame.data(), &checksum, sizeof checksum);
    EXPECT_THAT([&] { recorder::FrameReader(frame).next(limit::kMessageBytes); },
                ThrowsMessage<recorder::Damaged>(HasSubstr(cause)));
  }
}

TEST_F(Format, EveryTruncationOfAFileIsRefused) {
  EXPECT_EQ(refusal(sound()), "");
  for (std::size_t size = 4; size < sound().size(); ++size) {
    ASSERT_THAT(refusal(sound().substr(0, size)), HasSubstr("cut short")) << size;
  }
  EXPECT_THAT(refusal(sound() + "x"), HasSubstr("goes on after"));
}

TEST_F(Format, AFlippedBitInAnyByteOfAFileIsRefused) {
  for (std::size_t offset = 0; offset < sound().size(); ++offset) {
    ASSERT_THAT(refusal(with(offset, static_cast<char>(sound()[offset] ^ (1 << (offset % 8))))),
                HasSubstr(file()))
        << offset;
  }
}

TEST_F(Format, AFilesHeaderIsCheckedFirst) {
  EXPECT_THAT(refusal(with<std::uint32_t>(8, 3)), HasSubstr("format version 3"));
  EXPECT_THAT(refusal(with<std::uint32_t>(12, 4'000'000'000)), HasSubstr("cut short"));
  EXPECT_THAT(refusal(with<std::uint64_t>(16, 1ULL << 40)), HasSubstr("and the limit is"));
  EXPECT_THAT(refusal(std::string(sound()).erase(4, 1)), HasSubstr("text mode"));
}

}  // namespace
}  // namespace reweave::test
