// The factory: forks a lane whenever the supervisor asks for one.
#pragma once

#include <string_view>

namespace reweave::engine {

/// What a lane gets when its factory dies: the last real-time signal.
inline constexpr int kFactoryGoneSignal = 64;

struct LaneFiles {
  int socket = -1;
  int input = -1;
};

/// Returns only in a new lane, whose memory is mapped and whose output is redirected.
LaneFiles serve_factory(int control_socket);

/// Cleans up after the lane, and exits. The supervisor has gone.
[[noreturn]] void end_lane();

void map_lane(int memory);

/// Where the processes of a run can open the lane's file.
void note_lane_path(std::string_view path);

/// Moves a descriptor above those that a program is likely to use.
int move_aside(int descriptor);

/// Prints a line and exits with status 2. For faults outside any run.
[[noreturn]] void give_up(std::string_view problem);

/// Exits, and has the supervisor print the reason. A mere exit status could pass for the program's own.
[[noreturn]] void refuse_to_serve(int control_socket, std::string_view problem);

}  // namespace reweave::engine
