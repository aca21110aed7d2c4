/* The source lines of a detail page. */
#include <xxhash.h>

#include "store/base/map.h"
#include "store/pages/details.h"

/* The texts and locations of one page, numbered from 1 in the order of their first use. */
struct line_table {
    struct map texts, locations, by_address, files;
    struct buffer text_bytes, location_bytes;
    struct text_list *file_list;
    uint32_t last_line;
};

static uintptr_t give_number(struct map *map, uint64_t key)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are numbers
    map_put(map, key, (void *)(map->count + 1));
    return map->count;
}

static uintptr_t text_number(struct line_table *table, const char *text)
{
    if (!text)
        return 0;
    uint64_t key = text_key(text);
    uintptr_t number = (uintptr_t)map_get(&table->texts, key);
    if (number)
        return number;
    buffer_text(&table->text_bytes, text);
    return give_number(&table->texts, key);
}

/* Locations that differ only in is_statement share a number. */
static uintptr_t location_number(struct line_table *table, const struct source_location *location)
{
    uintptr_t number = location ? (uintptr_t)map_get(&table->by_address, (uintptr_t)location) : 0;
    if (number || !location)
        return number;
    uintptr_t caller = location_number(table, location->caller);
    uintptr_t file = text_number(table, location->file);
    uintptr_t inlined = text_number(table, location->inlined);
    if (file && !map_get(&table->files, file)) {
        give_number(&table->files, file);
        vec_push(table->file_list, location->file);
    }
    const uint64_t fields[] = {caller, file, inlined, location->line, location->call_number};
    uint64_t key = XXH3_64bits(fields, sizeof fields);
    if (!(number = (uintptr_t)map_get(&table->locations, key))) {
        struct buffer *out = &table->location_bytes;
        number = give_number(&table->locations, key);
        buffer_varint(out, caller ? number - caller : 0);
        buffer_varint(out, file << 1 | (location->call_number != 0));
        buffer_varint(out, inlined);
        buffer_signed(out, (int64_t)location->line - table->last_line);
        if (location->call_number)
            buffer_varint(out, location->call_number);
        table->last_line = location->line;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are numbers
    map_put(&table->by_address, (uintptr_t)location, (void *)number);
    return number;
}

static bool expects_statement(bool location_changes, bool was_statement)
{
    return location_changes || was_statement;
}

void encode_lines(const struct page_entry *entries, size_t count, struct buffer *columns,
                  struct text_list *files)
{
    struct line_table table = {.file_list = files};
    uintptr_t before = 0;
    bool was_statement = false;
    for (const struct page_entry *entry = entries; entry < entries + count; entry++) {
        const struct source_location *const *locations = entry->detail.locations;
        for (size_t i = 0; i < entry->block.count; i++) {
            const struct source_location *location = locations ? locations[i] : NULL;
            uintptr_t number = location_number(&table, location);
            bool is_statement = location && location->is_statement;
            bool unexpected = is_statement != expects_statement(number != before, was_statement);
            buffer_signed(&columns[DETAIL_USES], (int64_t)(number - before) * 2 + unexpected);
            was_statement = is_statement;
            before = number;
        }
    }
    buffer_varint(&columns[DETAIL_TEXTS], table.texts.count);
    buffer_append(&columns[DETAIL_TEXTS], table.text_bytes.data, table.text_bytes.count);
    buffer_varint(&columns[DETAIL_LOCATIONS], table.locations.count);
    buffer_append(&columns[DETAIL_LOCATIONS], table.location_bytes.data,
                  table.location_bytes.count);

    map_free(&table.texts);
    map_free(&table.locations);
    map_free(&table.by_address);
    map_free(&table.files);
    vec_free(&table.text_bytes);
    vec_free(&table.location_bytes);
}

/* Item 0 of the result is unused. Item `count` + n is item n as no statement. */
static struct source_location *decode_locations(const struct line_input *input, struct arena *arena,
                                                uint64_t *count)
{
    struct bytes *in = input->locations;
    bool has_statements = input->has_statements;
    uint64_t text_count = bytes_varint(input->texts);
    if (text_count > bytes_left(input->texts))
        return NULL;
    const char **texts = arena_alloc(arena, (text_count + 1) * sizeof *texts);
    for (size_t i = 1; i <= text_count; i++)
        texts[i] = bytes_text(input->texts);

    *count = bytes_varint(in);
    if (*count > bytes_left(in) / 4)
        return NULL;
    struct source_location *locations = arena_alloc(arena, (2 * *count + 1) * sizeof *locations);
    uint16_t *depths = arena_alloc(arena, (*count + 1) * sizeof *depths);
    for (size_t i = 1; i <= *count; i++) {
        uint64_t back = bytes_varint(in);
        uint64_t file = bytes_varint(in);
        uint64_t inlined = bytes_varint(in);
        uint32_t line = locations[i - 1].line + (uint32_t)bytes_signed(in);
        uint64_t call_number = has_statements && file & 1 ? bytes_varint(in) : 0;
        file >>= has_statements;
        if (call_number > UINT16_MAX || back >= i || !file || file > text_count ||
            inlined > text_count || (back && !inlined) || depths[i - back] >= MAX_INLINE_DEPTH)
            return NULL;
        depths[i] = back ? (uint16_t)(depths[i - back] + 1) : 0;
        locations[i] = (struct source_location){
            texts[file], texts[inlined],        back ? &locations[i - back] : NULL,
            line,        (uint16_t)call_number, true};
        locations[*count + i] = locations[i];
        locations[*count + i].is_statement = false;
    }
    return locations;
}

bool decode_lines(const struct line_input *in, const struct block *blocks, size_t count,
                  struct block_detail *details, struct arena *arena)
{
    bool has_statements = in->has_statements;
    uint64_t location_count, number = 0;
    const struct source_location *locations = decode_locations(in, arena, &location_count);
    bool is_statement = false;
    if (!locations)
        return false;
    for (size_t b = 0; b < count; b++) {
        const struct source_location **uses = arena_alloc(arena, blocks[b].count * sizeof *uses);
        for (size_t i = 0; i < blocks[b].count; i++) {
            int64_t coded = bytes_signed(in->uses), step = coded >> has_statements;
            number += (uint64_t)step;
            is_statement = !has_statements || expects_statement(step, is_statement) != (coded & 1);
            if (number > location_count)
                return false;
            if (number) {
                uses[i] = &locations[is_statement ? number : location_count + number];
                details[b].locations = uses;
            }
        }
    }
    return true;
}
