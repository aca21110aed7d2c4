#include "query/export/pprof.h"

#include <xxhash.h>

#include "query/engine/instruction.h"
#include "query/engine/modules.h"
#include "query/engine/text.h"
#include "query/export/protobuf.h"
#include "query/export/traced_file.h"
#include "store/inlined/catalog.h"

/* Field numbers of pprof's profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DEFAULT_TYPE = 14,

    TYPE_NAME = 1,
    TYPE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUE = 2,

    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,

    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
};

/* Strings, functions and locations are written when they are first needed. */
struct pprof {
    const struct code_names *names;
    const struct line_stacks *stacks;
    struct sink *sink;
    struct error *error;
    struct count_table strings, functions, locations;
    struct count_table known_places; /* the ID of a location, by function and source_location */
    struct map files;                /* of functions, for their code that has no line */
    uint64_t *calls;                 /* by path: the location of its last call, or 0 */
    struct buffer text, message, lines, line;
};

/* The key's number, from 1. */
static uint64_t number_of(struct count_table *table, struct count_key key, bool *is_new)
{
    size_t known = table->items.count;
    uint32_t item = count_table_find(table, key);
    *is_new = item == known;
    return item + UINT64_C(1);
}

static uint64_t string_id(struct pprof *pprof, const char *text)
{
    bool is_new;
    uint64_t id =
        number_of(&pprof->strings, (struct count_key){.owner = text_key(text)}, &is_new) - 1;
    if (is_new) {
        append_exported_name(&pprof->text, text);
        put_message(&pprof->sink->text, PROFILE_STRING, &pprof->text);
    }
    return id;
}

static uint64_t function_id(struct pprof *pprof, const char *name, const char *file)
{
    bool is_new;
    struct count_key key = {string_id(pprof, name), string_id(pprof, file), 0};
    uint64_t id = number_of(&pprof->functions, key, &is_new);
    if (is_new) {
        put_number(&pprof->message, FUNCTION_ID, id);
        put_number(&pprof->message, FUNCTION_NAME, key.owner);
        put_number(&pprof->message, FUNCTION_SYSTEM_NAME, key.owner);
        put_number(&pprof->message, FUNCTION_FILE, key.place);
        put_message(&pprof->sink->text, PROFILE_FUNCTION, &pprof->message);
    }
    return id;
}

static void add_line(struct pprof *pprof, const char *name, const char *file, uint32_t line)
{
    put_number(&pprof->line, LINE_FUNCTION, function_id(pprof, name, file));
    put_number(&pprof->line, LINE_NUMBER, line);
    put_message(&pprof->lines, LOCATION_LINE, &pprof->line);
}

/* The location that has the lines added since the last one. */
static uint64_t finish_location(struct pprof *pprof, uint32_t module)
{
    bool is_new;
    struct count_key key = {module, XXH3_64bits(pprof->lines.data, pprof->lines.count), 0};
    uint64_t id = number_of(&pprof->locations, key, &is_new);
    if (is_new) {
        put_number(&pprof->lines, LOCATION_ID, id);
        put_number(&pprof->lines, LOCATION_MAPPING, module);
        put_message(&pprof->sink->text, PROFILE_LOCATION, &pprof->lines);
    }
    pprof->lines.count = 0;
    return id;
}

/* `location` may be NULL. */
static uint64_t location_id(struct pprof *pprof, uint32_t id,
                            const struct source_location *location)
{
    uint32_t item =
        count_table_find(&pprof->known_places, (struct count_key){id, (uintptr_t)location, 0});
    uint64_t *known = pprof->known_places.items.data[item].values;
    if (*known)
        return *known;
    const struct named_function *function = named_function(pprof->names, id);
    const char *file = map_get(&pprof->files, id);
    if (!location)
        add_line(pprof, function->name, file ? file : "", 0);
    for (; location; location = location->caller) {
        const struct source_location *line = location;
        while (location->caller && !location_is_in_call(location))
            location = location->caller;
        add_line(pprof, location->inlined ? location->inlined : function->name, line->file,
                 line->line);
    }
    return *known = finish_location(pprof, function->binary);
}

