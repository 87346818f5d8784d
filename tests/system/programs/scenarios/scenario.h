// Small programs whose results must be the same natively and under every schedule.
//
// A scenario notes what it sees, from one thread at a time and in a fixed order. It asserts nothing: the
// kernel and glibc are the oracle.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <thread>

struct Scenario {
  Scenario(const char* scenario_name, void (*scenario_body)()) noexcept;
  const char* name;
  void (*body)();
  const Scenario* next;
};

#define SCENARIO(name)                                 \
  static void scenario_##name();                       \
  const Scenario name##_entry(#name, scenario_##name); \
  static void scenario_##name()

void note(std::string_view what, std::string_view seen);

/// Notes a value, and errno as well if that is -1.
void note_value(std::string_view what, long value);
#define SEE(...) note_value(#__VA_ARGS__, static_cast<long>(__VA_ARGS__))

/// Compares the notes with the native ones, and returns the exit status.
int conclude();

/// What one read gives, or its error.
std::string read_some(int fd, std::size_t most = 256);
std::string read_to_end(int fd);
void write_all(int fd, std::string_view bytes);

/// Bytes whose order matters.
std::string pattern(std::size_t size);

/// For a path that no parallel run uses.
std::string temporary(std::string_view name);

void nap(int milliseconds = 2);

/// Whether `action` takes at least that long by the steady clock.
bool takes(int milliseconds, const std::function<void()>& action);

/// Runs `blocker` on a thread, and `poke` again and again until that has returned.
void poke_until_done(const std::function<void()>& blocker, const std::function<void(pthread_t)>& poke);

/// A thread that is joined at the end of its scope. All scenarios share one instantiation, which compiles
/// faster.
std::jthread start(std::function<void()> body);

/// Runs each on a thread, and waits for all.
void together(std::initializer_list<std::function<void()>> bodies);

struct Pipe {
  explicit Pipe(int flags = 0);
  int in = -1;   ///< To read from.
  int out = -1;  ///< To write to.
};
