#include "engine/kernel/host/call.h"

#include "engine/core/ending.h"

namespace reweave::engine {

Text name_system_call(long number) {
  switch (number) {
    case SYS_open:
    case SYS_openat:
      return Text("open");
    case SYS_connect:
      return Text("connect");
    case SYS_ioctl:
      return Text("ioctl");
    case SYS_futex:
      return Text("a priority-inheriting futex");
    case SYS_futex_waitv:
      return Text("futex_waitv");
    case SYS_msgrcv:
      return Text("msgrcv");
    case SYS_msgsnd:
      return Text("msgsnd");
    case SYS_semop:
    case SYS_semtimedop:
      return Text("semop");
    case SYS_mq_timedreceive:
      return Text("mq_receive");
    case SYS_mq_timedsend:
      return Text("mq_send");
    case SYS_io_getevents:
      return Text("io_getevents");
    case SYS_io_submit:
      return Text("io_submit");
    case SYS_mq_notify:
      return Text("mq_notify");
    case SYS_pidfd_send_signal:
      return Text("pidfd_send_signal");
    case SYS_vmsplice:
      return Text("vmsplice");
    case SYS_exit:
      return Text("the bare exit system call");
    case SYS_execveat:
      return Text("execveat");
    default:
      return Text("system call ", number);
  }
}

void escape(const Call& call) {
  end_run_here(Ending::escaped, Message(Topic::uncontrolled_call, name_system_call(call.number)));
}

void end_as_unmodelled(std::string_view feature) {
  end_run_here(Ending::unmodelled, Message(Topic::unmodelled, feature));
}

}  // namespace reweave::engine
