#include "indexer/graph/blocks.h"

#include <pthread.h>

#include "store/base/map.h"
#include "store/base/records.h"
#include "store/rows.h"

enum { READ_AHEAD = 64 };

struct known_page {
    struct map blocks; /* by offset and ISA */
    size_t listed;
};

struct blocks {
    pthread_mutex_t lock;
    struct map pages;
    struct arena arena;
    struct block_list unprepared;
    bool preparing;
};

struct blocks *blocks_create(void)
{
    struct blocks *blocks = alloc_zeroed(1, sizeof *blocks);
    pthread_mutex_init(&blocks->lock, NULL);
    return blocks;
}

void blocks_destroy(struct blocks *blocks)
{
    map_each (entry, &blocks->pages)
        map_free(&((struct known_page *)entry->value)->blocks);
    map_free(&blocks->pages);
    vec_free(&blocks->unprepared);
    arena_free(&blocks->arena);
    pthread_mutex_destroy(&blocks->lock);
    free(blocks);
}

/* A call that is never returned to: it fetches its own address, or guards against speculation
 * with a trap (int3, or a loop that starts with pause) at its return address. */
static bool is_device_call(const struct module *module, const struct block *block)
{
    if (block->flow == FLOW_DIRECT && block->role == ROLE_RETURN_THUNK)
        return true;
    if (block->flow != FLOW_DIRECT || block->displacement < 0 || block->displacement > 16)
        return false;
    if (!block->displacement)
        return true;
    uint8_t skipped[2] = {0};
    module_read(module, block->offset + block->size, skipped, sizeof skipped);
    return block->isa < ISA_A64 && ((block->displacement == 1 && skipped[0] == 0xcc) ||
                                    (skipped[0] == 0xf3 && skipped[1] == 0x90));
}

/* The end of a retpoline, `mov %reg, (%rsp); ret`, is an indirect jump. */
static bool is_retpoline_jump(const struct block *block, const uint8_t *code)
{
    size_t prefix = block->isa == ISA_X86_64;
    if (block->isa >= ISA_A64 || block->count != 2 || block->size != prefix + 4)
        return false;
    return code[prefix] == 0x89 && (code[prefix + 1] & 0xc7) == 0x04 && code[prefix + 2] == 0x24;
}

/* `pop %r11; jmp *%r11` is a return, and is how OCaml raises an exception. */
static bool pops_and_jumps(const struct block *block, const uint8_t *code)
{
    static const uint8_t end[] = {0x41, 0x5b, 0x41, 0xff, 0xe3};
    return block->isa == ISA_X86_64 && block->flow == FLOW_INDIRECT && block->size >= sizeof end &&
           !memcmp(code + block->size - sizeof end, end, sizeof end);
}

/* VMLAUNCH and VMRESUME: the host's stack stays as it is, for when the guest exits. */
static bool enters_guest(const struct block *block, const uint8_t *code)
{
    const uint8_t *end = code + block->size;
    return block->isa < ISA_A64 && block->size >= 3 && end[-3] == 0x0f && end[-2] == 0x01 &&
           (end[-1] == 0xc2 || end[-1] == 0xc3);
}

static void set_effect(const struct module *module, struct block *block, const uint8_t *code)
{
    if (block->class == CLASS_CALL)
        block->effect = is_device_call(module, block) ? EFFECT_NONE : EFFECT_CALL;
    else if (block->class == CLASS_RETURN && is_retpoline_jump(block, code))
        block->flow = FLOW_INDIRECT;
    else if (block->class == CLASS_RETURN ||
             (block->class == CLASS_JUMP && pops_and_jumps(block, code)))
        block->effect = EFFECT_RETURN;
    else if (block->class == CLASS_FAR_CALL)
        block->effect = EFFECT_TRAP;
    else if (block->class == CLASS_FAR_RETURN && !enters_guest(block, code))
        block->effect = EFFECT_TRAP_RETURN;
}

static bool disassemble(const struct module *module, uint64_t offset, enum isa isa,
                        struct code_block *made, uint8_t *sizes)
{
    uint8_t code[MAX_BLOCK_INSTRUCTIONS * MAX_INSTRUCTION_BYTES + READ_AHEAD];
    size_t have = module_read(module, offset, code, READ_AHEAD);
    if (!have)
        return false;
    uint64_t function_end;
    struct function *function = module_function_at(module, offset, isa, &function_end);
    struct block block = {.offset = offset, .isa = (uint8_t)isa, .role = (uint8_t)function->role};
    struct instruction last = {0}, next;
    uint8_t it_covers = 0;
    do {
        if (have - block.size < MAX_INSTRUCTION_BYTES)
            have += module_read(module, offset + have, code + have, READ_AHEAD);
        if (!instruction_decode(isa, offset + block.size, code + block.size, have - block.size,
                                &next))
            break;
        last = next;
        if (isa == ISA_THUMB)
            thumb_follow_it(&it_covers, code + block.size, &last);
        sizes[block.count++] = last.size;
        block.size = (uint16_t)(block.size + last.size);
    } while (!last.ends_block && block.count < MAX_BLOCK_INSTRUCTIONS &&
             offset + block.size < function_end);
    block.class = last.class;
    block.flow = last.flow;
    block.conditional = last.conditional && last.flow != FLOW_NEXT;
    block.target_isa = last.flow == FLOW_DIRECT ? last.target_isa : block.isa;
    block.displacement = last.flow == FLOW_DIRECT ? last.displacement : 0;
    set_effect(module, &block, code);
    made->block = block;
    made->function = function;
    made->binding = last.binding;
    return block.count;
}

