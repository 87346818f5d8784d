#include "fuzz/common.h"

#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "recorder/archive/codec.h"
#include "report/views/json.h"
#include "report/views/steps.h"
#include "report/views/text.h"
#include "report/views/timeline_files.h"

namespace reweave::fuzz {
namespace {

void require(bool holds, const char* what) {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "expected that %s\n", what));
  std::abort();
}

}  // namespace

void use(const recorder::Recording& recording) {
  const recorder::Encoded parts = recorder::encode_recording(recording);
  recorder::FrameReader run(parts.run);
  recorder::Recording again = recorder::decode_recording(parts.summary, parts.program, parts.symbols, run);
  recorder::check_identity(parts.summary, again);
  again.id = recording.id;
  require(again == recording, "a recording is read back the same");

  try {
    std::ostringstream out;
    const report::Names names(recording.run.trace);
    out << report::show(recording, {}, "");
    report::write_steps(out, names, {}, {});
    require(out.view().find_first_of("\x1b\r\a") == std::string::npos, "a report is plain text");
    report::write_report_json(out, recording);
    report::write_steps_json(out, names, {});
    out << report::timeline_html(recording) << report::timeline_perfetto(recording);
  } catch (const recorder::Error&) {  // NOLINT(bugprone-empty-catch): a report may refuse, but not crash.
  }
}

}  // namespace reweave::fuzz
