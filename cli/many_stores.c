#include "cli/many_stores.h"

#include "cli/terminal/query_progress.h"
#include "store/notes.h"
#include "store/workers.h"

enum { MOST_HELD_BYTES = 1 << 20 };

struct run {
    struct inquiry *inquiry;
    const struct many_stores *many;
    void *total;
    unsigned jobs_a_store;

    pthread_mutex_t lock;
    pthread_cond_t advanced;
    size_t started, turn;
    atomic_bool stopped;

    /* For the store whose turn it is. */
    size_t answered, failed, lacking;
    struct error first_absence, misuse;
};

/* A shape, a row or a notice. */
struct held {
    struct shape shape;
    const struct cell *cells;
    const char *notice;
};

struct task {
    struct run *run;
    size_t number;
    const char *path;
    struct inquiry inquiry;
    bool has_turn;
    vec(struct held) held;
    struct shape shape; /* the last one held */
    struct arena memory;
};

static void pass(struct task *task, struct held item)
{
    struct inquiry *outer = task->run->inquiry;
    if (item.notice)
        answer_notice(outer, "%s: %s", task->path, item.notice);
    else if (!item.cells)
        outer->reader.begin(outer->reader.context, &item.shape);
    else if (!task->run->stopped &&
             !outer->reader.row(outer->reader.context, (struct row){&item.shape, item.cells}))
        task->run->stopped = true;
}

static void take_turn(struct task *task)
{
    struct run *run = task->run;
    if (task->has_turn)
        return;
    pthread_mutex_lock(&run->lock);
    while (run->turn != task->number)
        pthread_cond_wait(&run->advanced, &run->lock);
    pthread_mutex_unlock(&run->lock);
    task->has_turn = true;
    if (!run->many->merges)
        run->many->turn(run->many->context, task->path, &task->inquiry);
    vec_each (item, &task->held)
        pass(task, *item);
    vec_free(&task->held);
}

static void hold(struct task *task, struct held item)
{
    if (task->has_turn) {
        pass(task, item);
        return;
    }
    if (item.notice) {
        item.notice = arena_text(&task->memory, item.notice);
    } else if (item.cells) {
        item = (struct held){
            task->shape,
            .cells = cell_copy(&task->memory, cell_list(item.cells, item.shape.count)).items};
    } else {
        struct column *columns =
            arena_copy(&task->memory, item.shape.columns, item.shape.count * sizeof *columns);
        for (size_t i = 0; i < item.shape.count; i++)
            columns[i].key = arena_text(&task->memory, columns[i].key);
        item.shape.columns = columns;
        task->shape = item.shape;
    }
    vec_push(&task->held, item);
    if (task->memory.total > MOST_HELD_BYTES)
        take_turn(task);
}

static void see_shape(void *context, const struct shape *shape)
{
    hold(context, (struct held){.shape = *shape});
}

static bool see_row(void *context, struct row row)
{
    struct task *task = context;
    hold(task, (struct held){*row.shape, .cells = row.cells});
    return !task->run->stopped;
}

static void see_notice(void *context, const char *text)
{
    hold(context, (struct held){.notice = text});
}

bool open_store_for(struct inquiry *inquiry, const char *path, struct error *error)
{
    struct store *store = inquiry->store = store_open(path, error);
    if (!store || (!inquiry_reads_whole_file(inquiry) && !store_allow_new_notes(store, error)))
        return false;
    store->jobs = (unsigned)option_number(inquiry, "jobs", 0);
    return true;
}

static void add_gaps(struct inquiry *sum, const struct inquiry *more)
{
    sum->counts_gaps |= more->counts_gaps;
    sum->gaps.count += more->gaps.count;
    for (size_t i = 0; i < COUNT_OF(sum->gaps.by_kind); i++)
        sum->gaps.by_kind[i] += more->gaps.by_kind[i];
}

static void count_failure(struct task *task, const struct error *error)
{
    struct run *run = task->run;
    if (error->code == ERROR_USAGE) {
        run->misuse = run->misuse.code ? run->misuse : *error;
        run->stopped = true;
    } else if (error->is_absence) {
        if (!run->lacking++)
            error_set(&run->first_absence, ERROR_FAILED, "%s: %s", task->path, error->message);
    } else {
        run->failed++;
        bool names_store = strstr(error->message, task->path);
        answer_notice(run->inquiry, "%s%s%s", names_store ? "" : task->path,
                      names_store ? "" : ": ", error->message);
    }
}

