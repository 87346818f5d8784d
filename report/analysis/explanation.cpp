#include "report/analysis/explanation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>

#include <ranges>
#include "report/analysis/coroutines.h"
#include "report/analysis/phrases.h"
#include "report/analysis/processes.h"
#include "report/analysis/story.h"
#include "report/analysis/wait_graph.h"
#include "report/wording/sentences.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

using recorder::Note;
using recorder::Run;

/// With the findings and the output, this many lines fit one screen.
constexpr std::size_t kStoryLength = 12;
constexpr std::size_t kMaxLostWakeups = 2;
constexpr std::size_t kMaxChildFailures = 2;

/// Whether the run ended because its tasks got nowhere, so that where each one stood is the explanation.
bool ended_waiting(Ending ending) {
  const Verdict verdict = verdict_of(ending);
  return verdict == Verdict::deadlock || verdict == Verdict::hang || verdict == Verdict::leak;
}

std::string signal_text(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{} ({})", name, sigdescr_np(signal))
                         : fmt::format("signal {}", signal);
}

std::string summary_of(const Run& run) {
  const std::string timeout = duration_text(run.settings.hang_timeout);
  if (run.outcome.has(trait::kWrapper)) {
    if (run.outcome.ending == Ending::failed) return {};
    return run.outcome.ending == Ending::signal
               ? fmt::format("The wrapper was ended by {}.", signal_text(run.outcome.code))
               : fmt::format("The wrapper exited with status {}.", run.outcome.code);
  }
  switch (run.outcome.ending) {
    case Ending::killed:
      return fmt::format("Something outside the program ended it with {}{}. That is no bug in the program.",
                         signal_text(run.outcome.code),
                         run.outcome.code == SIGKILL ? ", as Linux does when memory runs out" : "");
    case Ending::left_over:
      return fmt::format(
          "This run failed, and so does a schedule that had passed. An earlier run has changed {}. Have the "
          "program clean up after itself, or keep its files in $TMPDIR.",
          sentence_of(shared_names_in(run.trace)));
    case Ending::completed:
      return fmt::format("The run passed: {}, {}, {}.", counted(run.outcome.tasks, "task"),
                         counted(run.outcome.steps, "step"), counted(run.outcome.preemptions, "preemption"));
    case Ending::exit_status:
      if (run.trace.note(NoteKind::cause) != nullptr) return {};
      return fmt::format("The program exited with status {}.", run.outcome.code);
    case Ending::signal:
      if (run.trace.note(NoteKind::cause) != nullptr) return {};
      return fmt::format("The program was ended by {}.", signal_text(run.outcome.code));
    case Ending::deadlock:
      return "Every task is durably blocked, and no timer can wake one.";
    case Ending::leak:
      return "The body returned, and left tasks blocked.";
    case Ending::external_wait:
      return fmt::format("Nothing could run, and nothing came from outside for {}.", timeout);
    case Ending::spin:
      return "Only spinning tasks could run, and none of them got anywhere.";
    case Ending::sleeping:
      return "The tasks only wake and go back to sleep, and reach no new place in the code.";
    case Ending::step_limit:
      return fmt::format("The run had not ended after {}.", counted(run.settings.max_steps, "step"));
    case Ending::computing:
      return fmt::format("A task was still computing after {} of CPU time without a switch point.",
                         duration_text(run.settings.compute_limit * kLongComputeFactor));
    case Ending::diverged:
      return "The replay could not follow its recording.";
    case Ending::escaped:
      return "The program did something that reweave cannot control.";
    default:
      return {};  // The cause note says it better.
  }
}

std::string default_advice(const Run& run) {
  switch (run.outcome.ending) {
    case Ending::external_wait:
      return "Bring the dependency inside: let a task of the program write to or close what is waited for, "
             "or redirect standard input from a file. If the outside is only slow, raise --hang-timeout.";
    case Ending::spin:
      return "No other task can end the spin: check that every path sets what the loop tests.";
    case Ending::step_limit:
      return "If the program only needs longer, raise --max-steps.";
    case Ending::computing:
      return "Its state kept changing, so it may only be slow. If so, raise --hang-timeout.";
    case Ending::sleeping:
      return fmt::format(
          "Check that every path sets what the loop tests. If it is meant to go on for more than {} of "
          "virtual time, raise --hang-timeout and --max-steps.",
          duration_text(run.settings.compute_limit * kSleepFactor));
    case Ending::diverged:
      return "If the program was changed, use `reweave verify`, which follows the switches by task and "
             "operation. If not, it depends on something outside, such as a file or its environment.";
    default:
      break;
  }
  if (run.outcome.verdict() == Verdict::pass) return {};
  Event event;
  for (EventReader reader = run.trace.read(); reader.next(event);) {
    const std::optional<ChoiceKind> kind = event.departure();
    if (kind && !traits_of(*kind).advice.empty()) return std::string(traits_of(*kind).advice);
  }
  if (run.outcome.ending == Ending::leak) {
    return "Before the body returns, join these tasks, or close or cancel what they wait on.";
  }
  return {};
}