static void find_calls(struct pprof *pprof)
{
    for (size_t i = 0; i < pprof->stacks->samples.items.count; i++) {
        struct line_sample sample = line_stacks_sample(pprof->stacks, i);
        if (sample.location && !map_get(&pprof->files, sample.function))
            map_put(&pprof->files, sample.function,
                    (void *)location_outermost(sample.location)->file);
    }
    pprof->calls = alloc_zeroed(pprof->stacks->paths.items.count + 1, sizeof *pprof->calls);
    for (size_t i = 1; i < pprof->stacks->paths.items.count; i++) {
        struct call_path path = line_stacks_path(pprof->stacks, i);
        if (path.parent)
            pprof->calls[i] = location_id(
                pprof, line_stacks_path(pprof->stacks, path.parent).function, path.call);
    }
}

/* pprof takes the first for the program, and seeks no file for those that have their names. */
static void write_mappings(struct pprof *pprof)
{
    for (int programs = 1; programs >= 0; programs--) {
        vec_each (binary, &pprof->names->binaries.list) {
            const struct module_row *module = &binary->row;
            if (module_is_program(module->path) != programs)
                continue;
            put_number(&pprof->message, MAPPING_ID, module->id);
            put_number(&pprof->message, MAPPING_FILE, string_id(pprof, module->path));
            put_number(&pprof->message, MAPPING_BUILD_ID,
                       string_id(pprof, binary->has_other_builds ? "" : module->build_id));
            for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES;
                 field++)
                put_number(&pprof->message, field, true);
            put_message(&pprof->sink->text, PROFILE_MAPPING, &pprof->message);
        }
    }
}

static void write_sample_type(struct pprof *pprof, const char *name, const char *unit)
{
    put_number(&pprof->message, TYPE_NAME, string_id(pprof, name));
    put_number(&pprof->message, TYPE_UNIT, string_id(pprof, unit));
    put_message(&pprof->sink->text, PROFILE_SAMPLE_TYPE, &pprof->message);
}

/* A stack is innermost first. */
static bool write_sample(struct pprof *pprof, struct line_sample sample, bool with_time)
{
    uint64_t leaf = location_id(pprof, sample.function, sample.location), left_out = 0;
    if (!line_stacks_path(pprof->stacks, sample.path).function) {
        add_line(pprof, "[calls left out]", "", 0);
        left_out = finish_location(pprof, 0);
    }
    buffer_varint(&pprof->line, leaf);
    if (left_out)
        buffer_varint(&pprof->line, left_out);
    for (uint32_t path = sample.path; pprof->calls[path];
         path = line_stacks_path(pprof->stacks, path).parent)
        buffer_varint(&pprof->line, pprof->calls[path]);
    put_message(&pprof->message, SAMPLE_LOCATIONS, &pprof->line);
    put_number(&pprof->message, SAMPLE_VALUE, sample.instructions);
    if (with_time)
        put_number(&pprof->message, SAMPLE_VALUE, sample.ns);
    put_message(&pprof->sink->text, PROFILE_SAMPLE, &pprof->message);
    return sink_drain(pprof->sink, pprof->error);
}

bool export_pprof(const struct stack_profile *profile, struct sink *sink, struct error *error)
{
    const struct line_stacks *stacks = &profile->stacks;
    struct pprof pprof = {&profile->names, stacks, sink, .error = error};
    bool with_time = !profile->lacks_time, ok = true;
    string_id(&pprof, "");
    write_sample_type(&pprof, "instructions", "count");
    if (with_time)
        write_sample_type(&pprof, "time", "nanoseconds");
    put_number(&sink->text, PROFILE_DEFAULT_TYPE, string_id(&pprof, "instructions"));
    write_mappings(&pprof);
    find_calls(&pprof);
    for (size_t i = 0; ok && i < stacks->samples.items.count; i++)
        ok = write_sample(&pprof, line_stacks_sample(stacks, i), with_time);

    count_table_release(&pprof.strings);
    count_table_release(&pprof.functions);
    count_table_release(&pprof.locations);
    count_table_release(&pprof.known_places);
    map_free(&pprof.files);
    alloc_free(pprof.calls);
    vec_free(&pprof.text);
    vec_free(&pprof.message);
    vec_free(&pprof.lines);
    vec_free(&pprof.line);
    return ok;
}
