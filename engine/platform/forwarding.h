// Functions that only jump on, through a pointer that is set when the engine starts.
#pragma once

/// Defines the hidden function `symbol`, and the pointer `reweave_target_of_<name>`, which starts as `first`.
/// The jump leaves no frame, so the target sees the true caller.
#define REWEAVE_FORWARD(name, symbol, first)                                   \
  extern "C" [[gnu::visibility("hidden")]] void* reweave_target_of_##name;     \
  asm(".pushsection .data\n"                                                   \
      ".balign 8\n"                                                            \
      "reweave_target_of_" #name ": .quad " first                              \
      "\n"                                                                     \
      ".popsection\n"                                                          \
      ".pushsection .text\n"                                                   \
      ".globl " symbol                                                         \
      "\n"                                                                     \
      ".hidden " symbol                                                        \
      "\n"                                                                     \
      ".type " symbol ", @function\n" symbol ": jmp *reweave_target_of_" #name \
      "(%rip)\n"                                                               \
      ".popsection\n");
