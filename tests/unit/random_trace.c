#include "tests/unit/random_trace.h"

#include "tests/unit/support.h"

#include "indexer/decode/walker_state.h"
#include "indexer/pipeline/code_pages.h"
#include "indexer/pipeline/output.h"
#include "indexer/pipeline/stitcher.h"
#include "store/digests.h"

enum {
    MODULES = 2,
    FUNCTIONS = 10,
    FUNCTION_BLOCKS = 4,
    BLOCKS = FUNCTIONS * FUNCTION_BLOCKS,
    LONGEST_BLOCK = 4,
    PIECES = 12,
    MOVES_IN_PIECE = 120,
    MOVES_IN_REPETITIVE_PIECE = 4000,
    MODULE_BYTES = 0x20000,
    /* Blocks lie on both sides of a page's end. */
    FIRST_OFFSET = (1 << PAGE_BITS) - 0x21 * RANDOM_INSTRUCTION_BYTES,
    LOAD_ADDRESS = 0x400000,
};

struct random_block {
    struct block block;
    uint64_t ip;
    size_t target;
};

/* Where a thread is: `done` instructions into a block. */
struct random_thread {
    size_t block;
    unsigned done;
    bool taken;
    vec(size_t) returns;
};

struct generator {
    uint64_t state, variation;
    uint64_t surprise; /* one move in this many is unusual */
    unsigned period;   /* if not 0, the same choices come again after so many moves */
    struct random_block blocks[BLOCKS];
    struct function functions[FUNCTIONS];
    struct random_thread threads[RANDOM_THREADS];
    size_t thread;
    struct fed_thread *fed;
    uint64_t tsc;
    struct walker *walker;
};

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % limit;
}

static uint64_t below(struct generator *generator, uint64_t limit)
{
    return random_below(&generator->state, limit);
}

static size_t any_entry(struct generator *generator)
{
    return below(generator, FUNCTIONS) * FUNCTION_BLOCKS;
}

static void choose_exit(struct generator *generator, size_t number)
{
    static const struct block exits[] = {
        {.class = CLASS_RETURN, .flow = FLOW_RETURN, .effect = EFFECT_RETURN},
        {.class = CLASS_RETURN, .flow = FLOW_RETURN, .effect = EFFECT_RETURN},
        {.class = CLASS_RETURN, .flow = FLOW_RETURN, .effect = EFFECT_RETURN},
        {.class = CLASS_JUMP, .flow = FLOW_DIRECT},
        {.class = CLASS_JUMP, .flow = FLOW_INDIRECT},
        {.class = CLASS_FAR_RETURN, .flow = FLOW_INDIRECT, .effect = EFFECT_TRAP_RETURN},
        /* These can go on at the next address, so they do not end a function. */
        {.class = CLASS_OTHER, .flow = FLOW_NEXT},
        {.class = CLASS_COND_JUMP, .flow = FLOW_DIRECT, .conditional = true},
        {.class = CLASS_COND_JUMP, .flow = FLOW_DIRECT, .conditional = true},
        {.class = CLASS_CALL, .flow = FLOW_DIRECT, .effect = EFFECT_CALL},
        {.class = CLASS_CALL, .flow = FLOW_INDIRECT, .effect = EFFECT_CALL},
        {.class = CLASS_CALL, .flow = FLOW_DIRECT, .effect = EFFECT_CALL, .conditional = true},
        {.class = CLASS_RETURN, .flow = FLOW_RETURN, .effect = EFFECT_RETURN, .conditional = true},
        {.class = CLASS_FAR_CALL, .flow = FLOW_INDIRECT, .effect = EFFECT_TRAP},
    };
    enum { FINAL_EXITS = 6 };
    struct random_block *made = &generator->blocks[number];
    made->block = number % FUNCTION_BLOCKS == FUNCTION_BLOCKS - 1
                      ? exits[below(generator, FINAL_EXITS)]
                      : exits[FINAL_EXITS + below(generator, COUNT_OF(exits) - FINAL_EXITS)];
    made->target = made->block.class == CLASS_COND_JUMP
                       ? number - number % FUNCTION_BLOCKS + below(generator, FUNCTION_BLOCKS)
                       : any_entry(generator);
}

