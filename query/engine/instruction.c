#include "query/engine/instruction.h"

bool instruction_describe(struct store *store, const struct execution *execution, uint64_t index,
                          struct traced_instruction *instruction, struct error *error)
{
    const struct block *block = execution->at.block;
    if (block != instruction->execution.at.block) {
        instruction->execution.at.block = NULL;
        instruction->detail = store_block_detail(store, execution->at.module, block, error);
        if (!instruction->detail ||
            !function_name(store, block->function, &instruction->function, error))
            return false;
    }
    const struct block_detail *detail = instruction->detail;
    uint64_t number = index - execution->index;
    unsigned offset = 0;
    for (uint64_t i = 0; i < number; i++)
        offset += detail->sizes[i];
    instruction->execution = *execution;
    instruction->index = index;
    instruction->ip = execution->at.ip + offset;
    instruction->size = detail->sizes[number];
    instruction->class = number + 1 == block->count ? block->class : CLASS_OTHER;
    instruction->code = detail->code ? detail->code + offset : NULL;
    instruction->location = detail->locations ? detail->locations[number] : NULL;
    return true;
}
