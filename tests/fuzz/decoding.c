#include "tests/fuzz/decoding.h"

#include <inttypes.h>
#include <limits.h>
#include <xxhash.h>

#include "indexer/decode/walker_state.h"
#include "indexer/pipeline/code_pages.h"
#include "indexer/pipeline/stitcher.h"
#include "store/replay.h"
#include "tests/fuzz/statements.h"
#include "tests/fuzz/support.h"

enum { MAX_DAMAGE = 8, MAX_INPUT_BYTES = 320 };

struct bytes take_damage(struct bytes *input)
{
    *input = bytes_slice(input, MIN_OF(bytes_left(input), MAX_INPUT_BYTES));
    unsigned count = bytes_u8(input);
    return bytes_slice(input, count & 1 ? 3 * (1 + count / 2 % MAX_DAMAGE) : 0);
}

void apply_damage(struct bytes damage, struct buffer *trace, size_t kept)
{
    while (bytes_left(&damage)) {
        size_t place = kept + bytes_u16(&damage) % (trace->count - kept);
        trace->data[place] = bytes_u8(&damage);
    }
}

void set_raw_input(struct index_options *options, const struct buffer *trace,
                   const struct buffer *code, uint64_t address)
{
    static char text[PATH_MAX];
    static const char *bin_files[] = {text, NULL};
    snprintf(text, sizeof text, "%s:0:%zu:%" PRIu64, fuzz_file("code", code->data, code->count),
             code->count, address);
    options->input = fuzz_file("trace", trace->data, trace->count);
    options->bin_files = bin_files;
}

static struct decoded_piece decode(const struct decoder *decoder, struct walker *walker)
{
    const struct recording *recording = walker->recording;
    const struct trace_buffer *buffer = recording->buffers.data;
    struct piece_list pieces = {0};
    struct decoded_piece decoded;
    struct error error;
    check_ok(decoder->plan(buffer, buffer->stretches.data, UINT64_MAX, &pieces, &error), error);
    walker_begin(walker, buffer, &decoded);
    check_ok(decoder->decode(recording, pieces.data, walker, &error), error);
    walker_end(walker);
    vec_free(&pieces);
    return decoded;
}

static struct walker *open_walker(const struct index_options *options)
{
    struct error error;
    struct recording *recording = recording_open(options, &error);
    check_ok(recording, error);
    check(module_open(modules_get(recording->modules, 1)));
    return walker_create(recording, blocks_create());
}

static void close_walker(struct walker *walker)
{
    struct recording *recording = (struct recording *)walker->recording;
    struct blocks *blocks = walker->graph.blocks;
    walker_destroy(walker);
    blocks_destroy(blocks);
    recording_close(recording);
}

static void check_count_and_release(struct decoded_piece decoded, uint64_t ran)
{
    uint64_t count = 0;
    vec_each (section, &decoded.sections)
        count += section->instructions;
    check(ran == UNKNOWN || count == ran);
    decoded_piece_release(&decoded);
}

void check_decoders(const struct index_options *options, struct decoders decoders, uint64_t ran)
{
    struct walker *walker = open_walker(options);
    struct decoded_piece fused = decode(decoders.fused, walker),
                         plain = decode(decoders.plain, walker);
    check(fused.log.steps.count == plain.log.steps.count && fused.bytes.count == plain.bytes.count);
    check(!fused.bytes.count || !memcmp(fused.bytes.data, plain.bytes.data, fused.bytes.count));
    check_count_and_release(fused, ran);
    check_count_and_release(plain, ran);
    if (decoders.reference)
        check_count_and_release(decode(decoders.reference, walker), ran);
    close_walker(walker);
}

bool is_for_replay(const uint8_t *data, size_t size)
{
    return XXH3_64bits(data, size) % 4 == 0;
}

/* Making the tables and statements takes longer than an input, so all inputs share them. */
static struct writer *begin_store(const struct recording *recording)
{
    static struct writer writer = {.database.path = "the store"};
    if (!writer.database.connection) {
        writer.database.connection = lasting_connection();
        write_schema(&writer);
    }
    writer.clock = recording->clock;
    writer_run(&writer, "BEGIN", "");
    return &writer;
}

static void stitch(const struct recording *recording, struct blocks *blocks,
                   const struct decoded_piece *decoded, struct writer *writer)
{
    struct stitcher stitcher = {.recording = recording, .writer = writer, .summary.writer = writer};
    vec_each (section, &decoded->sections)
        stitch_section(&stitcher, recording->buffers.data, decoded, section);
    stitcher_write(&stitcher, true);
    write_code_pages(writer, blocks, recording->modules, true, 1);
    check_ok(!writer->failed, writer->error);
    stitcher_release(&stitcher);
}

struct lister {
    struct store *store;
    struct listing listing;
    struct error error;
};

static void list_execution(void *context, const struct placed_block *at, uint64_t index,
                           unsigned count)
{
    (void)index;
    struct lister *lister = context;
    const struct block_detail *detail =
        store_block_detail(lister->store, at->module, at->block, &lister->error);
    check_ok(detail, lister->error);
    for (uint64_t i = 0, ip = at->ip; i < count; ip += detail->sizes[i++])
        vec_push(&lister->listing.addresses, ip);
}

static void list_event(void *context, const struct event *event)
{
    struct listing *listing = &((struct lister *)context)->listing;
    listing->has_gap |= event_is_gap(event->kind);
    /* The first belongs to no instruction, and libipt may report it early. The second is a verdict
     * on the path, and no part of it. */
    if (event->kind != EVENT_FREQUENCY && event->kind != EVENT_UNMATCHED_RETURN)
        vec_push(&listing->events, *event);
}

static struct listing list_store(sqlite3 *connection)
{
    struct lister lister = {0};
    struct error *error = &lister.error;
    check_ok(lister.store = store_borrow(connection, "main", error), *error);
    struct replay *replay = replay_create(lister.store);
    const struct replay_observer observer = {&lister, list_execution, list_event};
    vec_each (thread, &lister.store->threads) {
        struct chunk_row chunk;
        for (uint64_t n = 0; store_chunk(lister.store, thread->id, n, &chunk, error) == 1; n++)
            check_ok(replay_load(replay, &chunk, error) &&
                         replay_run(replay, UNKNOWN, &observer, error),
                     *error);
    }
    replay_destroy(replay);
    store_close(lister.store);
    return lister.listing;
}

struct listing decode_and_replay(const struct index_options *options, const struct decoder *decoder)
{
    struct walker *walker = open_walker(options);
    struct decoded_piece decoded = decode(decoder, walker);
    struct writer *writer = begin_store(walker->recording);
    stitch(walker->recording, walker->graph.blocks, &decoded, writer);
    struct listing listing = list_store(writer->database.connection);
    writer_run(writer, "ROLLBACK", "");
    decoded_piece_release(&decoded);
    close_walker(walker);
    return listing;
}

void listing_release(struct listing *listing)
{
    vec_free(&listing->events);
    vec_free(&listing->addresses);
}
