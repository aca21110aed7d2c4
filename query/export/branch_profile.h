/* The straight runs and the taken branches of one binary, at its link-time addresses, from the
 * counts. Returns are not among the branches: no optimiser reads them. */
#ifndef QUERY_EXPORT_BRANCH_PROFILE_H
#define QUERY_EXPORT_BRANCH_PROFILE_H

#include "query/export/sink.h"
#include "query/export/traced_file.h"

/* Stands for every address in another binary. */
#define OTHER_BINARY UNKNOWN

struct straight_run {
    uint64_t first, last, next; /* the addresses of instructions; `next` follows `last` */
    uint64_t count;
    uint64_t continued; /* how many of those went on at `next`, perhaps after a call */
};

struct taken_branch {
    uint64_t from, to, count;
};

/* Start with it zeroed. It refers to no store and no file. Both lists are ordered by address. */
struct branch_profile {
    char *path;
    uint64_t build;                       /* a digest of the build ID, or without one of the file */
    uint64_t first_address, code_address; /* of anything that is loaded, and of code */
    vec(struct straight_run) runs;
    vec(struct taken_branch) branches;
};

/* Release the profile also after a failure. */
bool range_branch_profile(struct store *store, const struct range *range,
                          const struct traced_file *file, struct branch_profile *profile,
                          struct error *error);
/* Fails, with an absence, if the two are of different builds. */
bool branch_profile_add(struct branch_profile *total, const struct branch_profile *part,
                        struct error *error);
void branch_profile_release(struct branch_profile *profile);

/* The text that create_llvm_prof and create_gcov read. */
bool export_autofdo(const struct branch_profile *profile, struct sink *sink, struct error *error);
/* The unsymbolized profile that llvm-profgen reads. */
bool export_profgen(const struct branch_profile *profile, struct sink *sink, struct error *error);
/* BOLT's pre-aggregated profile. */
bool export_bolt(const struct branch_profile *profile, struct sink *sink, struct error *error);

#endif
