// The writers take the model apart with structured bindings, so that a new field fails to compile here until
// it is stored.
#include "recorder/archive/codec.h"

#include <algorithm>

#include "recorder/archive/columns.h"

namespace reweave::recorder {
namespace {

/// The end of the year 9999, past which dates cannot be printed.
constexpr std::int64_t kLastSecond = 253'402'300'799;

void write(const Outcome& outcome, stored::Outcome& out) {
  const auto& [ending, code, traits, tasks, steps, preemptions, spurious_wakeups, late_timers,
               other_departures, trace_hash, lateness, met] = outcome;
  out.set_ending(raw(ending));
  out.set_code(code);
  out.set_traits(traits);
  out.set_tasks(tasks);
  out.set_steps(steps);
  out.set_preemptions(preemptions);
  out.set_spurious_wakeups(spurious_wakeups);
  out.set_late_timers(late_timers);
  out.set_other_departures(other_departures);
  out.set_trace_hash(trace_hash);
  out.set_lateness(lateness.count());
  out.set_met(met.bits);
}

Outcome read(const stored::Outcome& in) {
  limit::kTasks.check(in.tasks());
  return {.ending = enumerator<Ending>(in.ending(), raw(Ending::refused), "ending"),
          .code = in.code(),
          .traits = in.traits(),
          .tasks = in.tasks(),
          .steps = in.steps(),
          .preemptions = in.preemptions(),
          .spurious_wakeups = in.spurious_wakeups(),
          .late_timers = in.late_timers(),
          .other_departures = in.other_departures(),
          .trace_hash = in.trace_hash(),
          .lateness = Nanoseconds{in.lateness()},
          .met = {in.met()}};
}

void write(const Origin& origin, stored::Origin& out) {
  const auto& [seed, run_number, strategy, shrunk_from, confirmed, imported] = origin;
  out.set_seed(seed);
  out.set_run_number(run_number);
  out.set_strategy(raw(strategy));
  out.set_shrunk_from(shrunk_from);
  out.set_confirmed(confirmed);
  out.set_imported(imported);
}

Origin read(const stored::Origin& in) {
  return {.seed = in.seed(),
          .run_number = in.run_number(),
          .strategy = enumerator<Strategy>(in.strategy(), kStrategyNames.size(), "strategy"),
          .shrunk_from = in.shrunk_from(),
          .confirmed = in.confirmed(),
          .imported = in.imported()};
}

void write(const Settings& settings, stored::Settings& out) {
  const auto& [clock, races, cpus, patience, hang_timeout, compute_limit, max_steps, data_seed,
               unmerged_steps, version, has_peers, unhandled_signals, start_time, reading_cost, sleep_limit,
               without, max_late, setup, run_seed, locked_limit, process_id] = settings;
  out.set_clock(raw(clock));
  out.set_races(raw(races));
  out.set_cpus(cpus);
  out.set_patience(patience);
  out.set_hang_timeout(hang_timeout.count());
  out.set_compute_limit(compute_limit.count());
  out.set_max_steps(max_steps);
  out.set_data_seed(data_seed);
  out.set_unmerged_steps(unmerged_steps);
  out.set_version(version);
  out.set_has_peers(has_peers);
  out.set_unhandled_signals(unhandled_signals);
  out.set_start_time((start_time - kStartOfTime).count());
  out.set_reading_cost(reading_cost.count());
  out.set_sleep_limit(sleep_limit);
  out.set_without(without.bits);
  out.set_max_late(max_late.value_or(Nanoseconds{}).count());
  out.set_setup_seed(setup.seed);
  out.set_layout_seed(setup.layout_seed);
  out.set_clock_offset(setup.clock_offset.count());
  out.set_setup_cpus(setup.cpus);
  out.set_run_seed(run_seed);
  out.set_locked_limit(locked_limit);
  out.set_process_id(process_id);
}

Settings read(const stored::Settings& in) {
  return {
      .clock = enumerator<Clock>(in.clock(), kClockNames.size(), "clock policy"),
      .races = enumerator<Races>(in.races(), kRacesNames.size(), "race policy"),
      .cpus = in.cpus(),
      .patience = in.patience(),
      .hang_timeout = Nanoseconds{in.hang_timeout()},
      .compute_limit = Nanoseconds{in.compute_limit()},
      .max_steps = in.max_steps(),
      .data_seed = in.data_seed(),
      .unmerged_steps = in.unmerged_steps(),
      .version = std::max(enumerator<std::uint32_t>(in.version(), kFormatVersion + 1, "format version"), 1U),
      .has_peers = in.has_peers(),
      .unhandled_signals = in.unhandled_signals(),
      .start_time = kStartOfTime + std::chrono::seconds(std::clamp(in.start_time(), -kStartOfTime.count(),
                                                                   (kLatestStart - kStartOfTime).count())),
      .reading_cost = Nanoseconds{std::max<std::int64_t>(in.reading_cost(), 0)},
      .sleep_limit = in.sleep_limit(),
      .without = {in.without()},
      .max_late = in.max_late() > 0 ? std::optional(Nanoseconds{in.max_late()}) : std::nullopt,
      .setup = {.seed = in.setup_seed(),
                .layout_seed = in.layout_seed(),
                .clock_offset = std::clamp<Nanoseconds>(Nanoseconds{in.clock_offset()}, {}, kMostClockOffset),
                .cpus = in.setup_cpus()},
      .run_seed = in.run_seed(),
      .locked_limit = in.locked_limit(),
      .process_id = std::clamp(in.process_id(), 0, kLastProcessId)};
}

/// Applies a reader's limits to a message with repeated items.
std::string serialise(const google::protobuf::MessageLite& message) {
  limit::kMessageBytes.check(message.ByteSizeLong());
  std::string bytes = message.SerializeAsString();
  check_item_count(bytes);
  return bytes;
}

template <class Message>
Message parse_items(std::string_view bytes) {
  check_item_count(bytes);
  Message message;
  parse(bytes, message);
  return message;
}

std::string write_program(const Recording& recording) {
  stored::Program out;
  const auto& [command, directory, test, wrapped, start, wrapped_has_arguments, rules] = recording.launch;
  for (const std::string& word : command) out.add_command(word);
  out.set_directory(directory);
  out.set_test(test);
  out.set_wrapped(wrapped);
  out.set_start(start);
  out.set_wrapped_has_arguments(wrapped_has_arguments);
  out.set_will_fail(rules.will_fail);
  out.set_skip_status(static_cast<std::uint32_t>(rules.skip_status.value_or(-1) + 1));
  out.mutable_pass_patterns()->Add(rules.pass_patterns.begin(), rules.pass_patterns.end());
  out.mutable_fail_patterns()->Add(rules.fail_patterns.begin(), rules.fail_patterns.end());
  out.mutable_skip_patterns()->Add(rules.skip_patterns.begin(), rules.skip_patterns.end());
  out.set_build_id(recording.build_id);
  const auto& [input, input_ended, input_is_pipe, input_unread] = recording.input;
  out.set_input(input);
  out.set_input_ended(input_ended);
  out.set_input_is_pipe(input_is_pipe);
  out.set_input_unread(input_unread);
  for (const auto& [path, build_id, bias, begin, end] : recording.run.trace.modules) {
    stored::Module& module = *out.add_modules();
    module.set_path(path);
    module.set_build_id(build_id);
    module.set_bias(bias);
    module.set_begin(begin);
    module.set_end(end);
  }
  return serialise(out);
}

void read_program(std::string_view bytes, Recording& recording) {
  auto in = parse_items<stored::Program>(bytes);
  recording.launch = {.command = {in.command().begin(), in.command().end()},
                      .directory = in.directory(),
                      .test = in.test(),
                      .wrapped = in.wrapped(),
                      .start = in.start(),
                      .wrapped_has_arguments = in.wrapped_has_arguments(),
                      .rules = {.will_fail = in.will_fail(),
                                .pass_patterns = {in.pass_patterns().begin(), in.pass_patterns().end()},
                                .fail_patterns = {in.fail_patterns().begin(), in.fail_patterns().end()},
                                .skip_patterns = {in.skip_patterns().begin(), in.skip_patterns().end()}}};
  if (in.skip_status() != 0) recording.launch.rules.skip_status = static_cast<int>(in.skip_status() - 1);
  recording.build_id = in.build_id();
  recording.input = {.bytes = std::move(*in.mutable_input()),
                     .ended = in.input_ended(),
                     .is_pipe = in.input_is_pipe(),
                     .unread = in.input_unread()};
  for (const stored::Module& module : in.modules()) {
    recording.run.trace.modules.push_back(
        {module.path(), module.build_id(), module.bias(), module.begin(), module.end()});
  }
}

std::string write_symbols(const Trace& trace) {
  stored::Symbols out;
  for (const auto& [address, locations] : trace.symbols) {
    if (locations.empty()) {
      stored::SourceLocation& location = *out.add_locations();
      location.set_address(address);
      location.set_absent(true);
    }
    for (const auto& [name, file, line, text] : locations) {
      stored::SourceLocation& location = *out.add_locations();
      location.set_address(address);
      location.set_name(name);
      location.set_file(file);
      location.set_line(line);
      location.set_text(text);
    }
  }
  return serialise(out);
}

void read_symbols(std::string_view bytes, Trace& trace) {
  const auto in = parse_items<stored::Symbols>(bytes);
  for (const stored::SourceLocation& location : in.locations()) {
    std::vector<SourceLocation>& locations = trace.symbols[location.address()];
    if (location.absent()) continue;
    locations.push_back({location.name(), location.file(), location.line(), location.text()});
  }
}

std::string write_run(const Run& run) {
  [[maybe_unused]] const auto& [settings, outcome, trace, output, learned, live] = run;
  [[maybe_unused]] const auto& [events, sites, objects, stacks, notes, modules, symbols] = trace;
  stored::Run out;
  write(settings, *out.mutable_settings());
  out.set_output(output);
  out.set_event_bytes(whole_event_bytes(trace));
  for (const auto& [kind, task, object, stack, address, text, topic] : notes) {
    stored::Note& note = *out.add_notes();
    note.set_kind(raw(kind));
    note.set_task(raw(task));
    note.set_object(raw(object));
    note.set_stack(raw(stack));
    note.set_address(address);
    note.set_text(text);
    note.set_topic(raw(topic));
  }
  std::string frames;
  append_frame(frames, serialise(out), limit::kMessageBytes);
  append_columns(frames, run);
  limit::kStoredBytes.check(frames.size());
  return frames;
}

void read_run(FrameReader& frames, Run& run) {
  auto in = parse_items<stored::Run>(frames.next(limit::kMessageBytes));
  run.settings = read(in.settings());
  run.output = std::move(*in.mutable_output());
  for (const stored::Note& note : in.notes()) {
    run.trace.notes.push_back({enumerator<NoteKind>(note.kind(), kNoteKinds, "kind of note"),
                               TaskId{note.task()}, ObjectId{note.object()}, StackId{note.stack()},
                               note.address(), note.text(),
                               enumerator<Topic>(note.topic(), kTopics, "topic")});
  }
  read_columns(frames, in.event_bytes(), run);
}

}  // namespace

Encoded encode_recording(const Recording& recording) {
  [[maybe_unused]] const auto& [id, created, launch, build_id, input, origin, cause, run] = recording;
  try {
    Encoded out{.program = write_program(recording),
                .symbols = write_symbols(run.trace),
                .run = write_run(run),
                .has_insights = run.trace.note(NoteKind::insight) != nullptr};
    out.summary.set_id(raw(identify(recording)));
    out.summary.set_created(created.time_since_epoch().count());
    out.summary.set_test(test_key(launch));
    out.summary.set_cause(cause);
    write(run.outcome, *out.summary.mutable_outcome());
    write(origin, *out.summary.mutable_origin());
    limit::kSummaryBytes.check(out.summary.ByteSizeLong());
    decode_summary(out.summary);
    return out;
  } catch (const Damaged& problem) {
    throw Error(std::string("cannot store the recording: ") + problem.what());
  }
}

Summary decode_summary(const stored::Summary& message) {
  if (message.created() < 0 || message.created() > kLastSecond) throw Damaged("its date is impossible");
  return {.id = to_string(RecordingId{message.id()}),
          .created = std::chrono::sys_seconds{std::chrono::seconds{message.created()}},
          .test = message.test(),
          .cause = message.cause(),
          .outcome = read(message.outcome()),
          .origin = read(message.origin())};
}

Recording decode_recording(const stored::Summary& summary, std::string_view program, std::string_view symbols,
                           FrameReader& run) {
  Summary known = decode_summary(summary);
  Recording recording{.id = std::move(known.id),
                      .created = known.created,
                      .origin = std::move(known.origin),
                      .cause = std::move(known.cause),
                      .run = {.outcome = known.outcome}};
  read_program(program, recording);
  read_symbols(symbols, recording.run.trace);
  read_run(run, recording.run);
  return recording;
}

void check_identity(const stored::Summary& summary, const Recording& recording) {
  if (identify(recording) != RecordingId{summary.id()} || test_key(recording.launch) != summary.test()) {
    throw Damaged("its contents do not match its ID");
  }
}

}  // namespace reweave::recorder
