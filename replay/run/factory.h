// A process of the program under test, stopped before `main` or before a test's body, from which runs fork.
#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "replay/run/forwarding.h"
#include "replay/run/job.h"
#include "replay/run/offer.h"

namespace reweave::replay {

/// A program ended in the constructors of its libraries.
class EndedEarly : public std::exception {};

/// Every method may throw Error, and those that wait Interrupted.
class Factory {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// Accepts the offer, and waits for as long as the program takes to get ready. May throw EndedEarly.
  /// The runs read `recorded` if the program has the command's standard input, and otherwise what it has.
  Factory(Offer offer, const std::optional<recorder::Input>& recorded, Nanoseconds hang_timeout);
  /// Attaches to a factory that is already serving `control`. `launch` says how to start it again.
  Factory(recorder::Launch launch, InputCopy input, Descriptor control);
  ~Factory();
  Factory(const Factory&) = delete;
  Factory& operator=(const Factory&) = delete;

  [[nodiscard]] const recorder::Launch& launch() const { return offer_.launch; }
  [[nodiscard]] Position position() const { return offer_.position; }
  [[nodiscard]] bool has_peers() const { return offer_.has_peers; }
  /// Order::may_be_preparation, for the batch that starts next.
  [[nodiscard]] bool next_may_be_preparation() const {
    return batches_ == 0 && offer_.position >= Position::script && launch().test.empty();
  }
  [[nodiscard]] pid_t pid() const { return offer_.pid; }
  [[nodiscard]] const InputCopy& input() const { return input_; }
  /// What a recording of the run keeps. That is nothing of what a wrapper supplies, as it will do so again.
  [[nodiscard]] recorder::Input input_to_record(const recorder::Run& run) const;
  /// The last signal that the wrapper has sent to the program, or 0.
  [[nodiscard]] int signal_received() const { return signal_; }

  /// Made on first use.
  Job& job(std::size_t index);
  /// Sends the order that the job's lane holds.
  void start(Job& job);
  /// Returns a job that has finished its batch: `only`, if that is given. Null if none has by `timeout`.
  Job* await(Nanoseconds timeout, const Job* only = nullptr);
  /// The last run of the job's batch, without symbols.
  [[nodiscard]] recorder::Run last_run(const Job& job) const;

  /// After this, `await` throws. A step of preparation by one of the system's own tools is left to finish.
  void set_deadline(std::optional<Time> deadline) { deadline_ = deadline; }
  /// These folders, which runs have set aside, are to outlast the program.
  void keep_folders(const std::vector<std::string>& folders);

  /// Ends every job, and has the program end as `reported` did, with its output. Without one, its status
  /// is 3.
  void finish(const recorder::Run* reported);
  /// Ends every job, and has the program start again natively. Its calls of reweave::explore come to the
  /// socket.
  Descriptor serve_library();

 private:
  void await_readiness();
  void tend();
  void check_stop() const;
  LaneMessage receive(Job& job);
  void send_last_request(const FactoryRequest& request);

  Offer offer_;
  InputCopy input_;
  Forwarding forwarding_;
  std::deque<Job> jobs_;
  std::size_t last_served_ = 0;
  std::uint64_t batches_ = 0;
  std::optional<Time> deadline_;
  int signal_ = 0;
};

}  // namespace reweave::replay
