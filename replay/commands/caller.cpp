#include "replay/commands/caller.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>

#include "engine/protocol/socket.h"
#include "replay/run/interrupt.h"
#include "report/campaign/summary.h"
#include "report/wording/sentences.h"

namespace reweave::replay {
namespace {

constexpr int kInterruptCheckMilliseconds = 100;

Result result_of(const CampaignResult& campaign, std::string_view archive) {
  Result result{.verdict = campaign.verdict,
                .runs = campaign.runs,
                .report = report::summary_text(campaign, report::kLogStyle, archive),
                .seed = campaign.seed,
                .exhausted = campaign.coverage.exhausted};
  const recorder::Recording* recording = campaign.recording();
  if (recording == nullptr) return result;
  const Outcome& outcome = recording->run.outcome;
  result.id = recording->id;
  result.steps = outcome.steps;
  result.preemptions = outcome.preemptions;
  result.tasks = outcome.tasks;
  result.trace_hash = outcome.trace_hash;
  result.reproducible = recording->origin.confirmed;
  for (const recorder::Note& note : recording->run.trace.notes) {
    if (note.kind == NoteKind::cause && result.message.empty())
      result.message = report::sentence_of(note.message());
    if (note.kind == NoteKind::shown_input) result.input = note.text;
    if (note.kind == NoteKind::remark) result.remarks.push_back(report::sentence_of(note.message()));
  }
  return result;
}

}  // namespace

std::optional<Caller> Caller::accept(int socket) {
  for (pollfd waiting{socket, POLLIN, 0}; poll(&waiting, 1, kInterruptCheckMilliseconds) <= 0;) {
    if (interrupted()) throw Interrupted();
  }
  const std::optional<wire::CallSockets> sockets = wire::receive_sockets(socket);
  if (!sockets) return std::nullopt;
  Caller caller;
  caller.factory_ = Descriptor(sockets->factory);
  caller.socket_ = Descriptor(sockets->caller);
  std::optional<ExploreCall> call = wire::unpack<ExploreCall>(wire::receive_all(sockets->caller));
  if (!call) throw recorder::Error("the program uses libreweave.so from another release of reweave");
  caller.call_ = std::move(*call);
  return caller;
}

CampaignResult Caller::run(const CampaignOptions& options, InputCopy input) {
  Factory factory({.command = call_.command, .directory = call_.directory, .test = call_.test},
                  std::move(input), std::move(factory_));
  Session session(factory);
  CampaignResult result = run_campaign(session, options);
  factory.finish(nullptr);
  return result;
}

void Caller::answer(const CampaignResult& result, std::string_view archive) const {
  wire::send_all(socket_.number(), wire::pack(Answer{.result = result_of(result, archive)}));
}

void Caller::reject(std::string_view problem) const {
  wire::send_all(socket_.number(), wire::pack(Answer{.wrong_call = std::string(problem)}));
}

void Caller::give_up(std::string_view problem) const {
  const std::string report =
      report::printable(fmt::format("INCONCLUSIVE in {}: {}", call_.test, problem)) + "\n";
  wire::send_all(socket_.number(),
                 wire::pack(Answer{.result = {.report = report, .message = std::string(problem)}}));
}

}  // namespace reweave::replay