static const struct code_block *add_block(struct blocks *blocks, const struct module *module,
                                          const struct code_block *made, const uint8_t *sizes)
{
    uint64_t id = page_id(module->id, made->block.offset),
             key = made->block.offset << 3 | made->block.isa;
    struct known_page *page;
    struct code_block *block;
    pthread_mutex_lock(&blocks->lock);
    if (!(page = map_get(&blocks->pages, id)))
        map_put(&blocks->pages, id, page = arena_alloc(&blocks->arena, sizeof *page));
    if (!(block = map_get(&page->blocks, key))) {
        block = arena_alloc(&blocks->arena, sizeof *block + made->block.count);
        *block = *made;
        memcpy(block->sizes, sizes, made->block.count);
        map_put(&page->blocks, key, block);
        if (block->block.offset == block->function->offset)
            vec_push(&blocks->unprepared, block);
    }
    pthread_mutex_unlock(&blocks->lock);
    return block;
}

const struct code_block *blocks_get(struct blocks *blocks, const struct module *module,
                                    uint64_t offset, enum isa isa)
{
    uint64_t id = page_id(module->id, offset), key = offset << 3 | isa;
    pthread_mutex_lock(&blocks->lock);
    struct known_page *page = map_get(&blocks->pages, id);
    struct code_block *block = page ? map_get(&page->blocks, key) : NULL;
    pthread_mutex_unlock(&blocks->lock);
    if (block)
        return block;

    /* Unlocked, since the first block of a module has to wait for its symbols. */
    struct code_block made = {0};
    uint8_t sizes[MAX_BLOCK_INSTRUCTIONS];
    return disassemble(module, offset, isa, &made, sizes) ? add_block(blocks, module, &made, sizes)
                                                          : NULL;
}

void blocks_adopt(struct blocks *blocks, const struct module *module, const struct block *block,
                  const struct block_detail *detail, struct function *function)
{
    struct code_block made = {.block = *block, .function = function, .stored = detail};
    made.block.role = (uint8_t)function->role;
    add_block(blocks, module, &made, detail->sizes);
}

void blocks_prepare_lines(struct blocks *blocks)
{
    pthread_mutex_lock(&blocks->lock);
    if (!blocks->preparing) {
        struct block_list entries = blocks->unprepared;
        blocks->unprepared = (struct block_list){0};
        blocks->preparing = true;
        pthread_mutex_unlock(&blocks->lock);
        vec_each (entry, &entries) {
            const struct source_location *location;
            const struct function *function = (*entry)->function;
            module_locations(function->module, function->offset, (*entry)->sizes, 1, &location);
        }
        vec_free(&entries);
        pthread_mutex_lock(&blocks->lock);
        blocks->preparing = false;
    }
    pthread_mutex_unlock(&blocks->lock);
}

/* Those whose functions have IDs. */
static struct block_list sorted_blocks(const struct known_page *known)
{
    vec(struct map_entry) entries = {0};
    map_each (entry, &known->blocks)
        if (((struct code_block *)entry->value)->function->id)
            vec_push(&entries, *entry);
    vec_sort_by_key(&entries);
    struct block_list list = {0};
    vec_each (entry, &entries)
        vec_push(&list, entry->value);
    vec_free(&entries);
    return list;
}

struct block_page_list blocks_changed_pages(struct blocks *blocks)
{
    struct block_page_list changed = {0};
    pthread_mutex_lock(&blocks->lock);
    map_each (entry, &blocks->pages) {
        struct known_page *known = entry->value;
        if (known->listed == known->blocks.count)
            continue;
        struct block_page page = {entry->key, sorted_blocks(known)};
        if (page.blocks.count == known->listed) {
            vec_free(&page.blocks);
            continue;
        }
        known->listed = page.blocks.count;
        vec_push(&changed, page);
    }
    pthread_mutex_unlock(&blocks->lock);
    vec_sort_by_key(&changed);
    return changed;
}
