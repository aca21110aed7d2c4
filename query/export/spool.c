#include "query/export/spool.h"

#include <errno.h>

enum { MAX_RECENT_MARKS = 1 << 16 };

static bool fail_spooling(struct error *error)
{
    return fail(error, "cannot use a temporary file in %s: %s", P_tmpdir, strerror(errno));
}

static bool write_marks(struct spool *spool, uint64_t place, const struct timeline_mark *marks,
                        size_t count, struct error *error)
{
    return ((spool->file || (spool->file = tmpfile())) &&
            fseeko(spool->file, (off_t)(place * sizeof *marks), SEEK_SET) == 0 &&
            fwrite(marks, sizeof *marks, count, spool->file) == count) ||
           fail_spooling(error);
}

bool spool_replace(struct spool *spool, uint64_t place, const struct timeline_mark *mark,
                   struct error *error)
{
    if (place < spool->stored)
        return write_marks(spool, place, mark, 1, error);
    spool->recent.data[place - spool->stored] = *mark;
    return true;
}

bool spool_add(struct spool *spool, const struct timeline_mark *mark, uint64_t *place,
               struct error *error)
{
    if (spool->recent.count >= MAX_RECENT_MARKS) {
        if (!write_marks(spool, spool->stored, spool->recent.data, spool->recent.count, error))
            return false;
        spool->stored += spool->recent.count;
        spool->recent.count = 0;
    }
    while (spool->reserved.count <= mark->depth) {
        vec_push(&spool->reserved, spool->stored + spool->recent.count);
        vec_push(&spool->recent, *mark);
    }
    *place = spool->reserved.data[mark->depth];
    spool->reserved.count = mark->depth;
    return spool_replace(spool, *place, mark, error);
}

bool spool_read(struct spool *spool, struct mark_visitor visitor, struct error *error)
{
    if (spool->file && fseeko(spool->file, 0, SEEK_SET) != 0)
        return fail_spooling(error);
    for (uint64_t place = 0; place < spool->stored; place++) {
        struct timeline_mark mark;
        if (fread(&mark, sizeof mark, 1, spool->file) != 1)
            return fail_spooling(error);
        if (!visitor.visit(visitor.context, &mark, error))
            return false;
    }
    vec_each (mark, &spool->recent)
        if (!visitor.visit(visitor.context, mark, error))
            return false;
    return true;
}

void spool_release(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
    vec_free(&spool->recent);
    vec_free(&spool->reserved);
}
