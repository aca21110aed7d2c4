#include "indexer/pipeline/workers.h"

#include <pthread.h>
#include <signal.h>

#include "indexer/decode/walker_state.h"
#include "indexer/pipeline/watchdog.h"

enum { PIECES_AHEAD_PER_JOB = 4, SIGNAL_STACK_BYTES = 1 << 16 };

struct result {
    bool ready, ok;
    struct decoded_piece decoded;
    struct error error;
};

struct workers {
    const struct recording *recording;
    struct blocks *blocks;
    const struct plan *plan;
    struct walker *own_walker; /* the collecting thread's */

    pthread_mutex_t lock;
    pthread_cond_t room, ready;
    vec(pthread_t) threads;
    size_t issued, collected;
    bool stopping;
    size_t window;
    struct result *results; /* piece n has item n % window */
};

static _Thread_local volatile size_t in_progress = SIZE_MAX;

size_t piece_in_progress(void)
{
    return in_progress;
}

static void record_crash(struct walker *walker)
{
    walker_gap(walker, EVENT_DECODER_CRASH, UNKNOWN, UNKNOWN,
               "the decoder crashed or hung on a piece of %s, which is left out",
               walker->buffer->name);
}

/* Gives the gap to each thread that ran during the piece. */
static void give_up(const struct planned_piece *planned, struct walker *walker)
{
    const struct piece *piece = &planned->piece;
    walker->held_times = (struct held_times){0};
    walker->decoded->given_up = true;
    walker->decoded->skipped_bytes = piece->end - piece->start;
    walker_set_time(walker, piece->tsc ? piece->tsc : UNKNOWN);
    vec_each (record, &piece->buffer->switches) {
        if (record->tsc >= planned->next_tsc)
            break;
        if (record->tsc > piece->tsc) {
            if (walker->thread.tid >= 0)
                record_crash(walker);
            walker_set_time(walker, record->tsc);
        }
        if (!record->records_lost)
            walker_set_thread(walker, record->next);
    }
    if (walker->thread.tid >= 0 || !walker->decoded->sections.count)
        record_crash(walker);
}

static bool decode(const struct workers *workers, struct walker *walker, size_t number, bool as_gap,
                   struct decoded_piece *decoded, struct error *error)
{
    const struct planned_piece *planned = &workers->plan->pieces.data[number];
    bool ok = true;
    walker_begin(walker, planned->piece.buffer, decoded);
    if (as_gap || planned->crashes >= CRASHES_BEFORE_GIVING_UP) {
        give_up(planned, walker);
    } else {
        char room[SIGNAL_STACK_BYTES]; /* for reporting a crash that is a stack overflow */
        stack_t before;
        sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, &before);
        in_progress = number;
        struct watchdog watchdog = watchdog_start(planned->piece.end - planned->piece.start);
        ok = planned->decoder->decode(workers->recording, &planned->piece, walker, error);
        watchdog_stop(&watchdog);
        in_progress = SIZE_MAX;
        sigaltstack(&before, NULL);
    }
    walker_end(walker);
    return ok;
}

static void *work(void *argument)
{
    struct workers *workers = argument;
    struct walker *walker = walker_create(workers->recording, workers->blocks);
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping && workers->issued < workers->plan->pieces.count) {
        if (workers->issued == workers->collected + workers->window) {
            pthread_cond_wait(&workers->room, &workers->lock);
            continue;
        }
        size_t number = workers->issued++;
        struct result *result = &workers->results[number % workers->window];
        pthread_mutex_unlock(&workers->lock);
        result->ok = decode(workers, walker, number, false, &result->decoded, &result->error);
        pthread_mutex_lock(&workers->lock);
        result->ready = true;
        if (number == workers->collected)
            pthread_cond_signal(&workers->ready);
        pthread_mutex_unlock(&workers->lock);
        blocks_prepare_lines(workers->blocks);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    walker_destroy(walker);
    return NULL;
}

struct workers *workers_start(const struct recording *recording, struct blocks *blocks,
                              const struct plan *plan, size_t first, unsigned jobs)
{
    struct workers *workers = alloc_zeroed(1, sizeof *workers);
    *workers = (struct workers){.recording = recording,
                                .blocks = blocks,
                                .plan = plan,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .room = PTHREAD_COND_INITIALIZER,
                                .ready = PTHREAD_COND_INITIALIZER,
                                .issued = first,
                                .collected = first,
                                .window = (size_t)jobs * PIECES_AHEAD_PER_JOB};
    workers->results = alloc_zeroed(workers->window, sizeof *workers->results);
    size_t wanted = MIN_OF(jobs, plan->pieces.count - first);
    pthread_t thread;
    while (wanted > 1 && workers->threads.count < wanted &&
           !pthread_create(&thread, NULL, work, workers))
        vec_push(&workers->threads, thread);
    return workers;
}

void workers_stop(struct workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->room);
    pthread_mutex_unlock(&workers->lock);
    vec_each (thread, &workers->threads)
        pthread_join(*thread, NULL);
    for (size_t i = 0; i < workers->window; i++)
        if (workers->results[i].ready)
            decoded_piece_release(&workers->results[i].decoded);
    if (workers->own_walker)
        walker_destroy(workers->own_walker);
    vec_free(&workers->threads);
    free(workers->results);
    free(workers);
}

bool workers_decode(struct workers *workers, size_t piece, bool as_gap, struct held_times held,
                    struct decoded_piece *decoded, struct error *error)
{
    if (!workers->own_walker)
        workers->own_walker = walker_create(workers->recording, workers->blocks);
    workers->own_walker->held_times = held;
    return decode(workers, workers->own_walker, piece, as_gap, decoded, error);
}

bool workers_collect(struct workers *workers, struct decoded_piece *decoded, struct error *error)
{
    if (!workers->threads.count)
        return workers_decode(workers, workers->collected++, false, (struct held_times){0}, decoded,
                              error);
    pthread_mutex_lock(&workers->lock);
    struct result *result = &workers->results[workers->collected % workers->window];
    while (!result->ready)
        pthread_cond_wait(&workers->ready, &workers->lock);
    bool ok = result->ok;
    if (!ok)
        *error = result->error;
    *decoded = result->decoded;
    result->ready = false;
    workers->collected++;
    pthread_cond_signal(&workers->room);
    pthread_mutex_unlock(&workers->lock);
    return ok;
}
