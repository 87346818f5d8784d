#include "replay/run/factory.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "recorder/model/error.h"
#include "replay/run/interrupt.h"
#include "replay/run/program.h"

namespace reweave::replay {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{100};
/// While output is passed on as it comes.
constexpr std::chrono::milliseconds kPumpInterval{5};
/// Whoever feeds a program within a wrapper may be slow, or may be being explored itself.
constexpr Nanoseconds kPatienceWithWrapper = std::chrono::minutes(2);
constexpr std::uint8_t kStatusOfBug = 1;
constexpr std::uint8_t kStatusOfError = 2;
constexpr std::uint8_t kStatusOfNoAnswer = 3;

InputCopy input_for(Offer& offer, const std::optional<recorder::Input>& recorded, Nanoseconds hang_timeout) {
  if (recorded && offer.has_commands_input) return InputCopy(*recorded);
  if (offer.has_terminal_input) return InputCopy({.ended = false});
  return {std::move(offer.input),
          offer.has_commands_input ? hang_timeout : std::max(hang_timeout, kPatienceWithWrapper)};
}

FactoryRequest request_to_end_as(const Outcome& outcome) {
  const auto code = static_cast<std::uint8_t>(outcome.code);
  if (outcome.ending == Ending::signal || outcome.ending == Ending::killed)
    return {FactoryRequest::Kind::raise, code};
  if (outcome.ending == Ending::completed || outcome.ending == Ending::exit_status)
    return {FactoryRequest::Kind::exit, code};
  return {FactoryRequest::Kind::exit,
          outcome.verdict() == Verdict::inconclusive ? kStatusOfNoAnswer : kStatusOfBug};
}

}  // namespace

Factory::Factory(Offer offer, const std::optional<recorder::Input>& recorded, Nanoseconds hang_timeout)
    : offer_(std::move(offer)), input_(input_for(offer_, recorded, hang_timeout)) {
  if (offer_.position != Position::direct) forwarding_ = Forwarding(offer_);
  send(offer_.socket.number(), "y", 1, MSG_NOSIGNAL);
  await_readiness();
}

Factory::Factory(recorder::Launch launch, InputCopy input, Descriptor control)
    : offer_{.launch = std::move(launch),
             .position = Position::direct,
             .socket = std::move(control),
             .has_commands_input = true},
      input_(std::move(input)) {
  try {
    await_readiness();
  } catch (const EndedEarly&) {
    throw recorder::Error("the test ended before reweave could take control of it");
  }
}

Factory::~Factory() { send_last_request({FactoryRequest::Kind::exit, kStatusOfError}); }

recorder::Input Factory::input_to_record(const recorder::Run& run) const {
  return offer_.has_commands_input ? input_.read_up_to(run.live.input_read) : recorder::Input{};
}

Job& Factory::job(std::size_t index) {
  while (jobs_.size() <= index) jobs_.emplace_back(offer_.socket, input_, forwarding_.separates_error());
  return jobs_[index];
}

void Factory::start(Job& job) {
  Lane& lane = job.lane();
  lane.order.may_be_preparation = next_may_be_preparation();
  const bool is_first = ++batches_ == 1;
  lane.order.forwards_output = forwarding_.is_read();
  lane.peers_may_act = is_first && offer_.position == Position::background;
  input_.supply(lane.input);
  offer_.activity->is_explored = !is_first;
  job.start();
}

Job* Factory::await(Nanoseconds timeout, const Job* only) {
  check_stop();
  std::vector<pollfd> sockets;
  sockets.reserve(jobs_.size() + 1);
  for (const Job& job : jobs_)
    sockets.push_back(
        {job.busy() && (only == nullptr || only == &job) ? job.socket().number() : -1, POLLIN, 0});
  sockets.push_back({offer_.socket.number(), POLLIN, 0});
  const timespec limit{
      0, std::min<Nanoseconds>(timeout, batches_ == 1 ? kPumpInterval : kWatchInterval).count()};
  ppoll(sockets.data(), sockets.size(), &limit, nullptr);

  if (std::uint8_t signal = 0; sockets.back().revents != 0) {
    signal_ = read(offer_.socket.number(), &signal, 1) == 1 ? signal : SIGKILL;
    if (batches_ == 1) jobs_.front().lane().signal_to_relay = signal_;
  }
  if (batches_ == 1) tend();
  for (std::size_t tried = 0; tried < jobs_.size(); ++tried) {
    last_served_ = (last_served_ + 1) % jobs_.size();
    if (sockets[last_served_].revents == 0) continue;
    Job& job = jobs_[last_served_];
    if (receive(job) == LaneMessage::wants_input) {
      input_.answer(job.lane().input);
      continue;
    }
    if (batches_ == 1) tend();
    offer_.activity->is_waiting = false;
    input_.note_use(job.lane().input);
    return &job;
  }
  return nullptr;
}

