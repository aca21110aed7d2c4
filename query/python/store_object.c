/* Stores and their answers. The engine works without the interpreter's lock. */
#include "query/python/module.h"

#include <time.h>

/* Taking the lock for each report of progress would wait for the other threads each time. */
enum { NS_BETWEEN_CHECKS = 50000000 };

/* It outlives its Python object if that is collected while the store is busy. */
struct reading {
    struct reading *next;
    struct batch_reader reader; /* its answer is NULL once it is closed */
    bool is_dropped;
};

struct store_object {
    PyObject base;
    tracedb_store *store; /* NULL once it is closed */
    struct reading *readings;
    bool is_busy;

    /* Only for the thread that made it busy. */
    PyThreadState *thread;
    struct batch_reader *reader;
    PyObject *progress;
    uint64_t next_check_ns;
    bool interrupted;
};

struct answer_object {
    PyObject base;
    struct store_object *store;
    struct reading *reading;
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* An exception from a signal's handler or from the user's function cancels the question. */
static bool see_progress(void *context, double share)
{
    struct store_object *self = context;
    if (!self->reader || self->interrupted || now_ns() < self->next_check_ns)
        return !self->interrupted;
    PyEval_RestoreThread(self->thread);
    if (!PyErr_CheckSignals() && self->progress != Py_None)
        Py_XDECREF(PyObject_CallFunction(self->progress, "d", share));
    self->interrupted = PyErr_Occurred();
    self->thread = PyEval_SaveThread();
    self->reader->is_due = true;
    self->next_check_ns = now_ns() + NS_BETWEEN_CHECKS;
    return !self->interrupted;
}

static void close_reading(struct reading *reading)
{
    tracedb_answer_close(reading->reader.answer);
    reading->reader.answer = NULL;
}

static void remove_dropped(struct store_object *self)
{
    for (struct reading **link = &self->readings, *reading; !self->is_busy && (reading = *link);) {
        if (reading->is_dropped) {
            *link = reading->next;
            close_reading(reading);
            free(reading);
        } else {
            link = &reading->next;
        }
    }
}

/* The package makes threads take turns, so this stops only what see_progress() calls. */
static bool check_idle(const struct store_object *self)
{
    return !self->is_busy || raise_misuse("the store is in the middle of another question");
}

static bool check_open(const struct store_object *self)
{
    return (self->store || raise_misuse("the store is closed")) && check_idle(self);
}

static void enter_engine(struct store_object *self)
{
    self->is_busy = true;
    self->thread = PyEval_SaveThread();
}

static void leave_engine(struct store_object *self)
{
    PyEval_RestoreThread(self->thread);
    self->is_busy = false;
}

PyObject *open_store(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    unsigned jobs;
    if (!PyArg_ParseTuple(arguments, "yI", &path, &jobs))
        return NULL;
    struct store_object *self = (struct store_object *)PyType_GenericAlloc(store_type, 0);
    if (!self)
        return NULL;
    enter_engine(self);
    self->store = tracedb_open(path);
    leave_engine(self);
    if (!self->store) {
        Py_DECREF(self);
        return raise_error(&last_error);
    }
    tracedb_set_jobs(self->store, jobs);
    tracedb_set_progress(self->store, see_progress, self);
    return (PyObject *)self;
}

static PyObject *close_store(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct store_object *self = (struct store_object *)object;
    if (!check_idle(self))
        return NULL;
    for (struct reading *reading = self->readings; reading; reading = reading->next)
        close_reading(reading);
    tracedb_close(self->store);
    self->store = NULL;
    Py_RETURN_NONE;
}

static PyObject *is_finished(PyObject *object, PyObject *Py_UNUSED(nothing))
{
    struct store_object *self = (struct store_object *)object;
    return check_open(self) ? PyBool_FromLong(tracedb_finished(self->store)) : NULL;
}

static void release_store(PyObject *object)
{
    tracedb_close(((struct store_object *)object)->store);
    free_object(object);
}

static PyObject *answer_object(struct store_object *store, tracedb_answer *answer)
{
    struct reading *reading = calloc(1, sizeof *reading);
    if (!reading) {
        tracedb_answer_close(answer);
        return PyErr_NoMemory();
    }
    *reading = (struct reading){store->readings, .reader.answer = answer};
    store->readings = reading;
    struct answer_object *self = (struct answer_object *)PyType_GenericAlloc(answer_type, 0);
    reading->is_dropped = !self;
    if (self) {
        self->store = (struct store_object *)Py_NewRef((PyObject *)store);
        self->reading = reading;
    }
    remove_dropped(store);
    return (PyObject *)self;
}

static PyObject *ask(PyObject *object, PyObject *arguments)
{
    struct store_object *self = (struct store_object *)object;
    const char *question;
    PyObject *tuple;
    if (!PyArg_ParseTuple(arguments, "sO!", &question, &PyTuple_Type, &tuple) || !check_open(self))
        return NULL;
    Py_ssize_t count = PyTuple_Size(tuple), i = 0;
    char **texts = calloc((size_t)count + 1, sizeof *texts);
    if (!texts)
        return PyErr_NoMemory();
    while (i < count && !PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &texts[i], NULL))
        i++;
    PyObject *result = NULL;
    if (i == count) {
        enter_engine(self);
        tracedb_answer *answer = tracedb_ask(self->store, question, (const char *const *)texts);
        leave_engine(self);
        result = answer ? answer_object(self, answer) : raise_error(&last_error);
    }
    free(texts);
    remove_dropped(self);
    return result;
}

