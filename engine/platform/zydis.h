// Binds the engine's calls of Zydis to its private copy, whose symbols are hidden from the loader. A program
// may have another version of Zydis, with other structures.
#pragma once

namespace reweave::engine {

/// Call before the first instruction is decoded.
void bind_zydis();

}  // namespace reweave::engine