recorder::Run Factory::last_run(const Job& job) const {
  recorder::Run run = read_run(job.lane());
  forwarding_.capture(job, batches_ == 1, run);
  return run;
}

void Factory::keep_folders(const std::vector<std::string>& folders) {
  for (const Job& job : jobs_) {
    job.lane().kept_folders.size = 0;
    for (const std::string& folder : folders) {
      FolderPath path{};
      folder.copy(path.data(), path.size() - 1);
      if (!folder.empty()) job.lane().kept_folders.push(path);
    }
  }
}

void Factory::finish(const recorder::Run* reported) {
  if (reported != nullptr && reported->live.streams) {
    const recorder::Streams& streams = *reported->live.streams;
    const bool is_news = !streams.is_first_run && reported->outcome.ending != Ending::completed;
    forwarding_.finish(streams, is_news && offer_.position == Position::background);
  }
  input_.release();
  send_last_request(reported != nullptr ? request_to_end_as(reported->outcome)
                                        : FactoryRequest{FactoryRequest::Kind::exit, kStatusOfNoAnswer});
}

Descriptor Factory::serve_library() {
  Descriptor socket = duplicate(offer_.socket.number());
  offer_.activity->is_explored = true;
  send_last_request({FactoryRequest::Kind::serve_library});
  return socket;
}

void Factory::await_readiness() {
  for (pollfd socket{offer_.socket.number(), POLLIN, 0};
       poll(&socket, 1, static_cast<int>(kWatchInterval.count())) <= 0;) {
    if (interrupted()) throw Interrupted();
  }
  std::uint8_t version = 0;
  if (read(offer_.socket.number(), &version, 1) != 1) throw EndedEarly();
  if (version == kRefusal) {
    std::array<char, 512> reason{};
    const ssize_t size = read(offer_.socket.number(), reason.data(), reason.size());
    throw recorder::Error(std::string(reason.data(), std::max<ssize_t>(size, 0)));
  }
  if (version != kProtocolVersion)
    throw recorder::Error("the program uses libreweave.so from another release of reweave");
}

/// Looks after the first run, which stands for the program as the wrapper started it.
void Factory::tend() {
  Lane& lane = jobs_.front().lane();
  const bool is_background = offer_.position == Position::background;
  const bool has_threads = lane.outcome.has(trait::kStartedThread);
  Activity& activity = *offer_.activity;
  activity.is_explored = has_threads && !is_background;
  activity.is_waiting = lane.phase == Phase::waiting_outside;
  activity.is_wrapper = lane.outcome.has(trait::kWrapper);
  lane.peers_may_act = is_background && activity.peers_may_act;
  if ((is_background || !has_threads) && !forwarding_.pump(jobs_.front())) lane.signal_to_relay = SIGPIPE;
}

void Factory::check_stop() const {
  // The first run gets each signal that is sent to the program, and is left to act on it.
  const Lane& first = jobs_.front().lane();
  const bool is_first = batches_ == 1 && jobs_.front().busy();
  const bool is_wrapper = is_first && first.outcome.has(trait::kWrapper);
  const bool handles_signals = is_wrapper || (is_first && offer_.position >= Position::script);
  const bool is_spared =
      is_wrapper ||
      (handles_signals && !first.outcome.has(trait::kStartedThread) && is_installed(launch().wrapped)) ||
      (is_first && offer_.position == Position::background);
  if (interrupted() && !handles_signals) throw Interrupted();
  if (signal_ != 0 && !is_first && !(offer_.position == Position::direct && signal_ == SIGKILL))
    throw Interrupted(offer_.position == Position::direct ? Interrupted::Reason::signal
                                                          : Interrupted::Reason::wrapper);
  if (deadline_ && !is_spared && std::chrono::steady_clock::now() > *deadline_)
    throw Interrupted(Interrupted::Reason::time);
}

LaneMessage Factory::receive(Job& job) {
  try {
    return job.receive();
  } catch (const recorder::Error&) {
    // Whoever has killed the lane may be about to signal this process too.
    std::this_thread::sleep_for(kWatchInterval);
    if (interrupted()) throw Interrupted();
    if (offer_.position >= Position::script && signal_ != 0) throw Interrupted(Interrupted::Reason::wrapper);
    throw;
  }
}

void Factory::send_last_request(const FactoryRequest& request) {
  for (const Job& job : jobs_) job.lane().cancelled = true;
  jobs_.clear();
  send(offer_.socket.number(), &request, sizeof request, MSG_NOSIGNAL);
  offer_.socket = {};
}

}  // namespace reweave::replay
