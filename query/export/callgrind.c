#include "query/export/callgrind.h"

#include <inttypes.h>

#include "query/analysis/call_sites.h"
#include "query/analysis/counts.h"
#include "query/engine/instruction.h"
#include "query/engine/range.h"
#include "query/engine/text.h"
#include "store/counts/table.h"

enum name_kind { NAME_OF_MODULE, NAME_OF_FILE, NAME_OF_FUNCTION, NAME_KINDS };

/* Its costs have the store's functions and files until the end. */
struct reader {
    struct store *store;
    struct error *error;
    struct callgrind *profile;
    struct map starts;     /* a struct source_location, by function */
    struct map tail_calls; /* the same for a direct jump, by tail_call_key() */
};

struct printer {
    const struct callgrind *profile;
    struct buffer *out;
    struct count_table names[NAME_KINDS];
};

static const struct source_location no_location = {.file = "???"};

static struct source_line line_of(const struct source_location *location)
{
    return (struct source_line){location->file, location->line};
}

static const struct source_location *location_at(const struct block_detail *detail, unsigned index)
{
    return detail->locations && detail->locations[index] ? detail->locations[index] : &no_location;
}

static uint64_t tail_call_key(uint32_t caller, uint64_t target_offset)
{
    return map_hash(target_offset) + caller;
}

/* A tail call has no return address, but mostly only one line jumps to its callee. */
static void note_jump(struct reader *reader, const struct block *block,
                      const struct source_location *location)
{
    uint64_t key =
        tail_call_key(block->function, block->offset + block->size + (uint64_t)block->displacement);
    const struct source_location *other = map_get(&reader->tail_calls, key);
    if (other && (other->line != location->line || strcmp(other->file, location->file) != 0))
        location = &no_location;
    map_put(&reader->tail_calls, key, (void *)location);
}

static bool add_block(struct reader *reader, const struct block_count *count)
{
    const struct block *block = count->block;
    const struct function_row *function =
        store_function(reader->store, block->function, reader->error);
    const struct block_detail *detail =
        function ? store_block_detail(reader->store, count->module, block, reader->error) : NULL;
    if (!detail)
        return false;
    const struct source_location *start = location_at(detail, 0);
    start = location_outermost(start);
    if (start != &no_location &&
        (block->offset == function->offset || !map_get(&reader->starts, function->id)))
        map_put(&reader->starts, function->id, (void *)start);
    if (block->flow == FLOW_DIRECT && block->effect == EFFECT_NONE && detail->locations)
        note_jump(reader, block, location_at(detail, block->count - 1U));

    for (unsigned i = count->first; i < count->end; i++) {
        struct source_line place = line_of(location_at(detail, i));
        struct line_cost *last =
            reader->profile->costs.count ? vec_last(&reader->profile->costs) : NULL;
        if (last && last->function == function->id && last->place.file == place.file &&
            last->place.line == place.line)
            last->instructions += count->runs;
        else
            vec_push(&reader->profile->costs,
                     (struct line_cost){function->id, 0, place, 0, count->runs});
    }
    return true;
}

static bool add_site(struct reader *reader, const struct call_site_count *site)
{
    if (!site->caller || !(site->calls | site->instructions))
        return true;
    const struct function_row *callee = store_function(reader->store, site->callee, reader->error);
    if (!callee)
        return false;
    const struct source_location *location = NULL;
    if (site->block) {
        const struct block_detail *detail =
            store_block_detail(reader->store, site->module, site->block, reader->error);
        if (!detail)
            return false;
        location = location_at(detail, site->block->count - 1U);
    } else if (site->kind == FRAME_TAIL && callee->module == site->module) {
        location = map_get(&reader->tail_calls, tail_call_key(site->caller, callee->offset));
    }
    vec_push(&reader->profile->costs,
             (struct line_cost){site->caller, site->callee,
                                line_of(location ? location : &no_location), site->calls,
                                site->instructions});
    return true;
}

static struct source_line start_of(const struct map *starts, uint32_t function)
{
    const struct source_location *start = map_get(starts, function);
    return line_of(start ? start : &no_location);
}

static int compare_costs(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    int order = ORDER_OF(a->function, b->function);
    order = order || a->place.file == b->place.file ? order : strcmp(a->place.file, b->place.file);
    order = order ? order : ORDER_OF(a->place.line, b->place.line);
    return order ? order : ORDER_OF(a->callee, b->callee);
}

static void merge_costs(struct callgrind *profile)
{
    vec_sort(&profile->costs, compare_costs);
    size_t kept = 0;
    vec_each (cost, &profile->costs) {
        struct line_cost *last = kept ? &profile->costs.data[kept - 1] : NULL;
        if (!last || compare_costs(last, cost) != 0) {
            profile->costs.data[kept++] = *cost;
            continue;
        }
        last->calls += cost->calls;
        last->instructions += cost->instructions;
    }
    profile->costs.count = profile->merged_costs = kept;
}

static bool take_function(const struct reader *reader, uint32_t *function)
{
    struct callgrind *profile = reader->profile;
    const struct source_location *start = map_get(&reader->starts, *function);
    if (!code_names_take(&profile->names, reader->store, function, reader->error))
        return false;
    if (start)
        map_put(&profile->starts, *function, (void *)code_names_location(&profile->names, start));
    return true;
}

