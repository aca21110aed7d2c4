/* Writes ETMv4 and ETE packets, in whichever of their forms the choices say. */
#ifndef TESTS_UNIT_ETM_WRITER_H
#define TESTS_UNIT_ETM_WRITER_H

#include "store/base/bytes.h"

struct etm_writer {
    struct bytes choices;
    struct buffer trace;
    bool thumb, counts_cycles, cycles_commit;
    unsigned speculation_depth, uncommitted;
    uint32_t atoms; /* not written yet, the oldest in bit 0 */
    unsigned atom_count;
    uint64_t addresses[3], timestamp;
};

/* A number below `count`. */
static inline unsigned etm_choose(struct etm_writer *writer, unsigned count)
{
    return bytes_u8(&writer->choices) % count;
}

/* All but the first of these write the waiting atoms first. */
void etm_write_atom(struct etm_writer *writer, bool taken);
void etm_write_byte(struct etm_writer *writer, uint8_t byte);
void etm_write_sync(struct etm_writer *writer);
void etm_write_address(struct etm_writer *writer, uint64_t ip);
void etm_write_address_and_context(struct etm_writer *writer, uint64_t ip, uint32_t context_id);
void etm_write_exception(struct etm_writer *writer, unsigned number, uint64_t ip, bool is_target);
void etm_write_timestamp(struct etm_writer *writer, uint64_t timestamp);
void etm_write_cycles(struct etm_writer *writer);

/* Instead of the waiting atoms, none of which is taken, and the atom of a taken branch. */
void etm_write_source_address(struct etm_writer *writer, uint64_t ip);

/* Notes that the last packet was an element that needs a commit. */
void etm_count_element(struct etm_writer *writer);

/* For a unit that speculates. */
void etm_write_commit(struct etm_writer *writer, unsigned elements);
void etm_write_cancelled_path(struct etm_writer *writer, uint64_t ip);
void etm_write_mispredicted_atom(struct etm_writer *writer, bool taken);

#endif
