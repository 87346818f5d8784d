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
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
        if (!std::string_view(module->dlpi_name).ends_with("/libreweave-zydis.so")) return 0;
#define REWEAVE_BIND(name) reweave_target_of_##name = find_export(*module, #name);
        REWEAVE_ZYDIS_FUNCTIONS(REWEAVE_BIND)
        return 1;
      },
      nullptr);
}

}  // namespace reweave::engine