static void lay_out(struct generator *generator, struct modules *modules)
{
    static const enum function_role roles[FUNCTIONS] = {
        [1] = ROLE_STUB, [3] = ROLE_STACK_SWITCH, [6] = ROLE_SETJMP};
    static const char *const names[FUNCTIONS] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"};
    uint64_t offset = 0;
    for (size_t i = 0; i < BLOCKS; i++) {
        size_t number = i / FUNCTION_BLOCKS, module = i / (BLOCKS / MODULES);
        struct function *function = &generator->functions[number];
        offset = i % (BLOCKS / MODULES) ? offset : FIRST_OFFSET;
        if (i % FUNCTION_BLOCKS == 0) {
            function->module = modules_get(modules, (uint32_t)module + 1);
            function->offset = offset;
            function->role = roles[number];
            function->stored_name = names[number];
        }
        choose_exit(generator, i);
        struct random_block *made = &generator->blocks[i];
        made->block.offset = offset;
        made->block.count = (uint8_t)(1 + below(generator, LONGEST_BLOCK));
        made->block.size = made->block.count * RANDOM_INSTRUCTION_BYTES;
        made->ip = LOAD_ADDRESS + module * MODULE_BYTES + offset;
        offset += made->block.size;
    }
}

/* Execution can go on in the middle of every second block. */
static bool can_be_entered(size_t block, unsigned done)
{
    return !done || block % 2;
}

static void add_blocks(struct generator *generator, struct blocks *blocks)
{
    static const uint8_t sizes[LONGEST_BLOCK] = {2, 2, 2, 2};
    static const struct block_detail detail = {.sizes = sizes};
    for (size_t i = 0; i < BLOCKS; i++) {
        const struct random_block *made = &generator->blocks[i];
        struct function *function = &generator->functions[i / FUNCTION_BLOCKS];
        struct block block = made->block;
        if (block.flow == FLOW_DIRECT)
            block.displacement =
                (int32_t)(generator->blocks[made->target].ip - made->ip - block.size);
        for (unsigned done = 0; block.count && can_be_entered(i, done); done++, block.count--) {
            blocks_adopt(blocks, function->module, &block, &detail, function);
            block.offset += RANDOM_INSTRUCTION_BYTES;
            block.size -= RANDOM_INSTRUCTION_BYTES;
        }
    }
}

static void go_to(struct random_thread *thread, size_t block, bool taken)
{
    thread->block = block;
    thread->done = 0;
    thread->taken = taken;
}

static void take_exit(struct generator *generator, struct random_thread *thread)
{
    const struct random_block *made = &generator->blocks[thread->block];
    const struct block *block = &made->block;
    bool unusual = !below(generator, generator->surprise);
    if (block->flow == FLOW_NEXT || (block->conditional && below(generator, 2))) {
        go_to(thread, thread->block + 1, false);
        return;
    }
    size_t to = block->flow == FLOW_DIRECT ? made->target
                : unusual                  ? below(generator, BLOCKS)
                                           : any_entry(generator);
    if (block->effect == EFFECT_CALL || block->effect == EFFECT_TRAP)
        vec_push(&thread->returns, thread->block + 1);
    else if (block->effect != EFFECT_NONE && thread->returns.count && !unusual)
        to = thread->returns.data[--thread->returns.count];
    go_to(thread, to, true);
}

static void feed_event(struct generator *generator, enum event_kind kind, uint64_t ip)
{
    struct fed_thread *fed = &generator->fed[generator->thread];
    uint64_t value = below(generator, 2) ? generator->state : UNKNOWN;
    if (kind == EVENT_INTERRUPT && value != UNKNOWN)
        value = (uint32_t)value;
    vec_push(&fed->events,
             (struct event){fed->instructions.count, generator->tsc, ip, value, kind});
    if (event_is_gap(kind))
        walker_gap(generator->walker, kind, ip, value, "a gap");
    else if (kind == EVENT_INTERRUPT)
        walker_interrupt(generator->walker, ip, value);
    else
        walker_event(generator->walker, kind, ip, value);
}

static uint64_t arrive(struct generator *generator)
{
    const struct random_thread *thread = &generator->threads[generator->thread];
    uint64_t ip =
        generator->blocks[thread->block].ip + (uint64_t)thread->done * RANDOM_INSTRUCTION_BYTES;
    assert_true(walker_arrive(generator->walker, ip, ISA_X86_64, thread->taken));
    return ip;
}

