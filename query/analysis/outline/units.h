/* The units of an outline. A block is made of instructions and every other unit of smaller units;
 * equal content gives the same unit, so that comparing pointers compares whole paths. */
#ifndef QUERY_ANALYSIS_OUTLINE_UNITS_H
#define QUERY_ANALYSIS_OUTLINE_UNITS_H

#include "store/replay.h"

enum unit_kind {
    UNIT_BLOCK,
    UNIT_PATTERN, /* blocks that always follow each other */
    UNIT_LOOP,    /* one iteration */
    UNIT_CALL,
};

/* A unit that runs `repeat` times in a row. Times are UNKNOWN where the trace has none. */
struct part {
    struct unit *unit;
    uint64_t repeat, ns, end_ns;
};

struct position {
    const struct thread_row *thread;
    uint64_t index;
};

struct unit {
    enum unit_kind kind;
    uint32_t function;
    uint64_t instructions;
    const struct part *parts; /* with the times that they had at `first` */
    size_t part_count;
    struct position first;
    bool has_calls;

    /* Of a block, or of a pattern's first block. */
    uint64_t ip, offset;
    uint32_t module;
    const uint8_t *sizes;
    const struct source_location *location; /* may be NULL */

    struct unit *pattern; /* the last one that started with this block */

    /* For folding. */
    uint64_t rank;     /* the address, or UNKNOWN if a loop should not start here */
    bool turns_back;   /* a loop can end here */
    struct unit *leaf; /* the pattern or call that a loop ends with; otherwise the unit itself */
    uint64_t latest;   /* of a leaf: the last pending item that ends with it, or 0 */

    /* For ranking. */
    uint64_t executions, ns;

    /* For printing. */
    uint64_t id;           /* 0 until it is defined */
    struct position shown; /* where its parts were spelled out, if they were */
};

/* A zeroed table is empty. */
struct unit_table {
    struct map units;
    struct arena memory;
};

/* The unit of that kind and function with these parts, of which there is at least one. */
struct unit *unit_of(struct unit_table *table, enum unit_kind kind, uint32_t function,
                     const struct part *parts, size_t count, struct position place);

void unit_table_clear(struct unit_table *table);

/* Compares units and repeats, from the end. */
bool parts_equal(const struct part *a, const struct part *b, size_t count);

static inline uint64_t part_instructions(const struct part *part)
{
    return part->unit->instructions * part->repeat;
}

static inline uint64_t part_duration(const struct part *part)
{
    return part->ns == UNKNOWN || part->end_ns == UNKNOWN ? UNKNOWN : part->end_ns - part->ns;
}

const char *unit_kind_name(enum unit_kind kind);

#endif
