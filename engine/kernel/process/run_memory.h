// Shares the run's memory between its processes. It lies in the lane's file, at the same address in each.
#pragma once

namespace reweave::engine {

/// Moves the run's memory there, and makes the table of processes. Only the first call does anything.
void share_run();

/// A new descriptor for the lane's file, which exec does not close. Negative if it cannot be had.
int open_lane_file();

/// In a program that a process of a run has executed.
void map_shared_run(int lane_file);

/// In a forked child that is to run natively: keeps a copy of the run's memory, and no part in the run.
void unshare_run();

}  // namespace reweave::engine