static void execute(struct generator *generator)
{
    struct random_thread *thread = &generator->threads[generator->thread];
    uint64_t ip = arrive(generator);
    unsigned left = generator->blocks[thread->block].block.count - thread->done;
    unsigned count =
        below(generator, generator->surprise) ? left : 1 + (unsigned)below(generator, left);
    assert_true(walker_execute(generator->walker, count));
    for (uint64_t i = 0; i < count; i++)
        vec_push(&generator->fed[generator->thread].instructions,
                 (struct fed_instruction){ip + i * RANDOM_INSTRUCTION_BYTES, generator->tsc});
    if (count == left) {
        take_exit(generator, thread);
        return;
    }
    walker_stop(generator->walker);
    thread->done += count;
    if (!can_be_entered(thread->block, thread->done))
        go_to(thread, below(generator, BLOCKS), false);
}

static void pass_time(struct generator *generator)
{
    if (generator->tsc != UNKNOWN && !below(generator, 3))
        walker_set_time(generator->walker, generator->tsc += 1 + below(generator, 300));
}

/* Any of the events of a wait may be lacking, and other threads may run in between. */
static void feed_wait(struct generator *generator)
{
    static const enum event_kind kinds[] = {EVENT_DISABLED, EVENT_SWITCH_OUT, EVENT_SWITCH_IN,
                                            EVENT_ENABLED};
    if (below(generator, 2))
        feed_event(generator, EVENT_INTERRUPT, arrive(generator));
    for (size_t i = 0, count = 1 + below(generator, COUNT_OF(kinds)); i < count; i++) {
        if (below(generator, 4))
            feed_event(generator, kinds[i], UNKNOWN);
        pass_time(generator);
    }
}

static void surprise(struct generator *generator)
{
    static const enum event_kind plain[] = {EVENT_PTWRITE,  EVENT_DISABLED,  EVENT_TX_BEGIN,
                                            EVENT_TX_ABORT, EVENT_TX_COMMIT, EVENT_FREQUENCY};
    static const enum event_kind gaps[] = {EVENT_OVERFLOW, EVENT_TRACE_ON, EVENT_LOST_RECORDS};
    struct random_thread *thread = &generator->threads[generator->thread];
    switch (below(generator, 8)) {
    case 3:
    case 4:
        feed_wait(generator);
        break;
    case 0:
        feed_event(generator, EVENT_INTERRUPT, arrive(generator));
        if (below(generator, 2)) {
            vec_push(&thread->returns, thread->block);
            go_to(thread, any_entry(generator), true);
        }
        break;
    case 1:
        feed_event(generator, gaps[below(generator, COUNT_OF(gaps))], UNKNOWN);
        feed_event(generator, EVENT_ENABLED, UNKNOWN); /* or the next gap would merge with it */
        if (below(generator, 2))
            go_to(thread, below(generator, BLOCKS), false);
        break;
    case 2:
        generator->thread = below(generator, RANDOM_THREADS);
        walker_set_thread(generator->walker,
                          (struct thread_ref){1, (int32_t)generator->thread + 1});
        break;
    default:
        feed_event(generator, plain[below(generator, COUNT_OF(plain))], below(generator, 1000));
    }
}

/* A packed section is a chunk by itself. */
static void pack_section(struct stitcher *stitcher, struct decoded_piece *decoded,
                         struct section *section)
{
    struct streams streams = {0};
    const uint8_t *bytes = decoded->bytes.data + section->offset;
    for (size_t i = 0; i < STREAM_COUNT; bytes += section->stream_sizes[i++])
        buffer_append(&streams.of[i], bytes, section->stream_sizes[i]);
    section->offset = decoded->bytes.count;
    pack_streams(&stitcher->compressor, &streams, &decoded->bytes);
    section->packed_size = decoded->bytes.count - section->offset;
    streams_free(&streams);
}

/* Time passes, and now and then a choice differs, at places that do not come again. */
static void vary(struct generator *generator, unsigned move)
{
    if (move % generator->period == 0 || !random_below(&generator->variation, 200))
        generator->state = random_below(&generator->variation, 3);
    if (generator->tsc != UNKNOWN && !random_below(&generator->variation, 30))
        walker_set_time(generator->walker, generator->tsc += 1 + move % 50);
}

