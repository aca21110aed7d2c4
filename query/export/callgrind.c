#include "query/export/callgrind.h"

#include <inttypes.h>

#include "query/analysis/call_sites.h"
#include "query/analysis/counts.h"
#include "query/engine/range.h"
#include "query/engine/text.h"
#include "store/counts/table.h"

enum name_kind { NAME_OF_MODULE, NAME_OF_FILE, NAME_OF_FUNCTION, NAME_KINDS };

struct source_line {
    const char *file;
    uint32_t line;
};

/* What a line of a function ran itself, or in one callee. */
struct line_cost {
    uint32_t function, callee;
    struct source_line place;
    uint64_t calls, instructions;
};

struct callgrind {
    struct store *store;
    struct sink *sink;
    struct error *error;
    vec(struct line_cost) costs;
    struct map starts;     /* a struct source_location, by function */
    struct map tail_calls; /* the same for a direct jump, by tail_call_key() */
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
static void note_jump(struct callgrind *profile, const struct block *block,
                      const struct source_location *location)
{
    uint64_t key =
        tail_call_key(block->function, block->offset + block->size + (uint64_t)block->displacement);
    const struct source_location *other = map_get(&profile->tail_calls, key);
    if (other && (other->line != location->line || strcmp(other->file, location->file) != 0))
        location = &no_location;
    map_put(&profile->tail_calls, key, (void *)location);
}

static bool add_block(struct callgrind *profile, const struct block_count *count)
{
    const struct block *block = count->block;
    const struct function_row *function =
        store_function(profile->store, block->function, profile->error);
    const struct block_detail *detail =
        function ? store_block_detail(profile->store, count->module, block, profile->error) : NULL;
    if (!detail)
        return false;
    const struct source_location *start = location_at(detail, 0);
    while (start->caller)
        start = start->caller;
    if (start != &no_location &&
        (block->offset == function->offset || !map_get(&profile->starts, function->id)))
        map_put(&profile->starts, function->id, (void *)start);
    if (block->flow == FLOW_DIRECT && block->effect == EFFECT_NONE && detail->locations)
        note_jump(profile, block, location_at(detail, block->count - 1U));

    for (unsigned i = count->first; i < count->end; i++) {
        struct source_line place = line_of(location_at(detail, i));
        struct line_cost *last = profile->costs.count ? vec_last(&profile->costs) : NULL;
        if (last && last->function == function->id && last->place.file == place.file &&
            last->place.line == place.line)
            last->instructions += count->runs;
        else
            vec_push(&profile->costs, (struct line_cost){function->id, 0, place, 0, count->runs});
    }
    return true;
}

static bool add_site(struct callgrind *profile, const struct call_site_count *site)
{
    if (!site->caller || !(site->calls | site->instructions))
        return true;
    const struct function_row *callee =
        store_function(profile->store, site->callee, profile->error);
    if (!callee)
        return false;
    const struct source_location *location = NULL;
    if (site->block) {
        const struct block_detail *detail =
            store_block_detail(profile->store, site->module, site->block, profile->error);
        if (!detail)
            return false;
        location = location_at(detail, site->block->count - 1U);
    } else if (site->kind == FRAME_TAIL && callee->module == site->module) {
        location = map_get(&profile->tail_calls, tail_call_key(site->caller, callee->offset));
    }
    vec_push(&profile->costs, (struct line_cost){site->caller, site->callee,
                                                 line_of(location ? location : &no_location),
                                                 site->calls, site->instructions});
    return true;
}

static struct source_line start_of(const struct callgrind *profile, uint32_t function)
{
    const struct source_location *start = map_get(&profile->starts, function);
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
    /* Readers would list the code of an unknown file as another function. */
    vec_each (cost, &profile->costs)
        if (cost->place.file == no_location.file)
            cost->place.file = start_of(profile, cost->function).file;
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
    profile->costs.count = kept;
}

/* A name is spelled out once, after its number, and so cannot be taken for one. */
static void write_name(struct callgrind *profile, const char *key, enum name_kind kind,
                       const char *name)
{
    struct buffer *out = &profile->sink->text;
    size_t known = profile->names[kind].items.count;
    uint32_t item =
        count_table_find(&profile->names[kind], (struct count_key){.owner = text_key(name)});
    append_format(out, "%s=(%" PRIu32 ")", key, item + 1);
    if (item == known) {
        vec_push(out, ' ');
        append_exported_name(out, name[strspn(name, " ")] ? name : "???");
    }
    vec_push(out, '\n');
}

static bool write_function(struct callgrind *profile, uint32_t id, bool is_callee)
{
    const struct function_row *function = store_function(profile->store, id, profile->error);
    const char *module =
        function ? store_module_path(profile->store, function->module, profile->error) : NULL;
    if (!module)
        return false;
    write_name(profile, is_callee ? "cob" : "\nob", NAME_OF_MODULE, module);
    write_name(profile, is_callee ? "cfi" : "fl", NAME_OF_FILE, start_of(profile, id).file);
    write_name(profile, is_callee ? "cfn" : "fn", NAME_OF_FUNCTION, function->name);
    return true;
}

static bool write_costs(struct callgrind *profile)
{
    struct buffer *out = &profile->sink->text;
    uint32_t function = 0;
    const char *file = "";
    vec_each (cost, &profile->costs) {
        if (cost->function != function) {
            function = cost->function;
            file = start_of(profile, function).file;
            if (!write_function(profile, function, false))
                return false;
        }
        if (strcmp(file, cost->place.file) != 0) {
            file = cost->place.file;
            write_name(profile, strcmp(file, start_of(profile, function).file) ? "fi" : "fe",
                       NAME_OF_FILE, file);
        }
        if (cost->callee) {
            if (!write_function(profile, cost->callee, true))
                return false;
            /* callgrind_annotate takes the cost of 0 calls for the caller's own. */
            append_format(out, "calls=%" PRIu64 " %" PRIu32 "\n", MAX_OF(cost->calls, 1),
                          start_of(profile, cost->callee).line);
        }
        append_format(out, "%" PRIu32 " %" PRIu64 "\n", cost->place.line, cost->instructions);
        if (!sink_drain(profile->sink, profile->error))
            return false;
    }
    return true;
}

bool export_callgrind(struct store *store, const struct range *range, struct sink *sink,
                      struct error *error)
{
    struct callgrind profile = {store, sink, .error = error};
    struct block_counts blocks = {0};
    struct call_site_counts sites = {0};
    bool ok = range_block_counts(store, range, &blocks, error) &&
              range_call_sites(store, range, &sites, error);
    vec_each (count, &blocks)
        ok = ok && add_block(&profile, count);
    vec_each (site, &sites)
        ok = ok && add_site(&profile, site);
    merge_costs(&profile);
    append_format(&sink->text,
                  "# callgrind format\nversion: 1\ncreator: tracedb\npositions: line\n"
                  "events: Ir\nsummary: %" PRIu64 "\n",
                  range_instructions(range));
    ok = ok && write_costs(&profile);

    vec_free(&blocks);
    vec_free(&sites);
    vec_free(&profile.costs);
    map_free(&profile.starts);
    map_free(&profile.tail_calls);
    for (size_t kind = 0; kind < NAME_KINDS; kind++)
        count_table_release(&profile.names[kind]);
    return ok;
}
