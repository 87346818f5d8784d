#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <set>

#include "engine/protocol/site.h"
#include "recorder/model/error.h"
#include "replay/schedule/schedule_file.h"
#include "replay/schedule/schedule_syntax.h"
#include "report/wording/dates.h"
#include "report/wording/terminal.h"

namespace reweave::replay {
namespace {

template <class Number>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number value{};
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return result.ec == std::errc{} && result.ptr == end ? std::optional(value) : std::nullopt;
}

/// The words of one line. Each method takes what it is named for, or throws.
class Line {
 public:
  Line(std::string_view text, std::string_view file, std::size_t number)
      : rest_(text), file_(file), number_(number) {}

  [[noreturn]] void fail(std::string_view cause) const {
    throw recorder::Error(fmt::format("{}:{}: {}", report::printable(file_), number_, cause));
  }

  [[noreturn]] void unexpected(std::string_view wanted, std::string_view found) const {
    constexpr std::size_t kMaxShown = 40;
    fail(fmt::format("expected {}, but found {}", wanted,
                     found.empty() ? "the end of the line" : "'" + report::clipped(found, kMaxShown) + "'"));
  }

  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
    return rest_.empty() || rest_.starts_with('#');
  }

  /// Empty at the end of the line.
  std::string_view word() {
    if (at_end()) return {};
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" \t#"));
    rest_.remove_prefix(found.size());
    return found;
  }

  void keyword(std::string_view wanted) {
    if (const std::string_view found = word(); found != wanted)
      unexpected(fmt::format("'{}'", wanted), found);
  }

  void end() {
    if (!at_end()) unexpected("the end of the line", word());
  }

  template <class Number = std::uint64_t>
  Number number(Number least = 0) {
    const std::string_view found = word();
    const std::optional<Number> value = to_number<Number>(found);
    if (!value || *value < least) unexpected(fmt::format("a whole number from {}", least), found);
    return *value;
  }

  std::uint64_t hexadecimal() {
    const std::string_view found = word();
    const auto value = to_number<std::uint64_t>(found, 16);
    if (!value) unexpected("up to 16 hexadecimal digits", found);
    return *value;
  }

  Nanoseconds duration() {
    const std::string_view found = word();
    const std::size_t digits = std::min(found.find_first_not_of("0123456789"), found.size());
    const auto count = to_number<std::int64_t>(found.substr(0, digits));
    const auto* unit = std::ranges::find(syntax::kTimeUnits, found.substr(digits), &syntax::TimeUnit::suffix);
    if (!count || unit == syntax::kTimeUnits.end() || *count > Nanoseconds::max() / unit->length) {
      unexpected("a duration such as 2s, 100ms, 5us or 1ns", found);
    }
    return *count * unit->length;
  }

  template <class Enum>
  Enum one_of(std::span<const std::string_view> names) {
    const std::string_view found = word();
    const auto match = std::ranges::find(names, found);
    if (match == names.end()) unexpected(fmt::format("one of {}", fmt::join(names, ", ")), found);
    return static_cast<Enum>(match - names.begin());
  }

  Op operation() {
    const std::string_view found = word();
    const auto* match = std::ranges::find(kOpTraits, found, &OpTraits::name);
    if (match == kOpTraits.end()) unexpected("an operation such as lock, wait or notify_one", found);
    return static_cast<Op>(match - kOpTraits.begin());
  }

  /// Takes "at", and the keyword of a kind of choice before it if there is one.
  ChoiceKind choice_before_at() {
    const std::string_view found = word();
    if (found == "at") return ChoiceKind::waiter;
    const auto* match = std::ranges::find(kChoiceTraits, found, &ChoiceTraits::keyword);
    if (found.empty() || match == kChoiceTraits.end() || match->is_between_steps) unexpected("'at'", found);
    keyword("at");
    return match->kind;
  }

  TaskName task() {
    constexpr std::string_view kRoot = "main";
    constexpr std::string_view kWanted = "a task such as main or main.2.1";
    const std::string_view found = word();
    if (!found.starts_with(kRoot)) unexpected(kWanted, found);
    TaskName name = TaskName::root;
    for (std::string_view path = found.substr(kRoot.size()); !path.empty();) {
      const std::string_view part = path.substr(0, path.find('.', 1));
      const bool is_process = part.starts_with(".p");
      const auto ordinal = to_number<std::uint32_t>(part.substr(is_process ? 2 : 1));
      if (!part.starts_with('.') || !ordinal || *ordinal == 0) unexpected(kWanted, found);
      name = child_name(name, is_process ? *ordinal | kProcessOrdinal : *ordinal);
      path.remove_prefix(part.size());
    }
    return name;
  }

  std::string quoted() {
    if (at_end() || !rest_.starts_with('"')) unexpected("text in double quotes", word());
    std::string bytes;
    for (rest_.remove_prefix(1); !rest_.starts_with('"');) {
      if (rest_.empty()) fail("the closing quote is missing");
      bytes += rest_.starts_with('\\') ? escaped() : take(1).front();
    }
    rest_.remove_prefix(1);
    return bytes;
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  char escaped() {
    const std::string_view escape = take(rest_.starts_with("\\x") ? 4 : 2);
    if (escape == "\\n") return '\n';
    if (escape == "\\\\" || escape == "\\\"") return escape.back();
    const auto byte = escape.size() == 4 ? to_number<unsigned char>(escape.substr(2), 16) : std::nullopt;
    if (!byte) unexpected(R"(one of the escapes \n, \\, \" and \xNN)", escape);
    return static_cast<char>(*byte);
  }

  std::string_view rest_;
  std::string_view file_;
  std::size_t number_;
};

