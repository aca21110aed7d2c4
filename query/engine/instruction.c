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

int instruction_at(struct store *store, uint64_t address, const struct thread_row *thread,
                   struct traced_instruction *instruction, struct error *error)
{
    struct block_matches matches = {0};
    int found = blocks_at_address(store, address, thread, &matches, error) ? 0 : -1;
    *instruction = (struct traced_instruction){0};
    vec_each (at, &matches)
        for (unsigned number = 0; !found && number < at->block->count; number++)
            found = !instruction_describe(store, &(struct execution){*at, 0, UNKNOWN}, number,
                                          instruction, error)
                        ? -1
                        : instruction->ip == address;
    vec_free(&matches);
    return found;
}
