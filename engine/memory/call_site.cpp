#include "engine/memory/call_site.h"

#include "engine/platform/machine_code.h"

namespace reweave::engine::memory {

Code string_call_in_progress(const TaskState& self, CallFrame call) {
  const AddressRange string_code = detector_cache().string_code;
  // A library without hooks may stand between, and be using a string of its own.
  const Code code = self.calls.call_in_progress(call.stack);
  if (code == nullptr) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  Map<bool>& answers = detector_state().is_string_call;
  const bool* known = answers.find(address);
  if (known == nullptr) known = &(answers[address] = string_code.has(callee_before(address)));
  return *known ? code : nullptr;
}

}  // namespace reweave::engine::memory
