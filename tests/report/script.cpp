#include "tests/report/script.h"

#include <algorithm>

namespace reweave::test {
namespace {

constexpr recorder::Address kProgram = 0x10000;
constexpr recorder::Address kEngine = 0x20000;
constexpr recorder::Address kHeader = kProgram + 0xf000;

}  // namespace

Script::Script() {
  recording_.id = "00c0ffee";
  recording_.launch.command = {"/opt/shop/shop"};
  recording_.run.outcome.tasks = 1;
  trace().modules = {
      {"/opt/shop/shop", "", kProgram, kProgram, kEngine},
      {"/opt/lib/libreweave.so", "", kEngine, kEngine, kEngine + 0x10000},
      {"/opt/lib/libstore.so.1", "", kStrippedLibrary, kStrippedLibrary, kStrippedLibrary + 0x10000}};
  trace().symbols[kEngine] = {{.name = "pthread_mutex_lock"}};
  trace().symbols[kHeader] = {{"std::mutex::lock", "/usr/include/c++/12/bits/std_mutex.h", 100, ""}};
  step(TaskId::root, Op::start, ObjectId::none, 0);
}

TaskId Script::spawn(TaskId parent, const std::string& name, unsigned line) {
  const TaskId child{recording_.run.outcome.tasks++};
  event({.kind = EventKind::spawn, .task = child, .value = raw(parent)});
  note({.kind = NoteKind::task_name, .task = child, .text = name});
  step(parent, Op::spawn, ObjectId::none, line);
  return child;
}

ObjectId Script::object(ObjectKind kind, const std::string& name) {
  const recorder::Address address = kProgram + 0x8000 + trace().objects.size();
  trace().symbols[address] = {{.name = name}};
  trace().objects.push_back({kind, address});
  return static_cast<ObjectId>(trace().objects.size() - 1);
}

ObjectId Script::object_for(TaskId task) {
  trace().objects.push_back({ObjectKind::task, raw(task)});
  return static_cast<ObjectId>(trace().objects.size() - 1);
}

StackId Script::stack(unsigned line) {
  stacks_.resize(std::max<std::size_t>(stacks_.size(), line + 1));
  if (line != 0 && stacks_[line] == StackId::none) {
    const std::string number = std::to_string(line);
    trace().symbols[kProgram + line] = {{"f" + number, "/opt/shop/shop.cpp", line, "line " + number + ";"}};
    stacks_[line] = static_cast<StackId>(trace().stacks.size());
    trace().stacks.push_back({kEngine, kHeader, kProgram + line});
  }
  return stacks_[line];
}

Script& Script::operation(EventKind kind, std::uint8_t flags, TaskId task, Op op, ObjectId object,
                          unsigned line) {
  std::vector<recorder::Site>& sites = trace().sites;
  const recorder::Site site{op, kHeader};
  const auto index = static_cast<std::uint32_t>(std::ranges::find(sites, site) - sites.begin());
  if (index == sites.size()) sites.push_back(site);
  event({.kind = EventKind::stack, .task = task, .value = raw(stack(line))});
  return event({kind, flags, task, index, raw(object)});
}

Script& Script::step(TaskId task, Op op, ObjectId object, unsigned line, std::uint8_t flags) {
  ++recording_.run.outcome.steps;
  recording_.run.outcome.preemptions += flags & step_flag::kPreemption;
  return operation(EventKind::step, flags, task, op, object, line);
}

Script& Script::block(TaskId task, Op op, ObjectId object, unsigned line, Blocking blocking) {
  return operation(EventKind::block, raw(blocking), task, op, object, line);
}

Script& Script::pending(TaskId task, Op op, ObjectId object, unsigned line, Blocking blocking) {
  return operation(EventKind::pending, raw(blocking), task, op, object, line);
}

Script& Script::event(const Event& event) {
  trace().append(event);
  return *this;
}

Script& Script::note(recorder::Note note) {
  trace().notes.push_back(std::move(note));
  return *this;
}

recorder::Recording Script::end(Ending ending, int code) {
  recording_.run.outcome.ending = ending;
  recording_.run.outcome.code = code;
  return recording_;
}

recorder::Recording crossed_locks(const std::string& writer_name) {
  Script script;
  const ObjectId orders = script.object(ObjectKind::mutex, "orders");
  const ObjectId stock = script.object(ObjectKind::mutex, "stock");
  const TaskId writer = script.spawn(TaskId::root, writer_name, 68);
  const TaskId auditor = script.spawn(TaskId::root, "auditor", 69);
  const ObjectId joined = script.object_for(writer);
  return script.block(TaskId::root, Op::join, joined, 70)
      .step(writer, Op::start, {}, 0)
      .step(writer, Op::lock, orders, 31)
      .step(auditor, Op::start, {}, 0, step_flag::kPreemption)
      .step(auditor, Op::lock, stock, 52)
      .block(writer, Op::lock, stock, 33)
      .block(auditor, Op::lock, orders, 54)
      .pending(TaskId::root, Op::join, joined, 70)
      .pending(writer, Op::lock, stock, 33)
      .pending(auditor, Op::lock, orders, 54)
      .end(Ending::deadlock);
}

recorder::Recording ping_pong(int rounds) {
  Script script;
  const ObjectId turn = script.object(ObjectKind::semaphore, "turn");
  const std::array tasks{script.spawn(TaskId::root, "ping", 5), script.spawn(TaskId::root, "pong", 6)};
  script.block(TaskId::root, Op::read, {}, 7, Blocking::external);
  for (int round = 0; round < rounds; ++round) {
    const TaskId task = tasks.at(round % 2);
    script.step(task, Op::acquire, turn, 10).step(task, Op::release, turn, 11);
    script.event({EventKind::wake, raw(Waker::task), tasks.at(1 - round % 2), 0, raw(task)});
    script.block(task, Op::acquire, turn, 10);
    if (round % 10 != 9) continue;
    script.event({.kind = EventKind::settle});
    script.event({.kind = EventKind::clock, .value = 100'000'000ULL * (round + 1)});
  }
  return script.end(Ending::external_wait);
}

}  // namespace reweave::test