std::string preemption_text(const Names& names, const StoryItem& item) {
  if (item.moment.op == Op::spawn) return "PREEMPTED after spawn";
  if (is_sequel(item.moment.op))
    return "PREEMPTED after " +
           (item.after.result ? moment_text(names, item.after) : operation_text(names, item.after));
  return "PREEMPTED before " + operation_text(names, item.moment);
}

/// Assembles an Explanation, one part at a time.
class ExplanationBuilder {
 public:
  ExplanationBuilder(const Run& run, const Names& names)
      : run_(&run), names_(&names), cause_(run.trace.note(NoteKind::cause)) {}

  Explanation write() && {
    add_notes();
    if (run_->outcome.tasks == 0 && run_->trace.events.empty() && cause_ == nullptr) {
      result_.summary = "This recording has no steps. Replay it with `-- PROGRAM` to see what happens.";
      return std::move(result_);
    }
    result_.summary = summary_of(*run_);
    if (run_->outcome.ending != Ending::completed) {
      add_child_failures();
      WaitGraph graph = wait_graph_of(*names_);
      graph.lost_wakeups.resize(
          ended_waiting(run_->outcome.ending) ? std::min(graph.lost_wakeups.size(), kMaxLostWakeups) : 0);
      if (ended_waiting(run_->outcome.ending)) add_waits(graph);
      result_.coroutines = suspended_coroutines(*names_, result_.waits);
      add_story(graph);
    }
    if (const std::string advice = default_advice(*run_); result_.advice.empty() && !advice.empty()) {
      result_.advice.push_back(advice);
    }
    if (lacks_lines_ && !has_lines_)
      result_.advice.emplace_back("Build with -g to see files, lines and source here.");
    return std::move(result_);
  }

 private:
  TaskId mention(TaskId task) {
    if (!names_->has(task)) return TaskId::none;
    const Names::Task& known = names_->tasks()[raw(task)];
    if (!result_.tasks.contains(task)) {
      result_.tasks[task] = {known.name, names_->path(task), names_->backtrace(known.spawned).place(),
                             known.finished};
    }
    return task;
  }

  Backtrace shown(Backtrace backtrace) {
    const Frame& place = backtrace.place();
    if (place.owner == Frame::Owner::user) (place.file.empty() ? lacks_lines_ : has_lines_) = true;
    return backtrace;
  }

  void add_notes() {
    // What ended the run comes first, and then the weak outcomes that led to it.
    std::vector<Explanation::Finding> weak_outcomes;
    std::vector<Explanation::Finding>* group = &result_.findings;
    for (const Note& note : run_->trace.notes) {
      const std::string text = sentence_of(note.message());
      const auto add_once = [&text](std::vector<std::string>& texts) {
        if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
      };
      if (note.kind != NoteKind::related)
        group = note.kind == NoteKind::weak_memory ? &weak_outcomes : &result_.findings;
      if (note.kind == NoteKind::cause || note.kind == NoteKind::related || note.kind == NoteKind::race ||
          note.kind == NoteKind::weak_memory) {
        group->push_back({finding_text(note), mention(note.task), shown(names_->backtraces().of(note.stack)),
                          note.kind == NoteKind::related});
      }
      if (note.kind == NoteKind::waiting) waiting_[note.task] = text;
      if (note.kind == NoteKind::advice) add_once(result_.advice);
      if (note.kind == NoteKind::remark) add_once(result_.remarks);
      if (note.kind == NoteKind::schedule)
        result_.remarks.push_back("Imported from this schedule:\n" + note.text);
      if (note.kind == NoteKind::insight) add_once(result_.insights);
      if (note.kind == NoteKind::excerpt) add_once(result_.excerpts);
      if (note.kind == NoteKind::shown_input) result_.inputs.push_back(note.text);
    }
    std::ranges::move(weak_outcomes, std::back_inserter(result_.findings));
  }

  void add_child_failures() {
    const std::vector<ChildFailure> failures = child_failures_in(*names_);
    for (const ChildFailure& failure : failures | std::views::take(kMaxChildFailures)) {
      result_.findings.push_back(
          {failure.text, mention(failure.task), shown(names_->backtraces().of(failure.note->stack))});
    }
    if (failures.size() > kMaxChildFailures)
      result_.remarks.push_back(fmt::format(
          "In all, {} child processes failed.  That may be what their parents expected.", failures.size()));
  }