static void feed_piece(struct generator *generator, struct stitcher *stitcher,
                       struct trace_buffer *buffer)
{
    struct decoded_piece decoded;
    buffer->cpu = (int32_t)below(generator, 3) - 1;
    buffer->owner = (struct thread_ref){1, (int32_t)generator->thread + 1};
    walker_begin(generator->walker, buffer, &decoded);
    walker_set_time(generator->walker, generator->tsc);
    for (unsigned i = 0; i < (generator->period ? MOVES_IN_REPETITIVE_PIECE : MOVES_IN_PIECE);
         i++) {
        if (generator->period)
            vary(generator, i);
        else
            pass_time(generator);
        if (below(generator, generator->surprise))
            execute(generator);
        else
            surprise(generator);
    }
    walker_end(generator->walker);
    vec_each (section, &decoded.sections) {
        if (!below(generator, 3))
            pack_section(stitcher, &decoded, section);
        stitch_section(stitcher, buffer, &decoded, section);
    }
    decoded_piece_release(&decoded);
}

static void map_modules(const struct recording *recording, struct writer *writer)
{
    for (uint32_t id = 1; id <= MODULES; id++) {
        const char *name = id == 1 ? "[first]" : "[second]";
        uint64_t start = LOAD_ADDRESS + (id - 1) * MODULE_BYTES;
        struct region region = {start, start + MODULE_BYTES, 0, id};
        modules_add_bytes(recording->modules, name, NULL, 0, NULL, 0);
        spaces_map(recording->spaces, &(struct mapping){SPACE_SHARED, 0, region});
        write_module(writer, id, name, "", "unverified");
        write_mapping(writer, UNKNOWN, &region, UNKNOWN);
    }
    spaces_seal(recording->spaces);
}

static void write_store(struct generator generator, const char *path)
{
    struct search_paths search = {0};
    struct trace_buffer buffer = {.name = "cpu"};
    struct recording recording = {.buffers = {&buffer, 1, 1},
                                  .clock = {.zero = 5, .mult = 3, .shift = 1},
                                  .modules = modules_create(&search),
                                  .spaces = spaces_create()};
    struct error error;
    struct writer writer = {.database.path = text_copy(path), .clock = recording.clock};
    assert_int_equal(sqlite3_open(path, &writer.database.connection), SQLITE_OK);
    assert_ok(database_exec(&writer.database, "PRAGMA synchronous = OFF; BEGIN", &error), error);
    write_schema(&writer);
    write_meta_number(&writer, "has_code", false);
    map_modules(&recording, &writer);

    struct blocks *blocks = blocks_create();
    lay_out(&generator, recording.modules);
    add_blocks(&generator, blocks);
    generator.walker = walker_create(&recording, blocks);
    struct stitcher stitcher = {
        .recording = &recording, .writer = &writer, .summary.writer = &writer};
    for (int i = 0; i < PIECES; i++)
        feed_piece(&generator, &stitcher, &buffer);
    stitcher_write(&stitcher, true);
    write_code_pages(&writer, blocks, recording.modules, false, 1);
    write_finished(&writer);
    assert_ok(writer_check(&writer, &error) && output_commit(&writer.database, false, &error),
              error);

    writer_disconnect(&writer);
    stitcher_release(&stitcher);
    walker_destroy(generator.walker);
    blocks_destroy(blocks);
    spaces_destroy(recording.spaces);
    modules_destroy(recording.modules);
    for (size_t i = 0; i < RANDOM_THREADS; i++)
        vec_free(&generator.threads[i].returns);
}

void write_random_store(uint64_t seed, const char *path, struct fed_thread fed[RANDOM_THREADS])
{
    write_store(
        (struct generator){
            .state = seed, .surprise = 3 << seed % 5, .fed = fed, .tsc = seed % 7 ? 1000 : UNKNOWN},
        path);
}

void write_repetitive_store(uint64_t seed, const char *path, struct fed_thread fed[RANDOM_THREADS])
{
    write_store((struct generator){.state = seed,
                                   .variation = seed,
                                   .surprise = 500,
                                   .period = 40 + seed % 50,
                                   .fed = fed,
                                   .tsc = 1000},
                path);
}
