#include "engine/platform/zydis.h"

#include <string_view>

#include "engine/platform/exports.h"
#include "engine/platform/forwarding.h"

namespace reweave::engine {

// clang-format off
#define REWEAVE_ZYDIS_FUNCTIONS(ACTION)                                                                     \
  ACTION(ZydisDecoderDecodeFull) ACTION(ZydisDecoderDecodeInstruction) ACTION(ZydisDecoderInit)             \
  ACTION(ZydisRegisterGetClass) ACTION(ZydisRegisterGetId) ACTION(ZydisRegisterGetLargestEnclosing)
// clang-format on

#define REWEAVE_FORWARD_TO_ZYDIS(name) REWEAVE_FORWARD(name, #name, "0")
REWEAVE_ZYDIS_FUNCTIONS(REWEAVE_FORWARD_TO_ZYDIS)

void bind_zydis() {
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    if (!std::string_view(module->l_name).ends_with("/libreweave-zydis.so")) continue;
#define REWEAVE_BIND(name) reweave_target_of_##name = find_export(*module, #name);
    REWEAVE_ZYDIS_FUNCTIONS(REWEAVE_BIND)
  }
}

}  // namespace reweave::engine
