#include "replay/run/command.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <future>

#include "engine/protocol/envelope.h"
#include "engine/protocol/explore_call.h"
#include "engine/protocol/lane.h"
#include "recorder/model/error.h"
#include "replay/run/interrupt.h"
#include "replay/run/missed_test.h"
#include "replay/run/processes.h"

namespace reweave::replay {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr std::chrono::milliseconds kTendingInterval{50};
/// What a wrapper left in the background gets this long to offer itself, and then this long to end its first
/// run.
constexpr Nanoseconds kTimeToOffer = 250ms;
constexpr Nanoseconds kTimeToEnd = 2s;
/// Between a signal that can be handled, and SIGKILL.
constexpr Nanoseconds kTimeToCleanUp = 5s;

Descriptor handle_of(pid_t process) {
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
}

void send_signal(const Descriptor& handle, int signal) {
  syscall(SYS_pidfd_send_signal, handle.number(), signal, nullptr, 0);
}

pid_t maker_of(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

/// Of the program's name and arguments, less the paths and numbers, which may differ each time a script runs.
std::uint64_t outline_of(const std::filesystem::path& program, std::vector<std::string> words) {
  words.at(0) = program.filename();
  std::uint64_t hash = words.size();
  for (const std::string& word : words) {
    if (word.find('/') != std::string::npos) continue;
    for (const unsigned char letter : word) hash = std::isdigit(letter) != 0 ? hash : fold(hash, letter);
  }
  return hash;
}

/// Returns how many offers were wanted.
std::size_t explore_offers(Command& command, const std::function<bool(const Offer&)>& wanted,
                           const std::function<void(Offer)>& explore) {
  std::vector<std::future<void>> explorations;
  while (std::optional<Offer> offer = command.next_offer()) {
    if (interrupted() || !wanted(*offer)) continue;
    explorations.push_back(std::async(std::launch::async, [&explore, own = std::move(*offer)]() mutable {
      // What a run wrote is passed on to a pipe whose reader may have gone.
      sigset_t broken_pipe{};
      sigaddset(&broken_pipe, SIGPIPE);
      pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
      explore(std::move(own));
    }));
  }
  for (std::future<void>& exploration : explorations) exploration.get();
  return explorations.size();
}

}  // namespace

// A process outside the terminal's foreground group would be stopped if it read from it.
Command::Command(recorder::Launch launch, const Variables& variables, const CommandLimits& limits)
    : launch_(std::move(launch)),
      limits_(limits),
      has_terminal_(isatty(STDIN_FILENO) != 0),
      input_(has_terminal_ ? memory_file("reweave terminal") : duplicate(STDIN_FILENO)) {
  if (input_.number() < 0) input_ = Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC));
  fcntl(output_.number(), F_SETFL, O_APPEND);
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  socket_ = Descriptor(ends[0]);
  program_.emplace(launch_, variables, Descriptor(ends[1]), input_, output_);
}

