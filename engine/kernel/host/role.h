// What a process is to the supervisor. engine/protocol/offer.h has the whole picture.
//
// A wrapper, such as a shell, runs natively and passes the engine on to what it starts. So does each of its
// commands that has no way to start a thread, such as `mkdir`. Every other program offers itself to be
// explored.
#pragma once

#include <ctime>

#include "engine/protocol/offer.h"

namespace reweave::engine {

enum class Role : std::uint8_t {
  none,      ///< No supervisor started it, or it is to serve calls of reweave::explore.
  native,    ///< It is part of a wrapper.
  explored,  ///< It is to become a factory.
  debugged,  ///< It is to make one run itself.
  child,     ///< A process of a run has executed it, and it is to go on in that run.
};

/// The first call decides, and may wait for the supervisor. It can be made from any library's constructor.
Role role();

/// For Role::child, the descriptor of the lane's file. Otherwise -1.
int lane_file_from_parent();

/// For Role::explored.
int factory_socket();

/// Offers this process, and returns the socket for its factory. -1 if it is to go on natively.
int offer_to_supervisor();

/// Call before starting a real thread.
void note_native_thread();

/// Call in place of arming a timer. If this is `timeout`, has the supervisor keep the time, less what
/// exploring takes, and returns true.
bool leave_alarm_to_supervisor(Nanoseconds delay);

/// If this is `ctest`, gives the monotonic time less what exploring has taken, which its TIMEOUT must not
/// count.
bool read_wrapper_clock(clockid_t clock, timespec& time);

/// Whether this process can still reach the supervisor, through kSupervisorDescriptor or `socket`.
bool is_supervisors_socket(int socket);

}  // namespace reweave::engine
