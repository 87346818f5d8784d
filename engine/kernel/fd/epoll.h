// epoll. The kernel keeps the sets, and so decides what is level, edge and one-shot. The engine keeps a copy
// of their members, to know which sets a call may have made ready. Modelled members are only in the copy: see
// ready_list.h.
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

/// Call before and after a description gains or loses its model, or gets another file under its descriptors.
void withdraw_from_epoll_sets(const Description& description);
void rejoin_epoll_sets(Description& description);

}  // namespace reweave::engine
