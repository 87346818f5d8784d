#include "tests/archive/samples.h"

#include <cstring>

namespace reweave::test {

using recorder::Archive;
using recorder::Recording;

Recording sample(std::uint32_t number, Ending ending, std::uint32_t steps) {
  Recording recording{
      .created = kSampleDate + std::chrono::seconds(number),
      .launch = {.command = {"./shop", "--orders", "2"}, .directory = "/home/shop", .wrapped = "/bin/shop"},
      .build_id = "5ca1ab1e",
      .input = {.bytes = std::string("in\0\xff", 4), .ended = false},
      .origin = {.seed = 7,
                 .run_number = number,
                 .strategy = Strategy::pct,
                 .shrunk_from = "0123456789abcdef"},
      .cause = ending == Ending::completed ? "" : "shop.cpp:33",
      .run = {.settings =
                  {.clock = Clock::late, .races = Races::report, .cpus = 4, .patience = 3, .data_seed = 9},
              .outcome = {.ending = ending,
                          .traits = trait::kUsedTimers,
                          .tasks = 2,
                          .steps = steps,
                          .preemptions = 1,
                          .spurious_wakeups = 2,
                          .late_timers = 3,
                          .trace_hash = fold(1, number)},
              .output = "order " + std::to_string(number) + "\n",
              .learned = {5, 0xffffffffffffff00}}};
  recorder::Trace& trace = recording.run.trace;
  trace.sites = {{}, {Op::lock, 0x555555555100}, {Op::unlock, 0x555555555080}};
  trace.objects = {{}, {ObjectKind::mutex, 0x555555558040}};
  trace.stacks = {{}, {0x555555555100, 0x7ffff7a00000}};
  trace.notes = {{NoteKind::task_name, TaskId{1}, ObjectId{1}, StackId{1}, 0x555555558040, "auditor"}};
  trace.modules = {{"/bin/shop", "5ca1ab1e", 0x555555554000, 0x555555554000, 0x555555559000}};
  trace.symbols = {
      {0x555555555100, {{"lock", "mutex.h", 100, ""}, {"audit", "shop.cpp", 33, "stock.lock();"}}},
      {0x7ffff7a00000, {}}};
  trace.append({.kind = EventKind::spawn, .task = TaskId{1}});
  for (std::uint32_t step = 0; step < steps; ++step) {
    trace.append(
        {.kind = EventKind::step, .task = TaskId{step / 2 % 2}, .detail = 1 + (step % 2), .value = 1});
    if (step % 8 == 7) trace.append({.kind = EventKind::clock, .value = step * 1'000'000'000ULL});
  }
  return recording;
}

Recording sample_of_version_2() {
  Recording recording = sample(1);
  recording.launch.start = 0x1235;
  recording.launch.wrapped_has_arguments = true;
  recording.input.is_pipe = true;
  recording.input.unread = 12;
  Settings& settings = recording.run.settings;
  settings.version = 2;
  settings.has_peers = true;
  settings.start_time = kSampleDate.time_since_epoch();
  settings.reading_cost = std::chrono::microseconds(1);
  settings.locked_limit = 512;
  settings.sleep_limit = 7;
  settings.process_id = 5'000'000;
  settings.unhandled_signals = 32;
  settings.without = VariationSet::of({Variation::cpus});
  settings.max_late = std::chrono::milliseconds(20);
  settings.setup = {.seed = 1, .layout_seed = 2, .clock_offset = std::chrono::seconds(3), .cpus = 4};
  settings.run_seed = 5;
  recording.launch.rules = {.will_fail = true,
                            .skip_status = 77,
                            .pass_patterns = {"ok"},
                            .fail_patterns = {"bad"},
                            .skip_patterns = {"skip"}};
  recording.run.outcome.lateness = std::chrono::milliseconds(6);
  recording.run.outcome.met = VariationSet::of({Variation::lateness});
  recording.run.outcome.other_departures = 4;
  recorder::Note& note = recording.run.trace.notes.emplace_back();
  note.kind = NoteKind::advice;
  note.topic = Topic::too_many_steps;
  note.text = recorder::as_argument(12U);
  return recording;
}

std::vector<Recording> samples(std::uint32_t first, std::uint32_t count, std::size_t output_bytes) {
  std::vector<Recording> recordings;
  for (std::uint32_t number = first; number < first + count; ++number) {
    recordings.emplace_back(sample(number)).run.output = noise(output_bytes, number);
  }
  return recordings;
}

std::string noise(std::size_t size, std::uint64_t seed) {
  std::string bytes(size + sizeof seed, '\0');
  for (std::size_t at = 0; at < size; at += sizeof seed) {
    seed = fold(seed, at + 1);
    std::memcpy(&bytes[at], &seed, sizeof seed);
  }
  bytes.resize(size);
  return bytes;
}

std::vector<Recording> fill(const std::filesystem::path& archive, std::vector<Recording> recordings) {
  Archive(archive, Archive::Mode::write).store(recordings);
  return recordings;
}

std::vector<std::string> ids_in(const std::filesystem::path& archive, const recorder::Filter& filter) {
  std::vector<std::string> ids;
  for (const recorder::Summary& summary : Archive(archive, Archive::Mode::read).list(filter)) {
    ids.push_back(summary.id);
  }
  return ids;
}

}  // namespace reweave::test
