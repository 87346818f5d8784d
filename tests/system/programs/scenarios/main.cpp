// `scenarios` lists them. `scenarios NAME` prints one's notes, and fails if $EXPECTED_NOTES is set and
// differs.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "scenario.h"

namespace {

const Scenario* first = nullptr;
std::string notes;

}  // namespace

Scenario::Scenario(const char* scenario_name, void (*scenario_body)()) noexcept
    : name(scenario_name), body(scenario_body), next(first) {
  first = this;
}

void note(std::string_view what, std::string_view seen) {
  notes.append(what).append(": ").append(seen).append("\n");
}

void note_value(std::string_view what, long value) {
  const char* error = value == -1 ? strerrorname_np(errno) : nullptr;
  note(what, error != nullptr ? error : std::to_string(value));
}

int conclude() {
  const char* expected = std::getenv("EXPECTED_NOTES");
  if (expected != nullptr && notes == expected) return 0;
  std::fputs(notes.c_str(), stdout);
  return expected != nullptr ? 1 : 0;
}

std::string read_some(int fd, std::size_t most) {
  std::string bytes(most, '\0');
  const ssize_t size = read(fd, bytes.data(), most);
  return size < 0 ? strerrorname_np(errno) : bytes.substr(0, static_cast<std::size_t>(size));
}

std::string read_to_end(int fd) {
  std::string bytes;
  std::string buffer(1 << 16, '\0');
  for (ssize_t size = 0; (size = read(fd, buffer.data(), buffer.size())) > 0;)
    bytes.append(buffer, 0, static_cast<std::size_t>(size));
  return bytes;
}

void write_all(int fd, std::string_view bytes) {
  if (write(fd, bytes.data(), bytes.size()) != static_cast<ssize_t>(bytes.size())) std::abort();
}

std::string pattern(std::size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += std::to_string(bytes.size()) + std::string(500, '.');
  return bytes.substr(0, size);
}

std::string temporary(std::string_view name) {
  return std::string(std::getenv("TMPDIR")).append("/").append(name);
}

void nap(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

bool takes(int milliseconds, const std::function<void()>& action) {
  const auto before = std::chrono::steady_clock::now();
  action();
  return std::chrono::steady_clock::now() - before >= std::chrono::milliseconds(milliseconds);
}

void poke_until_done(const std::function<void()>& blocker, const std::function<void(pthread_t)>& poke) {
  std::atomic<bool> done = false;
  std::jthread thread = start([&] {
    blocker();
    done = true;
  });
  for (nap(); !done; nap()) poke(thread.native_handle());
}

std::jthread start(std::function<void()> body) { return std::jthread(std::move(body)); }

void together(std::initializer_list<std::function<void()>> bodies) {
  std::vector<std::jthread> threads;
  for (const auto& body : bodies) threads.push_back(start(body));
}

Pipe::Pipe(int flags) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), flags) != 0) std::abort();
  in = ends[0];
  out = ends[1];
}

int main(int count, char** arguments) {
  for (const Scenario* scenario = first; scenario != nullptr; scenario = scenario->next) {
    if (count < 2) {
      std::puts(scenario->name);
    } else if (std::string_view(arguments[1]) == scenario->name) {
      scenario->body();
      return conclude();
    }
  }
  return count < 2 ? 0 : 2;
}