std::optional<Offer> Command::next_offer() {
  for (;;) {
    std::array<pollfd, 2> ready{
        {{socket_.number(), POLLIN, 0}, {ended_ ? -1 : program_->handle().number(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), ended_ ? 1 : static_cast<int>(kTendingInterval.count()));
    const Time now = std::chrono::steady_clock::now();
    if (ready[1].revents != 0) ended_ = now;
    if (ready[0].revents != 0) {
      if (std::optional<Offer> offer = receive()) return offer;
    }
    std::erase_if(members_, [](const Member& member) { return member.activity.expired(); });
    const bool may_offer = socket_.number() >= 0 && end_.is_wrapper && ended_ && now - *ended_ < kTimeToOffer;
    if (ended_ && members_.empty() && !may_offer && (ready[0].revents == 0 || socket_.number() < 0))
      return std::nullopt;
    if (now - last_tended_ >= kTendingInterval) tend(now - std::exchange(last_tended_, now));
  }
}

CommandEnd Command::end() {
  end_.status = program_->end();
  end_.output = read_ends(output_, kMostOutputBytes);
  return std::move(end_);
}

std::optional<Offer> Command::receive() {
  wire::Envelope<Announcement, kOfferFiles> envelope;
  const long size = recvmsg(socket_.number(), envelope.message(), MSG_CMSG_CLOEXEC);
  if (size <= 0) {
    socket_ = {};
    return std::nullopt;
  }
  std::array<Descriptor, kOfferFiles> files;
  std::ranges::transform(envelope.descriptors(), files.begin(),
                         [](int number) { return Descriptor(number); });
  Announcement announcement = envelope.contents();
  announcement.program.back() = '\0';
  if (size != sizeof announcement || announcement.version != kProtocolVersion)
    throw recorder::Error("the program uses libreweave.so from another release of reweave");
  switch (announcement.kind) {
    case Announcement::Kind::offer:
      return make_offer(announcement, std::move(files));
    case Announcement::Kind::wrapper:
      end_.is_wrapper = true;
      break;
    case Announcement::Kind::native_threads:
      end_.unexplored.insert(announcement.program.data());
      break;
    case Announcement::Kind::alarm:
      alarms_.push_back({maker_of(files[0]), handle_of(maker_of(files[0])), announcement.delay});
      break;
    case Announcement::Kind::stopwatch:
      if (void* time =
              mmap(nullptr, sizeof(WrapperTime), PROT_READ | PROT_WRITE, MAP_SHARED, files[0].number(), 0);
          time != MAP_FAILED)
        wrapper_times_.emplace_back(static_cast<WrapperTime*>(time),
                                    [](WrapperTime* at) { munmap(at, sizeof *at); });
      break;
  }
  return std::nullopt;
}

Offer Command::make_offer(const Announcement& announcement, std::array<Descriptor, kOfferFiles> files) {
  const auto take = [&files](OfferFile which) { return std::move(files.at(raw(which))); };
  Offer offer{.launch = {.command = launch_.command,
                         .directory = launch_.directory,
                         .test = launch_.test,
                         .rules = launch_.rules},
              .position = announcement.position,
              .pid = maker_of(files[raw(OfferFile::socket)]),
              .start_time = announcement.start_time,
              .socket = take(OfferFile::socket),
              .input = take(OfferFile::input),
              .output = take(OfferFile::output),
              .error = take(OfferFile::error)};
  offer.has_commands_input = is_same_file(offer.input, input_);
  offer.has_terminal_input = offer.has_commands_input && has_terminal_;
  offer.has_commands_output = is_same_file(offer.output, output_) && is_same_file(offer.error, output_);
  const bool is_background = offer.position == Position::background;
  members_.push_back({offer.pid, handle_of(offer.pid), is_background, offer.activity});
  if (offer.position == Position::direct) return offer;

  end_.is_wrapper = true;
  std::vector<std::string> words = arguments_of(offer.pid);
  if (words.empty()) words.emplace_back();
  offer.launch.wrapped = announcement.program.data();
  offer.launch.wrapped_has_arguments = words.size() > 1;
  if (offer.position == Position::only) return offer;
  offer.launch.rules = {};  // They are for the script as a whole.
  const std::uint64_t outline = outline_of(offer.launch.wrapped, std::move(words));
  offer.launch.start = fold(outline, ++starts_[outline]) | 1;
  offer.has_peers = is_background || has_background_process(program_->pid(), offer.pid);
  return offer;
}

bool Command::has_background_process(pid_t below, pid_t besides) const {
  return std::ranges::any_of(children_of(below), [&](pid_t child) {
    if (descends_from(besides, child)) return child != besides && has_background_process(child, besides);
    return is_in_background(child) || has_background_process(child, besides);
  });
}

/// Whether `process` or one below it may yet do something. A process with children is taken to wait for them.
bool Command::can_act(pid_t process, const Member& besides) const {
  const auto member = std::ranges::find(members_, process, &Member::pid);
  if (const std::shared_ptr<Activity> activity = member != members_.end() ? member->activity.lock() : nullptr;
      activity && !activity->is_wrapper) {
    return process != besides.pid && !activity->is_waiting;
  }
  const std::vector<pid_t> children = children_of(process);
  return children.empty() ||
         std::ranges::any_of(children, [&](pid_t child) { return can_act(child, besides); });
}

void Command::tend(Nanoseconds elapsed) {
  std::vector<pid_t> explored;
  for (const Member& member : members_) {
    const std::shared_ptr<Activity> activity = member.activity.lock();
    if (!activity) continue;
    if (activity->is_explored) explored.push_back(member.pid);
    if (member.is_in_background) activity->peers_may_act = ended_ || can_act(program_->pid(), member);
  }
  std::erase_if(alarms_, [&](Alarm& alarm) {
    if (std::ranges::none_of(explored, [&](pid_t pid) { return descends_from(pid, alarm.pid); }))
      alarm.left -= elapsed;
    if (alarm.left <= Nanoseconds::zero()) send_signal(alarm.handle, SIGALRM);
    return alarm.left <= Nanoseconds::zero();
  });

  if (explored.empty()) {
    for (const std::shared_ptr<WrapperTime>& time : wrapper_times_) *time += elapsed.count();
    if (limits_.native_time) *limits_.native_time -= elapsed;
  }
  if (!ended_ && (limits_.native_time.value_or(1s) < 0s || last_tended_ > limits_.end.value_or(Time::max())))
    end_.timed_out = true;

  const bool is_abandoned = ended_ && last_tended_ - *ended_ > kTimeToEnd;
  const bool stops_all = interrupted() || end_.timed_out;
  if (!stopped_ && (stops_all || is_abandoned)) {
    stopped_ = last_tended_;
    stop(interrupted() ? interrupting_signal() : SIGTERM, !stops_all);
  } else if (stopped_ && last_tended_ - *stopped_ > kTimeToCleanUp) {
    stop(SIGKILL, !stops_all);
  }
}

/// With `only_background`, spares all but the programs that are still in their first run.
void Command::stop(int signal, bool only_background) {
  if (!only_background) program_->signal_group(signal);
  for (const Member& member : members_) {
    const std::shared_ptr<Activity> activity = member.activity.lock();
    const bool is_signalled = !only_background && getpgid(member.pid) == program_->pid();
    if (activity && !is_signalled && !(only_background && activity->is_explored))
      send_signal(member.handle, signal);
  }
}

CommandEnd run_command(const recorder::Launch& launch, const Machine& machine,
                       const std::function<bool(const Offer&)>& wanted,
                       const std::function<void(Offer)>& explore, const CommandLimits& limits) {
  CommandEnd end;
  // Returns false if nothing has run, so that another way can be tried.
  const auto attempt = [&](const Variables& variables) {
    recorder::Launch tried = launch;
    if (!launch.test.empty()) tried.test = variables.at(kTestVariable);
    Command command(std::move(tried), variables, limits);
    const std::size_t explored = explore_offers(command, wanted, explore);
    end = command.end();
    return explored != 0 || end.is_wrapper || interrupted();
  };

  Variables plain = engine_variables(launch, machine);
  if (!launch.test.empty()) plain[kSkipVariable] = "1";
  // Binding every symbol once saves each run from doing it, but fails for a program that has a symbol which
  // it never calls and nothing defines.
  Variables bound = plain;
  if (std::getenv("LD_BIND_NOW") == nullptr) bound.insert({{"LD_BIND_NOW", "1"}, {kBindVariable, "1"}});
  if (attempt(bound) || (end.output.find("undefined symbol") != std::string::npos && attempt(plain)))
    return end;
  for (const Variables& variables : other_ways_to_test(plain, end.output)) {
    if (attempt(variables)) break;
  }
  return end;
}

std::string describe_status(int status) {
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

std::string describe_early_end(const recorder::Launch& launch, const CommandEnd& end) {
  std::string goal = "before reweave could take control of it";
  if (end.is_wrapper)
    goal = "without starting " + (launch.wrapped.empty() ? "the recorded program" : launch.wrapped);
  if (!launch.test.empty()) goal = "without reaching the test " + launch.test;
  std::string said = end.output;
  while (said.ends_with('\n')) said.pop_back();
  said.erase(0, said.rfind('\n') + 1);
  return fmt::format("{} ended {} ({}){}{}", launch.command.front(), goal, describe_status(end.status),
                     said.empty() ? "" : ": ", said);
}

}  // namespace reweave::replay