  [[nodiscard]] std::string finding_text(const Note& note) const {
    const auto variable = run_->trace.symbols.find(note.address);
    if (note.kind == NoteKind::related || variable == run_->trace.symbols.end() || variable->second.empty() ||
        variable->second.front().line != 0) {
      return sentence_of(note.message());
    }
    return fmt::format("{} [{}]", sentence_of(note.message()), variable->second.front().name);
  }

  void add_waits(const WaitGraph& graph) {
    for (const WaitGraph::Task& task : graph.tasks) {
      const Event& event = task.pending.event;
      Explanation::Wait wait{.task = mention(event.task),
                             .blocking = static_cast<Blocking>(event.flags),
                             .text = waiting_text(*names_, task.pending),
                             .object = names_->name(event.object()),
                             .waits_for = task.waits_for,
                             .backtrace = shown(names_->backtrace(task.pending))};
      if (const auto noted = waiting_.find(event.task); noted != waiting_.end()) {
        wait.text =
            (wait.blocking == Blocking::external ? "waits for the outside: " : "waits: ") + noted->second;
      }
      for (const TaskId other : task.waits_for) mention(other);

      if (task.handler) result_.insights.insert(result_.insights.begin(), handler_text(task.handler));
      if (!task.obstacles.empty()) {
        wait.text += holders_text(task);
      } else if (is_blocked(task.pending)) {
        wait.text += inherited_lock_text(*names_, task.pending);
      }
      for (const Moment& hold : task.holds) {
        wait.holds.push_back(
            {event.task, names_->name(hold.event.object()), names_->backtrace(hold).place()});
      }
      result_.waits.push_back(std::move(wait));
    }
    const auto sleeps = [](const WaitGraph::Task& task) { return task.pending.op == Op::sleep; };
    const bool is_held =
        run_->outcome.ending == Ending::external_wait || run_->outcome.ending == Ending::spin;
    if (is_held && run_->settings.clock == Clock::strict && std::ranges::any_of(graph.tasks, sleeps)) {
      result_.remarks.emplace_back(
          "The sleep cannot end: a strict clock stands still while a task spins or waits for the outside. "
          "The relaxed clock moves on.");
    }
    result_.cycle = graph.cycle;
    std::set<TaskId> central(graph.cycle.begin(), graph.cycle.end());
    for (const WaitGraph::LostWakeup& lost : graph.lost_wakeups) {
      central.insert(lost.wait.event.task);
      result_.insights.insert(result_.insights.begin(), lost_wakeup_text(lost));
    }
    std::ranges::stable_sort(result_.waits, {}, [&central](const Explanation::Wait& wait) {
      return std::tuple(!central.contains(wait.task), wait.blocking == Blocking::durable,
                        !wait.waits_for.empty());
    });
  }

  [[nodiscard]] std::string holders_text(const WaitGraph::Task& task) const {
    const Moment& first = task.obstacles.front();
    if (first.event.task == task.pending.event.task) return ", which it holds itself";
    std::string text = ", held by " + names_->name(first.event.task);
    if (names_->tasks()[raw(first.event.task)].finished) {
      text += fmt::format(", which took it at {} and finished", names_->backtrace(first).place().where);
    }
    if (task.obstacles.size() > 1) text += " and " + counted(task.obstacles.size() - 1, "other");
    return text;
  }

  [[nodiscard]] std::string handler_text(const Moment& start) const {
    const Frame& place = names_->backtrace(start).place();
    return fmt::format("{} is in the handler of {}, which interrupted {} at {}.",
                       names_->name(start.event.task), signal_name(start.event.value),
                       place.function.empty() ? "it" : place.function, place.where);
  }

  [[nodiscard]] std::string lost_wakeup_text(const WaitGraph::LostWakeup& lost) const {
    return fmt::format("{}{} notified {} at {}, before {} began to wait at {}. No notify followed.",
                       lost.is_certain ? "Lost wakeup: " : "", names_->name(lost.notify.event.task),
                       names_->brief_name(lost.notify.event.object()),
                       names_->backtrace(lost.notify).place().where, names_->name(lost.wait.event.task),
                       names_->backtrace(lost.wait).place().where);
  }

