// wait4 and waitid, in a run that has a table of processes.
#pragma once

#include "engine/core/process_table.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

long wait_for_process(const Call& call);

/// pidfd_open. An eventfd stands in for the file, and is written when the process ends.
long open_process_file(const Call& call, ProcessEntry& process);

/// Null unless `fd` is such a file, of a process that has not been reaped.
ProcessEntry* process_of_file(int fd);

}  // namespace reweave::engine
