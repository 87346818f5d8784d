// A program that a command has started, and that waits before its `main` to be explored or let go.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>

#include "engine/protocol/offer.h"
#include "recorder/model/recording.h"
#include "replay/run/descriptor.h"

namespace reweave::replay {

/// What a program's Factory and its Command, which are on different threads, tell each other.
struct Activity {
  // From the factory.
  std::atomic<bool> is_explored = false;  ///< The time that passes now would not pass natively.
  std::atomic<bool> is_waiting = false;   ///< Its first run is waiting for the outside.
  std::atomic<bool> is_wrapper = false;
  // From the command.
  std::atomic<bool> peers_may_act = true;
};

/// Dropping one lets the program run natively.
struct Offer {
  recorder::Launch launch;  ///< The command's, and which of its programs this is.
  Position position{};
  pid_t pid = 0;
  std::chrono::seconds start_time{};  ///< The date that its libraries have seen.
  bool has_peers = false;             ///< See Settings::has_peers.

  Descriptor socket;
  Descriptor input;
  Descriptor output;
  Descriptor error;
  bool has_commands_input = false;   ///< As opposed to what the wrapper has given it.
  bool has_terminal_input = false;   ///< The command's input stands in for a terminal.
  bool has_commands_output = false;  ///< Both streams, so nobody reads them.

  std::shared_ptr<Activity> activity = std::make_shared<Activity>();
};

}  // namespace reweave::replay
