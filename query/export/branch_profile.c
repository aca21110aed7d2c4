#include "query/export/branch_profile.h"

#include <inttypes.h>
#include <xxhash.h>

#include "query/analysis/call_sites.h"
#include "query/analysis/counts.h"
#include "store/counts/table.h"

/* The values of a run, and of the address where a block starts. */
enum { RUN_COUNT, RUN_CONTINUED, RUN_MAY_CONTINUE };
enum { START_RUNS, START_EXPLAINED, START_IS_ENTRY };

struct builder {
    struct store *store;
    const struct traced_file *file;
    struct count_table runs, branches, starts;
    struct error *error;
};

/* UNKNOWN if the offset is not in the file's code. */
static uint64_t address_of(const struct builder *builder, uint64_t offset)
{
    vec_each (segment, &builder->file->segments)
        if (offset - segment->offset < segment->end - segment->start)
            return segment->start + offset - segment->offset;
    return UNKNOWN;
}

static uint64_t *start_at(struct builder *builder, uint64_t address)
{
    uint32_t item = count_table_find(&builder->starts, (struct count_key){.owner = address});
    return builder->starts.items.data[item].values;
}

static void add_branch(struct builder *builder, uint64_t from, uint64_t to, uint64_t count)
{
    count_table_add(&builder->branches, &(struct count){{from, to, 0}, {count}}, 1, 1);
}

/* The addresses of the instructions [first, end) of a block. */
static bool place_run(const struct builder *builder, uint32_t module, const struct block *block,
                      unsigned first, unsigned end, struct straight_run *run)
{
    const struct block_detail *detail =
        store_block_detail(builder->store, module, block, builder->error);
    if (!detail)
        return false;
    *run = (struct straight_run){.next = address_of(builder, block->offset)};
    if (run->next == UNKNOWN)
        return fail(builder->error, "%s has no code at offset 0x%" PRIx64 ", where some ran",
                    builder->file->path, block->offset);
    for (unsigned i = 0; i < end; run->next += detail->sizes[i++]) {
        run->first = i == first ? run->next : run->first;
        run->last = run->next;
    }
    return true;
}

static bool add_block(struct builder *builder, const struct block_count *count)
{
    const struct block *block = count->block;
    const struct function_row *function =
        store_function(builder->store, block->function, builder->error);
    struct straight_run run;
    if (!function || !place_run(builder, count->module, block, count->first, count->end, &run))
        return false;
    if (!count->first) {
        uint64_t *start = start_at(builder, run.first);
        start[START_RUNS] += count->runs;
        start[START_IS_ENTRY] |= block->offset == function->offset;
    }
    struct count item = {{run.first, run.last, run.next}, {count->runs}};
    if (count->end == block->count) {
        if (block->conditional) {
            item.values[RUN_CONTINUED] = count->outcomes[0];
            start_at(builder, run.next)[START_EXPLAINED] += count->outcomes[0];
        } else if (block->flow == FLOW_NEXT || block->effect == EFFECT_CALL ||
                   block->effect == EFFECT_TRAP) {
            item.values[RUN_MAY_CONTINUE] = count->runs;
        }
        if (block->flow == FLOW_DIRECT) {
            uint64_t target = run.next + (uint64_t)block->displacement;
            uint64_t taken = block->conditional ? count->outcomes[1] : count->runs;
            add_branch(builder, run.last, target, taken);
            start_at(builder, target)[START_EXPLAINED] += taken;
        }
    }
    count_table_add(&builder->runs, &item, 1, 1);
    return true;
}

static bool add_jump(struct builder *builder, const struct jump_count *jump)
{
    uint64_t target = traced_file_is(builder->file, jump->target_module)
                          ? address_of(builder, jump->target_offset)
                          : OTHER_BINARY;
    start_at(builder, target)[START_EXPLAINED] += jump->jumps;
    if (!traced_file_is(builder->file, jump->module))
        return true; /* if it enters a function, it is among the call sites */
    struct straight_run run;
    if (!place_run(builder, jump->module, jump->block, 0, jump->block->count, &run))
        return false;
    add_branch(builder, run.last, target, jump->jumps);
    return true;
}

/* Sets *calls_stub if one of the sites at the place of `first` does, and returns the next place. */
static size_t scan_place(const struct builder *builder, const struct call_site_counts *sites,
                         size_t first, bool *calls_stub, bool *ok)
{
    const struct call_site_count *place = &sites->data[first];
    size_t end = first;
    for (*calls_stub = false;
         *ok && end < sites->count && sites->data[end].caller == place->caller &&
         sites->data[end].return_offset == place->return_offset;
         end++) {
        const struct function_row *callee =
            store_function(builder->store, sites->data[end].callee, builder->error);
        *ok = callee;
        *calls_stub |= callee && role_forwards(callee->role);
    }
    return end;
}

/* Indirect calls, and whatever enters the binary from another. A stub's target has the stub's
 * site too, though no branch leads there from it. */
static bool add_call(struct builder *builder, const struct call_site_count *site,
                     bool place_calls_stub)
{
    const struct function_row *callee =
        store_function(builder->store, site->callee, builder->error);
    if (!callee)
        return false;
    bool enters = traced_file_is(builder->file, callee->module);
    uint64_t target = enters ? address_of(builder, callee->offset) : OTHER_BINARY;
    /* A call can lead into the middle of a function, and the site does not say so. */
    uint64_t calls =
        enters ? MIN_OF(site->calls, start_at(builder, target)[START_RUNS]) : site->calls;
    if (!traced_file_is(builder->file, site->module)) {
        if (enters && site->caller && site->kind != FRAME_INTERRUPT)
            add_branch(builder, OTHER_BINARY, target, calls);
        return true;
    }
    if (!site->block || site->block->flow != FLOW_INDIRECT || site->block->effect != EFFECT_CALL ||
        (place_calls_stub && !role_forwards(callee->role)))
        return true;
    struct straight_run run;
    if (!place_run(builder, site->module, site->block, 0, site->block->count, &run))
        return false;
    add_branch(builder, run.last, target, calls);
    return true;
}

