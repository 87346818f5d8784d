#include "replay/run/forwarding.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace reweave::replay {
namespace {

bool write_all(const Descriptor& target, std::string_view bytes) {
  while (!bytes.empty()) {
    const long written = write(target.number(), bytes.data(), bytes.size());
    pollfd room{target.number(), POLLOUT, 0};
    if (written < 0 && (errno != EAGAIN || poll(&room, 1, -1) < 0)) return errno != EPIPE;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

Forwarding::Forwarding(Offer& offer)
    : targets_{std::move(offer.output), std::move(offer.error)},
      is_read_(!offer.has_commands_output),
      separates_error_(!is_same_file(targets_[0], targets_[1])) {
  struct stat file{};
  saves_output_ = separates_error_ && fstat(targets_[0].number(), &file) == 0 && S_ISREG(file.st_mode) &&
                  file.st_nlink != 0;
}

bool Forwarding::pump(const Job& job) {
  bool has_readers = true;
  for (std::size_t index = 0; is_read_ && index < targets_.size(); ++index) {
    const Descriptor& file = index == 0 ? job.output() : job.error();
    std::size_t& done = passed_on_.at(index);
    const std::string bytes = read_at(file, done, std::max(size_of(file), done) - done);
    done += bytes.size();
    has_readers = write_all(targets_.at(index), bytes) && has_readers;
  }
  return has_readers;
}

void Forwarding::capture(const Job& job, bool is_first_run, recorder::Run& run) const {
  const std::size_t most = separates_error_ ? kMostOutputBytes / 2 : kMostOutputBytes;
  run.output = (saves_output_ ? "" : read_ends(job.output(), most)) + read_ends(job.error(), most);
  if (targets_[0].number() < 0) return;
  const auto whole = [](const Descriptor& file) { return read_at(file, 0, size_of(file)); };
  run.live.streams = std::make_shared<recorder::Streams>(
      recorder::Streams{is_read_ ? whole(job.output()) : run.output, whole(job.error()), is_first_run});
}

void Forwarding::finish(const recorder::Streams& streams, bool whole) {
  for (std::size_t index = 0; index < targets_.size(); ++index) {
    const std::string_view bytes = index == 0 ? streams.output : streams.error;
    write_all(targets_.at(index), bytes.substr(whole ? 0 : std::min(passed_on_.at(index), bytes.size())));
  }
}

}  // namespace reweave::replay
