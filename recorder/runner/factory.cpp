#include "recorder/runner/factory.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "engine/protocol/call.h"
#include "recorder/model/error.h"
#include "recorder/runner/interrupt.h"
#include "recorder/runner/missed_test.h"

namespace reweave::recorder {
namespace {

constexpr int kInterruptCheckMilliseconds = 100;

std::string last_line(std::string text) {
  while (text.ends_with('\n')) text.pop_back();
  return text.substr(text.rfind('\n') + 1);
}

std::string describe_early_end(const Launch& launch, int status, const std::string& output) {
  const std::string goal = launch.test.empty() ? "before reweave could take control of it"
                                               : fmt::format("without reaching the test {}", launch.test);
  const std::string how =
      WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : fmt::format("exit status {}", WEXITSTATUS(status));
  const std::string said = last_line(output);
  return fmt::format("{} ended {} ({}){}{}", launch.command.front(), goal, how, said.empty() ? "" : ": ",
                     said);
}

}  // namespace

Factory::Factory(Launch launch, InputCopy input, std::uint32_t cpus)
    : launch_(std::move(launch)), input_(std::move(input)), cpus_(cpus) {
  start();
}

Factory::Factory(Launch launch, InputCopy input, Descriptor control)
    : launch_(std::move(launch)), input_(std::move(input)), control_(std::move(control)) {
  if (!await_greeting()) throw Error("the test ended before reweave could take control of it");
}

Factory::~Factory() { stop(); }

Job& Factory::job(std::size_t index) {
  while (jobs_.size() <= index) jobs_.emplace_back(control_, input_);
  return jobs_[index];
}

Job* Factory::await_any(Nanoseconds timeout) {
  std::vector<pollfd> sockets;
  sockets.reserve(jobs_.size());
  for (const Job& job : jobs_) sockets.push_back({job.busy() ? job.socket().number() : -1, POLLIN, 0});
  const timespec limit{timeout.count() / std::nano::den, timeout.count() % std::nano::den};
  if (ppoll(sockets.data(), sockets.size(), &limit, nullptr) <= 0) return nullptr;
  do turn_ = (turn_ + 1) % jobs_.size();
  while (sockets[turn_].revents == 0);
  jobs_[turn_].finish();
  return &jobs_[turn_];
}

void Factory::restart(Launch launch) {
  stop();
  launch_ = std::move(launch);
  start();
}

/// Binding every symbol once saves each run from doing it, but fails for a program that has a symbol which it
/// never calls and nothing defines.
void Factory::start() {
  Variables plain = engine_variables(launch_, cpus_);
  if (!launch_.test.empty()) plain[kSkipVariable] = "1";
  Variables bound = plain;
  if (std::getenv("LD_BIND_NOW") == nullptr) bound.insert({{"LD_BIND_NOW", "1"}, {kBindVariable, "1"}});
  if (start_with(bound)) return;
  if (program_->output().find("undefined symbol") != std::string::npos && start_with(plain)) return;
  for (const Variables& variables : other_ways_to_test(plain, program_->output())) {
    if (!start_with(variables)) continue;
    launch_.test = variables.at(kTestVariable);
    return;
  }
  const int status = program_->end();
  throw Error(describe_early_end(launch_, status, program_->output()));
}

bool Factory::start_with(const Variables& variables) {
  auto [ours, theirs] = socket_pair();
  control_ = std::move(ours);
  program_.emplace(launch_, variables, theirs);
  theirs = {};
  return await_greeting();
}

bool Factory::await_greeting() {
  for (pollfd socket{control_.number(), POLLIN, 0}; poll(&socket, 1, kInterruptCheckMilliseconds) <= 0;) {
    if (interrupted()) throw Interrupted();
  }
  std::uint8_t version = 0;
  if (read(control_.number(), &version, 1) != 1) return false;
  if (version != kProtocolVersion)
    throw Error("the program uses libreweave.so from another release of reweave");
  return true;
}

void Factory::stop() {
  for (const Job& job : jobs_) job.lane().cancelled = true;
  jobs_.clear();
  control_ = {};
  program_.reset();
}

}  // namespace reweave::recorder
