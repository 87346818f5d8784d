// The user's command, which is started once and runs to its end. It is either the program under test, or a
// wrapper that starts any number of programs. engine/protocol/offer.h says how they come to be explored.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "replay/run/offer.h"
#include "replay/run/program.h"

namespace reweave::replay {

struct CommandEnd {
  int status = 0;  ///< As from waitpid.
  bool is_wrapper = false;
  bool timed_out = false;  ///< It was ended for passing its limit.
  std::string output;      ///< What it wrote itself, and was given of its programs' output.
  /// The programs that ran natively as they seemed to have no threads, and then started one.
  std::set<std::string> unexplored;
};

/// When a command is ended. A campaign's own limit does not reach a script, or a program that is not yet a
/// factory.
struct CommandLimits {
  std::optional<Nanoseconds> native_time;  ///< Counts only while none of its programs is being explored.
  std::optional<std::chrono::steady_clock::time_point> end;
};

class Command {
 public:
  /// Starts it, with this process's standard input. Throws Error.
  Command(recorder::Launch launch, const Variables& variables, const CommandLimits& limits = {});

  /// Looks after the command until a program offers itself. Empty once the command has ended, and every offer
  /// has been dropped or is over. An interrupt is passed on to the command, which gets a few seconds to clean
  /// up.
  std::optional<Offer> next_offer();

  /// Call once, at the end.
  CommandEnd end();

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Member {
    pid_t pid;
    Descriptor handle;
    bool is_in_background;
    std::weak_ptr<Activity> activity;
  };

  /// The limit of a `timeout`.
  struct Alarm {
    pid_t pid;
    Descriptor handle;
    Nanoseconds left;
  };

  std::optional<Offer> receive();
  Offer make_offer(const Announcement& announcement, std::array<Descriptor, kOfferFiles> files);
  [[nodiscard]] bool has_background_process(pid_t below, pid_t besides) const;
  [[nodiscard]] bool can_act(pid_t process, const Member& besides) const;
  void tend(Nanoseconds elapsed);
  void stop(int signal, bool only_background);

  recorder::Launch launch_;
  CommandLimits limits_;
  bool has_terminal_;
  Descriptor input_;
  Descriptor output_ = memory_file("reweave command output");
  Descriptor socket_;
  std::optional<Program> program_;
  CommandEnd end_;
  std::list<Member> members_;
  std::list<Alarm> alarms_;
  std::vector<std::shared_ptr<WrapperTime>> wrapper_times_;
  std::map<std::uint64_t, std::uint64_t> starts_;
  Time last_tended_ = std::chrono::steady_clock::now();
  std::optional<Time> ended_;
  std::optional<Time> stopped_;
};

/// Runs the command once. Each offer that is `wanted` goes to `explore`, on a thread of its own, since a
/// wrapper may start a server and its client together. Afterwards, throws the first exception that any of
/// those calls threw.
CommandEnd run_command(const recorder::Launch& launch, const Machine& machine,
                       const std::function<bool(const Offer&)>& wanted,
                       const std::function<void(Offer)>& explore, const CommandLimits& limits = {});

/// Such as "exit status 2".
std::string describe_status(int status);

/// For a command that has ended without offering the program or the test that it was started for.
std::string describe_early_end(const recorder::Launch& launch, const CommandEnd& end);

}  // namespace reweave::replay
