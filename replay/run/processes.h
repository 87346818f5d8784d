// What /proc says of the processes of a command. A process that has gone has no parent, children or words.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace reweave::replay {

/// Those that have not ended.
std::vector<pid_t> children_of(pid_t process);
bool descends_from(pid_t process, pid_t ancestor);

/// Whether a shell started it with `&`. The engine marks such a process, unless it is static or has yet to
/// start.
bool is_in_background(pid_t process);

std::vector<std::string> arguments_of(pid_t process);
/// Each is NAME=VALUE.
std::vector<std::string> environment_of(pid_t process);

}  // namespace reweave::replay