std::uint32_t read_version(Line& line) {
  if (line.word() != syntax::kMagic) {
    line.fail(fmt::format("this is not a schedule: one is UTF-8 text that begins with '{} {}'",
                          syntax::kMagic, kFormatVersion));
  }
  const auto version = line.number<std::uint64_t>(1);
  if (version > kFormatVersion) {
    line.fail(fmt::format("the schedule has version {}, and this reweave reads up to {}: upgrade it", version,
                          kFormatVersion));
  }
  return static_cast<std::uint32_t>(version);
}

std::optional<Directive> read_directive(std::string_view key, Line& line) {
  using Kind = Directive::Kind;
  if (key == "start-up") return Directive{.kind = Kind::start_up};
  if (key == "wake") return Directive{.kind = Kind::wake, .task = line.task()};
  if (key == "hold") return Directive{.kind = Kind::hold, .task = line.task()};
  if (key == "late")
    return Directive{.kind = Kind::late, .count = static_cast<std::uint64_t>(line.duration().count())};
  if (key != "run" && key != "choose") return std::nullopt;

  Directive directive{.kind = key == "run" ? Kind::run : Kind::choose, .task = line.task()};
  if (directive.kind == Kind::choose) {
    directive.choice = line.choice_before_at();
    directive.count = line.number<std::uint64_t>(1);
    line.keyword("take");
    directive.value = line.number();
  } else if (!line.at_end()) {
    line.keyword("until");
    directive.op = line.operation();
    directive.count = line.number<std::uint64_t>(1);
  }
  return directive;
}

bool read_setting(std::string_view key, Line& line, Settings& settings) {
  if (key == "clock") {
    settings.clock = line.one_of<Clock>(kClockNames);
  } else if (key == "races") {
    settings.races = line.one_of<Races>(kRacesNames);
  } else if (key == "cpus") {
    settings.cpus = line.number<std::uint32_t>(1);
  } else if (key == "patience") {
    settings.patience = line.number<std::uint32_t>(0);
  } else if (key == "sleep-limit") {
    settings.sleep_limit = line.number();
  } else if (key == "hang-timeout") {
    settings.hang_timeout = line.duration();
  } else if (key == "compute-limit") {
    settings.compute_limit = line.duration();
  } else if (key == "max-steps") {
    settings.max_steps = line.number<std::uint64_t>(1);
  } else if (key == "data-seed") {
    settings.data_seed = line.number();
  } else if (key == "literal-steps") {
    settings.unmerged_steps = line.number();
  } else if (key == "locked-limit") {
    settings.locked_limit = line.number<std::uint32_t>(0);
  } else if (key == "start-time") {
    const std::optional<std::chrono::seconds> time = report::parse_start_time(line.word());
    if (!time) line.fail(fmt::format("start-time wants {}", report::kStartTimeHint));
    settings.start_time = time.value_or(kStartOfTime);
  } else if (key == "reading-cost") {
    settings.reading_cost = line.duration();
  } else if (key == "without") {
    do settings.without.add(line.one_of<Variation>(kVariationNames));
    while (!line.at_end());
  } else if (key == "max-late") {
    settings.max_late = line.duration();
  } else if (key == "setup-seed") {
    settings.setup.seed = line.number();
  } else if (key == "layout-seed") {
    settings.setup.layout_seed = line.number();
  } else if (key == "clock-offset") {
    settings.setup.clock_offset = line.duration();
    if (settings.setup.clock_offset > kMostClockOffset)
      line.fail(fmt::format("clock-offset is at most {} hours", kMostClockOffset.count()));
  } else if (key == "setup-cpus") {
    settings.setup.cpus = line.number<std::uint32_t>(1);
  } else if (key == "run-seed") {
    settings.run_seed = line.number();
  } else if (key == "process-id") {
    settings.process_id = line.number<std::int32_t>(kFirstProcessId);
    if (settings.process_id > kLastProcessId)
      line.fail(fmt::format("process-id is at most {}", kLastProcessId));
  } else if (key == "unhandled-signals") {
    settings.unhandled_signals = line.number<std::uint32_t>();
  } else if (key == "has-peers") {
    settings.has_peers = true;
  } else {
    return false;
  }
  return true;
}

