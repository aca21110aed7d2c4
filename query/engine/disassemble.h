/* Instructions as text: x86 in Intel syntax through Zydis, Arm through Capstone. */
#ifndef QUERY_ENGINE_DISASSEMBLE_H
#define QUERY_ENGINE_DISASSEMBLE_H

#include "query/engine/instruction.h"

/* *disassembler starts as NULL and is made on first use. *text is valid until the next call; it is
 * NULL without code bytes, and ".byte ..." for an instruction that the library does not know. */
struct disassembler;
bool disassemble(struct disassembler **disassembler, const struct traced_instruction *instruction,
                 const char **text, struct error *error);

/* Takes NULL too. */
void disassembler_destroy(struct disassembler *self);

#endif
