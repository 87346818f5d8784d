#include "replay/run/job.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/protocol/envelope.h"
#include "recorder/model/error.h"

namespace reweave::replay {
namespace {

/// The program can write anything into the lane, so nothing in it is trusted to be in range.
template <class T, std::size_t Capacity>
std::span<const T> part_of(const Table<T, Capacity>& table, Slice slice) {
  const std::span<const T> all = table.view();
  if (slice.begin > all.size() || slice.size > all.size() - slice.begin) return {};
  return all.subspan(slice.begin, slice.size);
}

std::string text_of(std::span<const char> text) { return {text.begin(), text.end()}; }

recorder::Module read_module(const auto& text, const RawModule& module) {
  std::string build_id;
  for (const char byte : part_of(text, module.build_id)) {
    build_id += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return {text_of(part_of(text, module.path)), build_id, module.bias, module.begin, module.end};
}

recorder::Trace read_trace(const Lane& lane) {
  recorder::Trace trace;
  trace.events.assign(lane.events.view().begin(), lane.events.view().end());
  for (const RawSite& site : lane.sites.view()) trace.sites.push_back({site.op, site.code});
  for (const RawObject& object : lane.objects.view()) trace.objects.push_back({object.kind, object.address});
  for (const Slice stack : lane.stacks.view()) {
    const std::span<const std::uint64_t> frames = part_of(lane.frames, stack);
    trace.stacks.emplace_back(frames.begin(), frames.end());
  }
  for (const RawNote& note : lane.notes.view()) {
    trace.notes.push_back({note.kind, note.task, note.object, note.stack, note.address,
                           text_of(part_of(lane.text, note.text)), note.topic});
  }
  for (const RawModule& module : lane.modules.view())
    trace.modules.push_back(read_module(lane.module_text, module));
  for (const RawModule& module : lane.child_modules.view())
    trace.modules.push_back(read_module(lane.text, module));
  return trace;
}

}  // namespace

Lane* map_lane(const Descriptor& memory) {
  checked(ftruncate(memory.number(), kLaneFileBytes), "make the memory for traces (is ulimit -f set?)");
  void* address =
      mmap(nullptr, sizeof(Lane), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, memory.number(), 0);
  checked(address == MAP_FAILED ? -1 : 0, "map the memory for traces (is ulimit -v set?)");
  return static_cast<Lane*>(address);
}

recorder::Run read_run(const Lane& lane) {
  const std::span<const std::uint64_t> learned = lane.learned.view();
  const std::span<const ClockReading> readings = lane.clock_readings.view();
  return {
      .settings = lane.order.settings,
      .outcome = lane.outcome,
      .trace = read_trace(lane),
      .learned = {learned.begin(), learned.end()},
      .live = {.input_read = lane.input.read,
               .kept_folder = {lane.folder_set_aside.begin(), std::ranges::find(lane.folder_set_aside, '\0')},
               .clock_readings = {readings.begin(), readings.end()},

               .start = lane.start}};
}

void Job::Unmap::operator()(Lane* lane) const { munmap(lane, sizeof(Lane)); }

Job::Job(const Descriptor& control, const InputCopy& input, bool separates_error) {
  const Descriptor memory = memory_file("reweave lane");
  lane_.reset(map_lane(memory));
  for (const Descriptor* file : {&output_, &error_}) fcntl(file->number(), F_SETFL, O_APPEND);
  auto [ours, theirs] = socket_pair();
  socket_ = std::move(ours);
  const Descriptor file = input.open();
  wire::Envelope<FactoryRequest, kLaneFiles> request(
      {FactoryRequest::Kind::lane},
      std::array{theirs.number(), memory.number(), file.number(), output_.number(),
                 (separates_error ? error_ : output_).number()});
  sendmsg(control.number(), request.message(), MSG_NOSIGNAL);  // If the factory has gone, receive() says so.
}

void Job::clear() {
  Lane& shared = *lane_;
  shared.order = {};
  shared.tally = {};
  shared.plans.size = 0;
  shared.plan_data.size = 0;
  shared.directives.size = 0;
  shared.script.size = 0;
  shared.script_ops.size = 0;
  shared.test_input.size = 0;
  shared.new_facts.size = 0;
  shared.busy_sites.size = 0;
  shared.pairs.size = 0;
  shared.findings.size = 0;
}

void Job::start() {
  lane_->cancelled = false;
  lane_->last_run = false;
  send(socket_.number(), "o", 1, MSG_NOSIGNAL);  // If the lane has gone, receive() says so.
  busy_ = true;
}

LaneMessage Job::receive() {
  LaneMessage message{};
  const bool has_come = read(socket_.number(), &message, 1) == 1;
  busy_ = has_come && message != LaneMessage::done;
  if (has_come) return message;
  std::string output = read_ends(size_of(error_) != 0 ? error_ : output_, 1 << 16);
  const std::size_t complaint = output.rfind("reweave: ");
  if (complaint == std::string::npos) throw recorder::Error("the process that starts the runs was killed");
  output.erase(0, complaint + std::strlen("reweave: "));
  throw recorder::Error(output.substr(0, output.find('\n')));
}

void Job::cancel() {
  lane_->cancelled = true;
  for (LaneMessage message = LaneMessage::wants_input; busy_;)
    busy_ = read(socket_.number(), &message, 1) == 1 && message != LaneMessage::done;
  if (lane_->outcome.ending == Ending::completed || lane_->tally.runs == 0) return;
  lane_->hashes.size = --lane_->tally.runs;
}

}  // namespace reweave::replay