/// A file keeps the verdict only, so any ending that gives it will do.
Ending ending_for(Verdict verdict) {
  auto ending = Ending::completed;
  while (verdict_of(ending) != verdict) ending = static_cast<Ending>(raw(ending) + 1);
  return ending;
}

bool read_fact(std::string_view key, Line& line, recorder::Recording& recording) {
  if (key == "verdict") {
    recording.run.outcome.ending = ending_for(line.one_of<Verdict>(kVerdictNames));
  } else if (key == "cause") {
    recording.cause = line.quoted();
  } else if (key == "test") {
    recording.launch.test = line.quoted();
  } else if (key == "hash") {
    recording.run.outcome.trace_hash = line.hexadecimal();
  } else if (key == "build") {
    line.keyword("instrumented");
    recording.run.outcome.traits |= trait::kInstrumented;
  } else if (key == "stdin") {
    recording.input.bytes = line.quoted();
  } else if (key == "stdin-stays") {
    line.keyword("open");
    recording.input.ended = false;
  } else if (key == "stdin-is") {
    line.keyword("pipe");
    recording.input.is_pipe = true;
  } else if (key == "stdin-unread") {
    recording.input.unread = line.number();
  } else if (key == "arguments") {
    while (!line.at_end())
      recording.run.trace.notes.push_back({.kind = NoteKind::argument, .text = line.quoted()});
  } else if (key == "wrapped") {
    recording.launch.wrapped = line.quoted();
    recording.launch.start = line.hexadecimal();
    recording.launch.wrapped_has_arguments = !line.at_end();
    if (!line.at_end()) line.keyword("with-arguments");
  } else if (key == "input") {
    recording.run.trace.notes.push_back({.kind = NoteKind::test_input, .text = line.quoted()});
  } else if (key == "learned") {
    while (!line.at_end()) recording.run.learned.push_back(line.hexadecimal());
    std::ranges::sort(recording.run.learned);
  } else {
    return false;
  }
  return true;
}

}  // namespace

PinnedSchedule parse_schedule(std::string_view text, std::string_view name) {
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf"; text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  PinnedSchedule schedule;
  schedule.recording.origin.imported = true;
  std::set<std::string_view> seen;
  std::size_t number = 0;
  while (!text.empty()) {
    const std::string_view content = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(content.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    Line line(content, name, ++number);
    if (line.at_end()) continue;

    if (seen.insert(syntax::kMagic).second) {
      schedule.recording.run.settings.version = read_version(line);
    } else if (const std::string_view key = line.word(); const auto directive = read_directive(key, line)) {
      schedule.directives.push_back(*directive);
    } else if (key != "input" && !seen.insert(key).second) {
      line.fail(fmt::format("'{}' is given twice", key));
    } else if (key == "statics") {
      for (Statics& statics = schedule.statics.emplace(); !line.at_end();) statics.insert(line.quoted());
    } else if (!read_setting(key, line, schedule.recording.run.settings) &&
               !read_fact(key, line, schedule.recording)) {
      line.unexpected("a setting, or start-up, run, wake, late, choose or hold", key);
    }
    line.end();
  }
  const Line last({}, name, std::max<std::size_t>(number, 1));
  if (seen.empty()) last.fail("the file has no schedule in it");
  if (!seen.contains("verdict")) last.fail("the schedule ends without a 'verdict' line");
  if (!seen.contains("locked-limit") && std::ranges::any_of(schedule.directives, is_locked, &Directive::op))
    schedule.recording.run.settings.locked_limit = kUsualLockedLimit;
  return schedule;
}

}  // namespace reweave::replay