/* True if more may follow, False at the end, or the exception to raise after the batch's rows. */
static PyObject *outcome_of(tracedb_status status, const struct rows *rows)
{
    if (status == TRACEDB_END && rows->inquiry.is_over_limit)
        return make_limit_error();
    return status == TRACEDB_ERROR ? make_error(&last_error)
                                   : PyBool_FromLong(status == TRACEDB_OK);
}

static PyObject *notices_from(const tracedb_answer *answer, size_t first)
{
    PyObject *list = PyList_New(0);
    for (const char *text; list && (text = tracedb_get_notice(answer, first)); first++)
        list_take(&list, message_text(text));
    return list;
}

static PyObject *read_batch(PyObject *object, PyObject *progress)
{
    struct store_object *store = ((struct answer_object *)object)->store;
    struct reading *reading = ((struct answer_object *)object)->reading;
    if (!check_open(store))
        return NULL;
    if (!reading->reader.answer)
        return raise_misuse("the answer is closed");
    size_t notices_read = answer_rows(reading->reader.answer)->notices.count;
    struct batch batch = {0};
    store->reader = &reading->reader;
    store->progress = progress;
    store->interrupted = false;
    enter_engine(store);
    tracedb_status status = batch_read(&reading->reader, &batch);
    store->reader = NULL;
    PyEval_RestoreThread(store->thread);

    /* Making objects can run Python, so the store stays busy. */
    PyObject *outcome =
        store->interrupted ? NULL : outcome_of(status, answer_rows(reading->reader.answer));
    PyObject *notices = outcome ? notices_from(reading->reader.answer, notices_read) : NULL;
    PyObject *rows = notices ? batch_object(&batch) : (batch_release(&batch), NULL);
    PyObject *result = rows ? PyTuple_Pack(3, rows, notices, outcome) : NULL;
    Py_XDECREF(rows);
    Py_XDECREF(notices);
    Py_XDECREF(outcome);
    if (status != TRACEDB_OK || !result)
        close_reading(reading);
    store->is_busy = false;
    remove_dropped(store);
    return result;
}

static void release_answer(PyObject *object)
{
    struct answer_object *self = (struct answer_object *)object;
    self->reading->is_dropped = true;
    remove_dropped(self->store);
    Py_DECREF(self->store);
    free_object(object);
}

static PyMethodDef store_methods[] = {{"ask", ask, METH_VARARGS, NULL},
                                      {"finished", is_finished, METH_NOARGS, NULL},
                                      {"close", close_store, METH_NOARGS, NULL},
                                      {0}};
static PyMethodDef answer_methods[] = {{"read", read_batch, METH_O, NULL}, {0}};

static PyType_Slot store_slots[] = {
    {Py_tp_dealloc, release_store}, {Py_tp_methods, store_methods}, {0}};
static PyType_Slot answer_slots[] = {
    {Py_tp_dealloc, release_answer}, {Py_tp_methods, answer_methods}, {0}};

PyType_Spec store_spec = {"tracedb._engine.Store", sizeof(struct store_object), 0, TYPE_FLAGS,
                          store_slots};
PyType_Spec answer_spec = {"tracedb._engine.Answer", sizeof(struct answer_object), 0, TYPE_FLAGS,
                           answer_slots};
