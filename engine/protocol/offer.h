// How the processes of a command reach the supervisor that started it.
//
// The command runs once, and every process in it inherits the engine and one socket. A program that may start
// threads sends an offer there before its `main`, with a socket of its own, and waits. If the supervisor
// accepts, the program becomes a factory on that socket. Its last request says how to exit, so that a wrapper
// sees the status of the run that is reported. If the supervisor closes the socket instead, the program runs
// natively.
#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave {

/// Changes with the layout of anything in this folder.
inline constexpr std::uint8_t kProtocolVersion = 2;
/// A factory sends that byte when it is ready, or else this one and its reason, in one write.
inline constexpr std::uint8_t kRefusal = 0;

/// Where every process of the command finds the supervisor's socket: clear of what a shell script redirects.
inline constexpr int kSupervisorDescriptor = 239;
/// A Position, and then the socket's inode, by which it is told from a file that has taken its number.
inline constexpr const char* kCommandVariable = "REWEAVE_COMMAND";

/// What stands between the supervisor and a program.
enum class Position : char {
  direct = '0',      ///< Nothing: the program is the command.
  only = '1',        ///< Wrappers such as `env`, which start one program and end with its status.
  script = '2',      ///< A shell or the like, which may start other programs before, beside and after it.
  background = '3',  ///< A script that has started it with `&`, and goes on meanwhile.
};

/// Whether the executable at `path` came with the system, as opposed to being the user's own.
constexpr bool is_installed(std::string_view path) {
  return path.starts_with("/usr/bin/") || path.starts_with("/usr/sbin/") || path.starts_with("/usr/lib") ||
         path.starts_with("/bin/") || path.starts_with("/sbin/");
}

struct Announcement {
  enum class Kind : std::uint8_t {
    offer,           ///< Comes with the descriptors of OfferFile.
    wrapper,         ///< The command is a wrapper.
    native_threads,  ///< A program that was thought to have no threads has started one.
    alarm,           ///< `timeout` wants SIGALRM after `delay`. Comes with a socket that shows who sent it.
    stopwatch,       ///< `ctest` wants a WrapperTime kept. Comes with the file that it lies in.
  };

  std::uint8_t version = kProtocolVersion;
  Kind kind{};
  Position position{};
  Nanoseconds delay{};
  std::chrono::seconds start_time{};  ///< The date that the program has shown its libraries.
  std::array<char, PATH_MAX> program{};
};

/// The nanoseconds that have passed while no program was being explored.
using WrapperTime = std::atomic<std::int64_t>;

enum class OfferFile : std::uint8_t { socket, input, output, error };
inline constexpr std::size_t kOfferFiles = 4;

/// From the supervisor to a factory. The factory sends back a byte for each signal that it gets.
struct FactoryRequest {
  enum class Kind : std::uint8_t {
    lane,           ///< Comes with the descriptors of LaneFile.
    exit,           ///< With the status `code`.
    raise,          ///< Die of the signal `code`.
    serve_library,  ///< Start again, natively, and bring each call of reweave::explore to this socket.
  };

  Kind kind{};
  std::uint8_t code = 0;
};

enum class LaneFile : std::uint8_t { socket, memory, input, output, error };
inline constexpr std::size_t kLaneFiles = 5;

/// From a lane to the supervisor.
enum class LaneMessage : char { done, wants_input };

}  // namespace reweave