bool callgrind_read(struct callgrind *profile, struct store *store, const struct range *range,
                    struct error *error)
{
    struct reader reader = {store, error, .profile = profile};
    struct block_counts blocks = {0};
    struct call_site_counts sites = {0};
    bool ok = code_names_start(&profile->names, store, error) &&
              range_block_counts(store, range, &blocks, error) &&
              range_call_sites(store, range, &sites, error);
    vec_each (count, &blocks)
        ok = ok && add_block(&reader, count);
    vec_each (site, &sites)
        ok = ok && add_site(&reader, site);
    /* Readers would list the code of an unknown file as another function. */
    vec_each (cost, &profile->costs)
        if (cost->place.file == no_location.file)
            cost->place.file = start_of(&reader.starts, cost->function).file;
    merge_costs(profile);
    vec_each (cost, &profile->costs) {
        cost->place.file = code_names_text(&profile->names, cost->place.file);
        ok = ok && take_function(&reader, &cost->function) && take_function(&reader, &cost->callee);
    }
    profile->instructions = range_instructions(range);
    vec_free(&blocks);
    vec_free(&sites);
    map_free(&reader.starts);
    map_free(&reader.tail_calls);
    return ok;
}

void callgrind_add(struct callgrind *total, const struct callgrind *part)
{
    uint32_t *numbers = code_names_add(&total->names, &part->names, false);
    vec_each (cost, &part->costs) {
        struct source_line place = {code_names_text(&total->names, cost->place.file),
                                    cost->place.line};
        vec_push(&total->costs, (struct line_cost){numbers[cost->function], numbers[cost->callee],
                                                   place, cost->calls, cost->instructions});
    }
    for (uint32_t i = 1; i <= part->names.functions.count; i++) {
        const struct source_location *start = map_get(&part->starts, i);
        if (start && !map_get(&total->starts, numbers[i]))
            map_put(&total->starts, numbers[i], (void *)code_names_location(&total->names, start));
    }
    if (total->costs.count > 2 * total->merged_costs)
        merge_costs(total);
    total->instructions += part->instructions;
    alloc_free(numbers);
}

void callgrind_release(struct callgrind *profile)
{
    code_names_release(&profile->names);
    vec_free(&profile->costs);
    map_free(&profile->starts);
}

/* A name is spelled out once, after its number, and so cannot be taken for one. */
static void write_name(struct printer *printer, const char *key, enum name_kind kind,
                       const char *name)
{
    struct buffer *out = printer->out;
    size_t known = printer->names[kind].items.count;
    uint32_t item =
        count_table_find(&printer->names[kind], (struct count_key){.owner = text_key(name)});
    append_format(out, "%s=(%" PRIu32 ")", key, item + 1);
    if (item == known) {
        vec_push(out, ' ');
        append_exported_name(out, name[strspn(name, " ")] ? name : "???");
    }
    vec_push(out, '\n');
}

static void write_function(struct printer *printer, uint32_t number, bool is_callee)
{
    const struct callgrind *profile = printer->profile;
    const struct named_function *function = named_function(&profile->names, number);
    write_name(printer, is_callee ? "cob" : "\nob", NAME_OF_MODULE,
               profile->names.binaries.list.data[function->binary - 1].row.path);
    write_name(printer, is_callee ? "cfi" : "fl", NAME_OF_FILE,
               start_of(&profile->starts, number).file);
    write_name(printer, is_callee ? "cfn" : "fn", NAME_OF_FUNCTION, function->name);
}

static bool write_costs(struct printer *printer, struct sink *sink, struct error *error)
{
    const struct map *starts = &printer->profile->starts;
    uint32_t function = 0;
    const char *file = "";
    vec_each (cost, &printer->profile->costs) {
        if (cost->function != function) {
            function = cost->function;
            file = start_of(starts, function).file;
            write_function(printer, function, false);
        }
        if (strcmp(file, cost->place.file) != 0) {
            file = cost->place.file;
            write_name(printer, strcmp(file, start_of(starts, function).file) ? "fi" : "fe",
                       NAME_OF_FILE, file);
        }
        if (cost->callee) {
            write_function(printer, cost->callee, true);
            /* callgrind_annotate takes the cost of 0 calls for the caller's own. */
            append_format(printer->out, "calls=%" PRIu64 " %" PRIu32 "\n", MAX_OF(cost->calls, 1),
                          start_of(starts, cost->callee).line);
        }
        append_format(printer->out, "%" PRIu32 " %" PRIu64 "\n", cost->place.line,
                      cost->instructions);
        if (!sink_drain(sink, error))
            return false;
    }
    return true;
}

bool export_callgrind(struct callgrind *profile, struct sink *sink, struct error *error)
{
    struct printer printer = {profile, .out = &sink->text};
    merge_costs(profile);
    append_format(&sink->text,
                  "# callgrind format\nversion: 1\ncreator: tracedb\npositions: line\n"
                  "events: Ir\nsummary: %" PRIu64 "\n",
                  profile->instructions);
    bool ok = write_costs(&printer, sink, error);
    for (size_t kind = 0; kind < NAME_KINDS; kind++)
        count_table_release(&printer.names[kind]);
    return ok;
}
