// Writes a recording by hand, for the endings and the sizes that a real program does not give on demand.
#pragma once

#include <string>
#include <vector>

#include "recorder/model/recording.h"

namespace reweave::test {

/// The program is "shop", whose line N is in function `fN` and reads "line N;". Every stack passes through
/// the engine and the standard library first.
class Script {
 public:
  static constexpr recorder::Address kStrippedLibrary = 0x40000;

  Script();

  TaskId spawn(TaskId parent, const std::string& name, unsigned line);
  ObjectId object(ObjectKind kind, const std::string& name);
  ObjectId object_for(TaskId task);
  StackId stack(unsigned line);

  Script& step(TaskId task, Op op, ObjectId object, unsigned line, std::uint8_t flags = 0);
  Script& block(TaskId task, Op op, ObjectId object, unsigned line, Blocking blocking = Blocking::durable);
  Script& pending(TaskId task, Op op, ObjectId object, unsigned line, Blocking blocking = Blocking::durable);
  Script& event(const Event& event);
  Script& note(recorder::Note note);

  recorder::Trace& trace() { return recording_.run.trace; }
  recorder::Recording end(Ending ending, int code = 0);

 private:
  Script& operation(EventKind kind, std::uint8_t flags, TaskId task, Op op, ObjectId object, unsigned line);

  recorder::Recording recording_;
  std::vector<StackId> stacks_;  ///< By line.
};

/// "writer" takes "orders" at line 31 and is preempted before it takes "stock" at line 33. "auditor" takes
/// them the other way round at lines 52 and 54, and main joins the writer at line 70.
recorder::Recording crossed_locks(const std::string& writer_name = "writer");

/// Two tasks hand a semaphore to and fro, and the clock jumps now and then.
recorder::Recording ping_pong(int rounds);

}  // namespace reweave::test
