#include "replay/run/test_result.h"

#include <regex.h>

#include <algorithm>
#include <cstdlib>

#include "replay/run/descriptor.h"
#include "replay/run/test_output.h"

namespace reweave::replay {
namespace {

/// Catch2's, if every test was skipped.
constexpr int kStatusOfSkip = 4;

/// CMake's expressions are POSIX's extended ones, less a few forms. Null if none matches.
const std::string* first_match(const std::vector<std::string>& patterns, const std::string& output) {
  const auto found = std::ranges::find_if(patterns, [&](const std::string& pattern) {
    std::string extended;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] == '{') extended += '\\';  // CMake has no counted repeats.
      if (pattern[at] == '\\' && at + 1 < pattern.size()) extended += pattern[at++];
      extended += pattern[at];
    }
    regex_t compiled;
    if (regcomp(&compiled, extended.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return false;
    regmatch_t range{0, static_cast<regoff_t>(output.size())};
    const bool matches = regexec(&compiled, output.c_str(), 1, &range, REG_STARTEND) == 0;
    regfree(&compiled);
    return matches;
  });
  return found != patterns.end() ? &*found : nullptr;
}

recorder::Note note_of(NoteKind kind, recorder::Message said) {
  return {.kind = kind, .text = std::move(said.arguments), .topic = said.topic};
}

void make_pass(recorder::Run& run) {
  run.outcome.ending = Ending::completed;
  run.outcome.code = 0;
  std::erase_if(run.trace.notes, [](const recorder::Note& note) { return note.kind == NoteKind::cause; });
}

/// For a run that exited. CTest fails a crash whatever the rules say.
void apply_rules(const recorder::TestRules& rules, recorder::Run& run) {
  const int status = run.outcome.code;
  if (status == rules.skip_status || first_match(rules.skip_patterns, run.output) != nullptr ||
      ((status == 0 || status == kStatusOfSkip) && skipped_every_test(run.output))) {
    make_pass(run);
    run.trace.notes.push_back(note_of(NoteKind::remark, {Topic::test_skipped}));
    return;
  }
  const std::string* forbidden = first_match(rules.fail_patterns, run.output);
  const bool succeeded =
      forbidden == nullptr &&
      (rules.pass_patterns.empty() ? status == 0 : first_match(rules.pass_patterns, run.output) != nullptr);
  if (succeeded != rules.will_fail) return make_pass(run);
  if (status != 0) return;
  run.outcome.ending = Ending::failed;
  recorder::Message why{Topic::output_not_matched};
  if (forbidden != nullptr) why = recorder::message(Topic::output_matched, *forbidden);
  run.trace.notes.push_back(
      note_of(NoteKind::cause, rules.will_fail ? recorder::Message{Topic::did_not_fail} : why));
}

/// Gives the note the task, stack and step of the write that the assertion's report began in.
void add_moment(const recorder::Run& run, std::size_t offset, recorder::Note& note) {
  // The middle of a longer output has been left out, so offsets beyond it are off.
  if (offset >= kMostOutputBytes / 4 && run.output.size() >= kMostOutputBytes / 2) return;
  const recorder::Note* last = nullptr;
  for (const recorder::Note& mark : run.trace.notes) {
    if (mark.kind == NoteKind::output && mark.address <= offset) last = &mark;
  }
  if (last == nullptr || last->task == TaskId::none) return;
  note.task = last->task;
  note.stack = last->stack;
  note.address = std::strtoull(last->text.c_str(), nullptr, 10);
}

recorder::Message words_of(const FailedAssertion& assertion) {
  if (!assertion.place.empty())
    return recorder::message(Topic::assertion, assertion.place, assertion.message);
  const std::size_t end = std::min(assertion.message.find('\n'), assertion.message.size());
  return recorder::message(Topic::unplaced_assertion, assertion.message.substr(0, end),
                           assertion.message.substr(end));
}

void blame_assertion(recorder::Run& run) {
  const std::optional<FailedAssertion> assertion = first_failed_assertion(run.output);
  if (!assertion) return;
  std::vector<recorder::Note>& notes = run.trace.notes;
  if (run.outcome.verdict() != Verdict::failure) {
    notes.push_back(
        note_of(NoteKind::remark, recorder::message(Topic::earlier_assertion, words_of(*assertion))));
    return;
  }
  recorder::Note cause = note_of(NoteKind::cause, words_of(*assertion));
  add_moment(run, assertion->offset, cause);
  // A crash that came afterwards stays in the report.
  std::erase_if(notes, [](const recorder::Note& note) {
    return note.kind == NoteKind::cause &&
           (note.topic == Topic::exit_status || note.topic == Topic::printed_assertion);
  });
  notes.insert(std::ranges::find(notes, NoteKind::cause, &recorder::Note::kind), std::move(cause));
}

}  // namespace

void read_test_result(const recorder::TestRules& rules, recorder::Run& run) {
  const Ending ending = run.outcome.ending;
  if (ending == Ending::completed || ending == Ending::exit_status) apply_rules(rules, run);
  if (run.outcome.verdict() != Verdict::pass && run.outcome.verdict() != Verdict::inconclusive)
    blame_assertion(run);
  std::erase_if(run.trace.notes, [](const recorder::Note& note) { return note.kind == NoteKind::output; });
}

bool has_skipped(const recorder::Run& run) {
  // <reweave/gtest.h> is compiled into the test, and leaves the remark as text.
  return std::ranges::any_of(run.trace.notes, [](const recorder::Note& note) {
    return note.kind == NoteKind::remark &&
           (note.topic == Topic::test_skipped || note.text.starts_with("The test skipped itself: "));
  });
}

}  // namespace reweave::replay
