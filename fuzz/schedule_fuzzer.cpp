// The text of a schedule file.
#include "fuzz/common.h"
#include "recorder/model/error.h"
#include "replay/schedule/schedule_file.h"

namespace reweave::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  replay::PinnedSchedule schedule;
  try {
    schedule = replay::parse_schedule(bytes_of(data, size), "input");
  } catch (const recorder::Error&) {
    return 0;
  }
  use(schedule.recording);
  return 0;
}

}  // namespace reweave::fuzz
