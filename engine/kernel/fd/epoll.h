// epoll. The kernel keeps the sets, and so decides what is level, edge and one-shot. The engine keeps a copy
// of their members, to know which sets a call may have made ready.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// epoll_ctl.
long control_epoll(const Call& call);

/// epoll_wait, epoll_pwait and epoll_pwait2.
long wait_on_epoll(const Call& call);

/// Call when the last descriptor of a description is closed.
void leave_epoll_sets(Description& description);

/// Call before closing the last descriptor, if the engine keeps the file open.
void withdraw_from_epoll_sets(const Description& description);

/// Call when the engine has put another file under a description's descriptors.
void rejoin_epoll_sets(Description& description);

}  // namespace reweave::engine