static void ask(struct task *task)
{
    struct run *run = task->run;
    struct inquiry *own = &task->inquiry;
    const struct merging *merging = run->many->merges ? own->question->merging : NULL;
    void *total = merging ? alloc_zeroed(1, merging->size) : NULL;
    struct error error;
    bool ok = open_store_for(own, task->path, &error);
    if (ok && !own->store->finished)
        answer_notice(own, "it is partial: answers cover only what is indexed so far");
    if (ok)
        own->store->jobs = run->jobs_a_store;
    ok = ok && (merging ? inquiry_gather(own, total, &error) : inquiry_run(own, &error));

    take_turn(task);
    if (merging && ok && (ok = merging->add(run->total, total, &error)))
        add_gaps(run->inquiry, own);
    run->answered += ok;
    if (!ok)
        count_failure(task, &error);
    if (merging)
        merging->release(total);
    else
        run->many->turn(run->many->context, NULL, ok ? own : NULL);
    free(total);
}

static void *work(void *context)
{
    struct run *run = context;
    const struct options *options = &run->inquiry->options;
    size_t count = run->many->list->paths.count;
    pthread_mutex_lock(&run->lock);
    while (run->started < count && !run->stopped) {
        struct task task = {run, run->started, .path = run->many->list->paths.data[run->started]};
        run->started++;
        pthread_mutex_unlock(&run->lock);
        /* The texts of the options stay the first inquiry's. */
        task.inquiry = (struct inquiry){
            run->inquiry->question, *options,
            .reader = {&task, run->inquiry->reader.is_person, see_shape, see_row, see_notice}};
        task.inquiry.options.values.data =
            arena_copy(&task.memory, options->values.data,
                       options->values.count * sizeof *options->values.data);
        ask(&task);
        show_share_done((double)(task.number + 1) / (double)count);
        pthread_mutex_lock(&run->lock);
        run->turn++;
        pthread_cond_broadcast(&run->advanced);
        pthread_mutex_unlock(&run->lock);
        task.inquiry.options = (struct options){0};
        inquiry_release(&task.inquiry);
        store_close(task.inquiry.store);
        arena_free(&task.memory);
        pthread_mutex_lock(&run->lock);
    }
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

static void run_threads(struct run *run)
{
    pthread_t threads[MAX_WORKERS];
    size_t jobs = workers_allowed((unsigned)option_number(run->inquiry, "jobs", 0));
    size_t wanted = MIN_OF(jobs, run->many->list->paths.count), count = 1;
    run->jobs_a_store = (unsigned)(jobs / wanted);
    show_query_progress(NULL);
    while (count < wanted && !pthread_create(&threads[count], NULL, work, run))
        count++;
    work(run);
    while (--count)
        pthread_join(threads[count], NULL);
}

static bool conclude(struct run *run, struct error *error)
{
    size_t all = run->many->list->paths.count;
    if (run->misuse.code || (!run->answered && !run->failed && run->lacking)) {
        *error = run->misuse.code ? run->misuse : run->first_absence;
        return false;
    }
    if (run->total && run->answered &&
        !run->inquiry->question->merging->give(run->inquiry, run->total, error))
        return false;
    if (run->lacking)
        answer_notice(run->inquiry, "%s of the %s stores %s nothing for this; the first is %.*s",
                      count_text(run->lacking).text, count_text(all).text,
                      run->lacking == 1 ? "has" : "have",
                      (int)strcspn(run->first_absence.message, ";\n"), run->first_absence.message);
    return !run->failed || fail(error, "%s of the %s stores failed, and the answer lacks %s",
                                count_text(run->failed).text, count_text(all).text,
                                run->failed == 1 ? "it" : "them");
}

bool ask_many_stores(struct inquiry *inquiry, const struct many_stores *many, struct error *error)
{
    const struct merging *merging = inquiry->question->merging;
    if (many->merges && merging->check && !merging->check(inquiry, error))
        return false;
    struct run run = {inquiry, many, many->merges ? alloc_zeroed(1, merging->size) : NULL,
                      .lock = PTHREAD_MUTEX_INITIALIZER, .advanced = PTHREAD_COND_INITIALIZER};
    run_threads(&run);
    bool ok = conclude(&run, error);
    if (run.total)
        merging->release(run.total);
    free(run.total);
    return ok;
}
