#include "report/analysis/names.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <deque>
#include <ranges>
#include <set>
#include <utility>

#include "recorder/model/error.h"
#include "report/wording/sentences.h"

namespace reweave::report {
namespace {

constexpr std::string_view kExpressionCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.->[]";

/// The argument of the one guard that `source` declares.
std::string_view guarded_in(std::string_view source) {
  for (const std::string_view guard : {"lock_guard", "unique_lock", "scoped_lock", "shared_lock"}) {
    const std::size_t at = source.find(guard);
    const std::size_t open = source.find_first_of("({", at);
    if (open == std::string_view::npos || at != source.rfind(guard)) continue;
    const std::size_t close = source.find_first_not_of(kExpressionCharacters, open + 1);
    if (close != std::string_view::npos && (source[close] == ')' || source[close] == '}')) {
      return source.substr(open + 1, close - open - 1);
    }
  }
  return {};
}

/// What the one call in `source` to any of `methods` is made on.
std::string_view receiver_in(std::string_view source, std::initializer_list<std::string_view> methods) {
  std::string_view receiver;
  for (const std::string_view method : methods) {
    const std::size_t at = source.find(method);
    if (at == std::string_view::npos) continue;
    if (!receiver.empty() || at != source.rfind(method)) return {};
    const std::string_view before = source.substr(0, at);
    receiver = before.substr(before.find_last_not_of(kExpressionCharacters) + 1);
  }
  return receiver;
}

/// A line often uses two channels, as in "for (int x : in) out.send(x);", so the operation has to fit.
std::string_view channel_in(std::string_view source, Op op) {
  using Method = std::pair<Op, std::string_view>;
  constexpr auto kMethods = std::to_array<Method>(
      {{Op::send, ".send("}, {Op::receive, ".recv("}, {Op::close, ".close("}, {Op::inspect, ".size("}});
  const auto* method = std::ranges::find(kMethods, op, &Method::first);
  return method != kMethods.end() ? receiver_in(source, {method->second}) : std::string_view();
}

/// The same for any object, from the name of the function that the line called.
std::string object_in_call(const Backtrace& backtrace, ObjectKind kind, Op op) {
  const std::string& source = backtrace.innermost().source;
  if (kind == ObjectKind::channel) return std::string(channel_in(source, op));
  std::string name = object_in_source(source, kind);
  const bool is_inside_receiver = kind == ObjectKind::futex || kind == ObjectKind::once ||
                                  kind == ObjectKind::memory || kind == ObjectKind::semaphore;
  if (name.empty() && is_inside_receiver && backtrace.call.starts_with("std::")) {
    name = receiver_in(source, {fmt::format(".{}(", backtrace.call.substr(backtrace.call.rfind(':') + 1))});
  }
  return name;
}

/// The function that a task exists to run: the outermost one that has a telling name.
std::string role_in(const Backtrace& backtrace) {
  // A stripped library's own task is better known by that library than by some callback of the user's.
  if (!backtrace.frames.empty()) {
    const Frame& entry = backtrace.frames.back();
    if (entry.owner == Frame::Owner::library && entry.function.empty() && entry.line == 0)
      return entry.where.substr(0, entry.where.find_first_of(".+"));
  }
  for (const Frame::Owner owner : {Frame::Owner::user, Frame::Owner::library}) {
    for (const Frame& frame : std::views::reverse(backtrace.frames)) {
      std::string name = frame.function.substr(frame.function.rfind(':') + 1);
      if (frame.owner != owner || name.empty() || name.starts_with('_')) continue;
      if (name != "lambda" && !name.starts_with("operator")) return name;
    }
    if (backtrace.place().owner == Frame::Owner::user) break;
  }
  return {};
}

/// Whether all that the task runs is a lambda, whose first call says little about it.
bool starts_in_lambda(const Backtrace& backtrace) {
  return !backtrace.frames.empty() && backtrace.frames.back().function.ends_with("lambda");
}

/// "writer" in "std::thread writer(...)" and in "writer = std::thread(...)". A line may declare several.
std::vector<std::string_view> thread_variables_in(std::string_view source) {
  constexpr std::string_view kLetters = kExpressionCharacters.substr(0, kExpressionCharacters.find('.'));
  source = source.substr(0, source.find("//"));
  for (const std::string_view start : {" = std::thread", " = std::jthread", " = std::async("}) {
    const std::string_view before = source.substr(0, source.find(start));
    if (before.size() != source.size()) return {before.substr(before.find_last_not_of(kLetters) + 1)};
  }
  std::vector<std::string_view> variables;
  constexpr std::string_view kType = "thread ";
  if (source.find(kType) == std::string_view::npos) return variables;
  source.remove_prefix(source.find(kType) + kType.size());
  int depth = 0;
  for (bool is_next = true; !source.empty() && (depth != 0 || source.front() != ';');
       source.remove_prefix(1)) {
    const char character = source.front();
    if (character != ' ' && std::exchange(is_next, false)) {
      variables.push_back(source.substr(0, source.find_first_not_of(kLetters)));
    }
    if (character == '(' || character == '{') ++depth;
    if (character == ')' || character == '}') --depth;
    is_next = is_next || (depth == 0 && character == ',');
  }
  return variables;
}

}  // namespace

std::string object_in_source(std::string_view source, ObjectKind kind) {
  switch (kind) {
    case ObjectKind::mutex:
    case ObjectKind::rwlock: {
      const std::string_view guarded = guarded_in(source);
      return std::string(guarded.empty() ? receiver_in(source, {".lock(", ".try_lock", ".lock_shared("})
                                         : guarded);
    }
    case ObjectKind::condition:
      return std::string(receiver_in(source, {".wait(", ".wait_for(", ".wait_until(", ".notify_"}));
    default:
      return {};
  }
}

Names::Names(const recorder::Trace& trace) : trace_(&trace), backtraces_(trace) {
  struct Progress {
    ChildCounts children;
    Moment fork;
    TaskId unplaced_child = TaskId::none;
    int stacks_tried = 0;
  };
  // A task's function shows in its first few stacks, if it shows at all.
  constexpr int kStacksToTry = 16;
  std::vector<Progress> progress(1);
  std::vector<Role> roles(1);
  // An object is named after the first of its first few uses whose source says what it is.
  constexpr std::uint8_t kUsesToTry = 16;
  std::vector<std::uint8_t> uses_tried(trace.objects.size());
  objects_.resize(trace.objects.size());

  MomentReader reader(trace);
  for (Moment moment; reader.next(moment);) {
    const Event& event = moment.event;
    if (moment.is(EventKind::spawn) && raw(event.task) == tasks_.size()) {
      Progress& parent = progress[event.value < progress.size() ? event.value : 0];
      add_task(event, parent.children.add(event.has(kStartsProcess)));
      if (event.has(kStartsProcess)) {
        tasks_.back().spawned = std::exchange(parent.fork, {});
      } else {
        parent.unplaced_child = event.task;
      }
      progress.emplace_back();
      roles.emplace_back();
    }
    if (moment.is(EventKind::finish)) tasks_[raw(event.task)].finished = true;
    if (!moment.has_operation()) continue;

    Progress& own = progress[raw(event.task)];
    if (moment.op == Op::fork) own.fork = moment;
    if (moment.op == Op::start) roles[raw(event.task)].start = moment.site;
    if (moment.op == Op::spawn && own.unplaced_child != TaskId::none) {
      tasks_[raw(std::exchange(own.unplaced_child, TaskId::none))].spawned = moment;
    }
    if (moment.stack != StackId::none && own.stacks_tried < kStacksToTry) {
      ++own.stacks_tried;
      refine(roles[raw(event.task)], backtraces_.of(moment));
    }
    const std::uint32_t object = raw(event.object());
    if (objects_.at(object).empty() && uses_tried[object] < kUsesToTry) {
      ++uses_tried[object];
      objects_[object] = object_in_call(backtraces_.of(moment), trace.objects[object].kind, moment.op);
    }
  }
  name_tasks(roles);
  name_processes();
  name_objects();
  for (std::uint32_t stack = 1; stack < trace.stacks.size(); ++stack) {
    const Backtrace& backtrace = backtraces_.of(StackId{stack});
    if (backtrace.job) executors_.insert(backtrace.job->executor);
  }
}

void Names::refine(Role& role, const Backtrace& backtrace) {
  std::string function = role_in(backtrace);
  if (role.function.empty()) {
    role = {.function = std::move(function),
            .is_called_by_lambda = starts_in_lambda(backtrace),
            .start = role.start};
  } else if (role.is_called_by_lambda && !function.empty() && function != role.function) {
    role.is_doubtful = true;
  }
}

void Names::add_task(const Event& spawn, std::uint32_t ordinal) {
  const TaskId parent = spawn.value < tasks_.size() ? static_cast<TaskId>(spawn.value) : TaskId::root;
  tasks_.push_back({.stable_name = child_name(tasks_[raw(parent)].stable_name, ordinal),
                    .parent = parent,
                    .ordinal = ordinal,
                    .process = spawn.has(kStartsProcess) ? spawn.task : tasks_[raw(parent)].process});
}

void Names::name_tasks(const std::vector<Role>& roles) {
  // Tasks that run the same lambda get the same name, however far each of them came.
  const auto origin = [this](std::size_t task) { return tasks_[task].spawned.stack; };
  std::set<StackId> doubtful;
  for (std::size_t task = 1; task < tasks_.size(); ++task) {
    if (roles[task].is_doubtful) doubtful.insert(origin(task));
  }
  std::map<std::pair<TaskId, std::string>, std::size_t> started_on_line;
  for (std::size_t task = 1; task < tasks_.size(); ++task) {
    const Frame& start = backtraces_.of(tasks_[task].spawned).innermost();
    const std::vector<std::string_view> variables = thread_variables_in(start.source);
    std::string_view role;
    if (!variables.empty())
      role = variables[started_on_line[{tasks_[task].parent, start.where}]++ % variables.size()];
    const Role& own = roles[task];
    const bool tells = !own.is_called_by_lambda || (role.empty() && !doubtful.contains(origin(task)));
    if (tells && !own.function.empty()) role = own.function;
    // A task that made no call has no stack. One of the library has no routine, and starts where it was
    // spawned.
    const Frame& routine = backtraces_.of(StackId::none, own.start).place();
    if (role.empty() && routine.owner == Frame::Owner::user && routine.where != start.where)
      role = routine.function;
    tasks_[task].name = fmt::format("{}#{}", role.empty() ? "task" : role, task);
  }
  for (const recorder::Note& note : trace_->notes) {
    if (note.kind == NoteKind::task_name && has(note.task) && note.message() != recorder::Message{}) {
      tasks_[raw(note.task)].name = fmt::format("{}#{}", sentence_of(note.message()), raw(note.task));
    }
  }
  tasks_.front().name = "main";
}

void Names::name_processes() {
  for (std::uint32_t index = 1; index < tasks_.size(); ++index) {
    Task& task = tasks_[index];
    if (task.process == TaskId::root) continue;
    task.name =
        fmt::format("process#{}{}", raw(task.process), raw(task.process) == index ? "" : "/" + task.name);
  }
  for (const recorder::Note& note : trace_->notes) {
    if (note.kind != NoteKind::executed || !has(note.task)) continue;
    if (const TaskId process = tasks_[raw(note.task)].process; process != TaskId::root)
      tasks_[raw(process)].name =
          fmt::format("process#{}:{}", raw(process), note.text.substr(note.text.rfind('/') + 1));
  }
}

void Names::name_objects() {
  std::array<std::uint32_t, kObjectKindNames.size()> counts{};
  std::map<std::pair<ObjectKind, std::string>, std::uint32_t> uses;
  std::vector<std::string> variables;
  for (std::size_t index = 0; index < trace_->objects.size(); ++index) {
    const recorder::ObjectInfo& object = trace_->objects[index];
    ordinals_.push_back(++counts.at(raw(object.kind)));
    const auto symbol = trace_->symbols.find(object.address);
    variables.push_back(symbol != trace_->symbols.end() && !symbol->second.empty() ? symbol->second[0].name
                                                                                   : "");
    ++uses[{object.kind, objects_[index]}];
  }
  for (std::size_t index = 0; index < objects_.size(); ++index) {
    std::string& name = objects_[index];
    if (!variables[index].empty()) {
      name = variables[index];
    } else if (!name.empty() && uses[{trace_->objects[index].kind, name}] > 1) {
      name += fmt::format("#{}", ordinals_[index]);
    }
  }
  for (const recorder::Note& note : trace_->notes) {
    if (note.kind != NoteKind::object_name || note.message() == recorder::Message{}) continue;
    std::string& whole = noted_[note.object] = sentence_of(note.message());
    std::string& brief = objects_.at(raw(note.object));
    if (note.topic == Topic::named_channel) {
      brief = note.text.substr(0, note.text.find(kArgumentEnd));
    } else if (note.topic == Topic::unnamed_channel && !brief.empty()) {
      whole = sentence_of({Topic::named_channel, recorder::as_argument(brief) + note.text});
    } else {
      brief.clear();
    }
  }
}

std::string Names::name(TaskId task) const { return has(task) ? tasks_[raw(task)].name : "the program"; }

std::string Names::path(TaskId task) const {
  std::deque<std::string> parts;
  for (; task != TaskId::root; task = tasks_.at(raw(task)).parent) {
    const std::uint32_t ordinal = tasks_.at(raw(task)).ordinal;
    parts.push_front(
        fmt::format(".{}{}", (ordinal & kProcessOrdinal) != 0 ? "p" : "", ordinal & ~kProcessOrdinal));
  }
  return fmt::format("main{}", fmt::join(parts, ""));
}

TaskId Names::find(std::string_view wanted) const {
  for (std::uint32_t index = 0; index < tasks_.size(); ++index) {
    if (wanted == tasks_[index].name || wanted == std::to_string(index) ||
        (wanted.starts_with("main.") && wanted == path(TaskId{index}))) {
      return TaskId{index};
    }
  }
  throw recorder::Error(
      fmt::format("this run has no task {:?}: give a name such as {:?}, or a number from 0 to {}", wanted,
                  tasks_.back().name, tasks_.size() - 1));
}

std::string Names::brief_name(ObjectId object) const {
  const ObjectKind kind = trace_->object(object).kind;
  if (kind == ObjectKind::task) return name(object);
  if (!objects_[raw(object)].empty()) return objects_[raw(object)];
  if (noted_.contains(object)) return name(object);
  if (kind == ObjectKind::once) return fmt::format("once #{}", ordinals_[raw(object)]);
  return kind == ObjectKind::condition ? fmt::format("condition #{}", ordinals_[raw(object)]) : name(object);
}

std::string Names::name(ObjectId object) const {
  if (object == ObjectId::none) return {};
  if (const auto noted = noted_.find(object); noted != noted_.end()) return noted->second;
  const recorder::ObjectInfo& info = trace_->object(object);
  if (info.kind == ObjectKind::task) return name(static_cast<TaskId>(info.address));
  if (info.kind == ObjectKind::descriptor) return fmt::format("descriptor {}", info.address);
  const std::string& own = objects_[raw(object)];
  if (own.empty()) return fmt::format("{} #{}", name_of(info.kind), ordinals_[raw(object)]);
  return info.kind == ObjectKind::memory ? own : fmt::format("{} {}", name_of(info.kind), own);
}

const Backtrace& Names::backtrace(const Moment& moment) const {
  // The stack of these has only libc's frames, and their site is the destructor or the call of exit.
  if (moment.op == Op::exit_handler || moment.op == Op::terminate)
    return backtraces_.of(StackId::none, moment.site);
  const bool is_start = moment.is(EventKind::spawn) || moment.is(EventKind::finish) ||
                        (moment.has_operation() && moment.op == Op::start);
  return backtraces_.of(is_start ? tasks_.at(raw(moment.event.task)).spawned : moment);
}

}  // namespace reweave::report
