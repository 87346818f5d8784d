// The supervisor's end of one lane.
#pragma once

#include <memory>

#include "engine/protocol/lane.h"
#include "engine/protocol/offer.h"
#include "recorder/model/recording.h"
#include "replay/run/descriptor.h"
#include "replay/run/input.h"

namespace reweave::replay {

class Job {
 public:
  /// Asks the factory at `control` for a lane.
  /// With `separates_error`, standard error gets a file of its own.
  Job(const Descriptor& control, const InputCopy& input, bool separates_error);

  [[nodiscard]] Lane& lane() const { return *lane_; }
  [[nodiscard]] bool busy() const { return busy_; }
  [[nodiscard]] const Descriptor& socket() const { return socket_; }

  /// Empties the order, the tables that go with it and those that answer it. `learned` stays.
  void clear();
  /// Sends the order that the lane holds.
  void start();
  /// Waits for the lane's next message. Throws Error if its process has gone.
  LaneMessage receive();
  /// Ends the batch at once. Its tally and hashes are left with only the runs that passed.
  void cancel();

  /// What the present or last run has written. The second is empty unless it is separate.
  [[nodiscard]] const Descriptor& output() const { return output_; }
  [[nodiscard]] const Descriptor& error() const { return error_; }

 private:
  struct Unmap {
    void operator()(Lane* lane) const;
  };

  std::unique_ptr<Lane, Unmap> lane_;
  Descriptor socket_;
  Descriptor output_ = memory_file("reweave output");
  Descriptor error_ = memory_file("reweave output");
  bool busy_ = false;
};

/// A fresh, sparse lane in `memory`, which is an empty memory_file. It is sizeof(Lane) long.
Lane* map_lane(const Descriptor& memory);

/// The run that `lane` holds, without its output.
recorder::Run read_run(const Lane& lane);

}  // namespace reweave::replay