  void add_story(const WaitGraph& graph) {
    TaskId culprit = cause_ != nullptr ? cause_->task : TaskId::none;
    if (run_->outcome.ending == Ending::exit_status && culprit == TaskId::none) culprit = TaskId::root;
    const bool is_at_assertion = cause_ != nullptr && cause_->is_assertion() && cause_->task != TaskId::none;
    const StepNumber last{is_at_assertion ? cause_->address : run_->outcome.steps};
    for (const StoryItem& item : story_of(*names_, graph, culprit, kStoryLength,
                                          is_at_assertion ? std::optional(last) : std::nullopt)) {
      const Moment& moment = item.moment;
      std::string text = moment_text(*names_, moment);
      if (item.kind == StoryItem::Kind::preempted) text = preemption_text(*names_, item);
      if (item.kind == StoryItem::Kind::lost) text += ", TOO EARLY";
      if (item.kind == StoryItem::Kind::event && moment.op == Op::notify_one && moment.is(EventKind::step) &&
          item.after)
        text += ", wakes " + names_->name(item.after.event.task);
      result_.story.push_back(
          {.step = item.step,
           .task = moment.has_task() ? mention(moment.event.task) : TaskId::none,
           .text = std::move(text),
           .backtrace = shown(names_->backtrace(moment)),
           .is_between_steps = item.kind == StoryItem::Kind::preempted || !moment.is(EventKind::step),
           .is_critical = moment.departure() || item.kind != StoryItem::Kind::event});
    }
    if (!result_.story.empty() && cause_ != nullptr && names_->has(culprit) &&
        cause_->stack != StackId::none && (is_at_assertion || run_->outcome.ending != Ending::exit_status)) {
      const char* signal =
          run_->outcome.ending == Ending::signal ? sigabbrev_np(run_->outcome.code) : nullptr;
      const std::string ending =
          signal != nullptr ? fmt::format("SIG{}", signal) : capitals(name_of(run_->outcome.verdict()));
      result_.story.push_back({.step = last,
                               .task = culprit,
                               .text = is_at_assertion ? "ASSERTION FAILS" : ending,
                               .backtrace = names_->backtraces().of(cause_->stack),
                               .is_between_steps = true,
                               .is_critical = true});
    }
  }

  const Run* run_;
  const Names* names_;
  const Note* cause_;
  std::map<TaskId, std::string> waiting_;
  bool lacks_lines_ = false;
  bool has_lines_ = false;
  Explanation result_;
};

/// The places of the waits that a graph rests on, leaving out the tasks that only wait for those.
std::set<std::string> places_of_waits(const Names& names, Ending ending) {
  const WaitGraph graph = wait_graph_of(names);
  const std::set<TaskId> cycle(graph.cycle.begin(), graph.cycle.end());
  const auto is_central = [&](const WaitGraph::Task& task) {
    const Event& event = task.pending.event;
    if (ending == Ending::spin) return !is_blocked(task.pending);
    if (ending == Ending::external_wait) return event.flags == raw(Blocking::external);
    if (!cycle.empty()) return cycle.contains(event.task);
    return std::ranges::all_of(task.waits_for,
                               [&](TaskId other) { return names.tasks()[raw(other)].finished; });
  };
  std::set<std::string> places;
  for (const WaitGraph::Task& task : graph.tasks) {
    if (is_central(task)) places.insert(names.backtrace(task.pending).place().where);
  }
  return places;
}

}  // namespace

Explanation explanation_of(const Run& run, const Names& names) {
  return ExplanationBuilder(run, names).write();
}

std::string cause_of(const Run& run) {
  const Ending ending = run.outcome.ending;
  if (ending == Ending::completed) return {};
  if (const Note* note = run.trace.note(NoteKind::cause)) {
    if (note->is_assertion()) return note->first_argument();
    if (note->topic == Topic::did_not_fail || note->topic == Topic::output_matched ||
        note->topic == Topic::output_not_matched)
      return sentence_of(note->message());
  }
  if (ending == Ending::exit_status) return fmt::format("exit status {}", run.outcome.code);
  // Where these two stop a task is a matter of chance.
  if (ending == Ending::step_limit) return "step limit";
  if (ending == Ending::computing) return "no switch point";

  std::set<std::string> places;
  const std::vector<Note>& notes = run.trace.notes;
  const auto cause = std::ranges::find(notes, NoteKind::cause, &Note::kind);
  if (ended_waiting(ending)) {
    places = places_of_waits(Names(run.trace), ending);
  } else if (cause != notes.end()) {
    Backtraces backtraces(run.trace);
    places.insert(backtraces.of(cause->stack).innermost().where);
    // A race is the same race whichever of its two accesses came first.
    if (const auto other = std::next(cause);
        ending == Ending::race && other != notes.end() && other->kind == NoteKind::related) {
      places.insert(backtraces.of(other->stack).innermost().where);
    }
  }
  places.erase("");
  if (places.empty()) return ending == Ending::signal ? signal_text(run.outcome.code) : "unknown place";
  constexpr std::size_t kMaxPlaces = 4;
  while (places.size() > kMaxPlaces) places.erase(std::prev(places.end()));
  return fmt::format("{}", fmt::join(places, ", "));
}

}  // namespace reweave::report