static bool add_counts(struct builder *builder, const struct range *range)
{
    struct block_counts blocks = {0};
    struct jump_counts jumps = {0};
    struct call_site_counts sites = {0};
    bool ok = range_block_counts(builder->store, range, &blocks, builder->error) &&
              range_jump_counts(builder->store, range, &jumps, builder->error) &&
              range_call_sites(builder->store, range, &sites, builder->error);
    vec_each (count, &blocks)
        ok = ok && (!traced_file_is(builder->file, count->module) || add_block(builder, count));
    vec_each (jump, &jumps)
        ok = ok && add_jump(builder, jump);
    for (size_t i = 0; ok && i < sites.count;) {
        bool calls_stub;
        for (size_t end = scan_place(builder, &sites, i, &calls_stub, &ok); ok && i < end; i++)
            ok = add_call(builder, &sites.data[i], calls_stub);
    }
    vec_free(&blocks);
    vec_free(&jumps);
    vec_free(&sites);
    return ok;
}

/* A call need not return. It did as often as the next instruction ran without a branch to it. */
static uint64_t claim_arrivals(struct builder *builder, uint64_t address, uint64_t most)
{
    uint64_t *start = start_at(builder, address);
    if (start[START_IS_ENTRY] || start[START_RUNS] <= start[START_EXPLAINED])
        return 0;
    uint64_t claimed = MIN_OF(most, start[START_RUNS] - start[START_EXPLAINED]);
    start[START_EXPLAINED] += claimed;
    return claimed;
}

static void list_branches(const struct count_table *table, struct branch_profile *profile)
{
    struct count_list branches = count_table_sorted(table);
    vec_each (branch, &branches)
        vec_push(&profile->branches,
                 (struct taken_branch){branch->key.owner, branch->key.place, branch->values[0]});
    vec_free(&branches);
}

bool range_branch_profile(struct store *store, const struct range *range,
                          const struct traced_file *file, struct branch_profile *profile,
                          struct error *error)
{
    struct builder builder = {store, file, .error = error};
    bool ok = add_counts(&builder, range);
    struct count_list runs = count_table_sorted(&builder.runs);
    vec_each (run, &runs) {
        uint64_t continued =
            run->values[RUN_CONTINUED] +
            claim_arrivals(&builder, run->key.detail, run->values[RUN_MAY_CONTINUE]);
        vec_push(&profile->runs, (struct straight_run){run->key.owner, run->key.place,
                                                       run->key.detail, run->values[RUN_COUNT],
                                                       MIN_OF(continued, run->values[RUN_COUNT])});
    }
    list_branches(&builder.branches, profile);
    vec_free(&runs);
    count_table_release(&builder.runs);
    count_table_release(&builder.branches);
    count_table_release(&builder.starts);
    if (!ok)
        return false;
    if (!profile->runs.count) {
        error_set(error, ERROR_FAILED, "no code of %s ran in the range", file->path);
        error->is_absence = true;
        return false;
    }
    profile->path = text_copy(file->path);
    profile->build = *file->build_id ? text_key(file->build_id)
                                     : XXH3_64bits(file->contents.at, bytes_left(&file->contents));
    profile->first_address = file->first_address;
    profile->code_address = file->segments.data->start;
    return true;
}

/* Replaces the profile's lists with the sums of both. */
static void add_lists(struct branch_profile *total, const struct branch_profile *part)
{
    struct count_table runs = {0}, branches = {0};
    const struct branch_profile *both[] = {total, part};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        vec_each (run, &both[i]->runs)
            count_table_add(
                &runs,
                &(struct count){{run->first, run->last, run->next}, {run->count, run->continued}},
                1, 1);
        vec_each (branch, &both[i]->branches)
            count_table_add(&branches,
                            &(struct count){{branch->from, branch->to, 0}, {branch->count}}, 1, 1);
    }
    total->runs.count = total->branches.count = 0;
    struct count_list sorted = count_table_sorted(&runs);
    vec_each (run, &sorted)
        vec_push(&total->runs,
                 (struct straight_run){run->key.owner, run->key.place, run->key.detail,
                                       run->values[RUN_COUNT], run->values[RUN_CONTINUED]});
    list_branches(&branches, total);
    vec_free(&sorted);
    count_table_release(&runs);
    count_table_release(&branches);
}

bool branch_profile_add(struct branch_profile *total, const struct branch_profile *part,
                        struct error *error)
{
    if (!total->path)
        *total = (struct branch_profile){text_copy(part->path), part->build, part->first_address,
                                         .code_address = part->code_address};
    if (total->build != part->build) {
        error_set(error, ERROR_FAILED,
                  "its program, %s, is not the build of %s that the profile is of", part->path,
                  total->path);
        error->is_absence = true;
        return false;
    }
    add_lists(total, part);
    return true;
}

void branch_profile_release(struct branch_profile *profile)
{
    alloc_free(profile->path);
    vec_free(&profile->runs);
    vec_free(&profile->branches);
}
