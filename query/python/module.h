/* The module tracedb._engine, whose interface is in tracedb/_engine.pyi. Fields of its objects are
 * guarded by the interpreter's lock. */
#ifndef QUERY_PYTHON_MODULE_H
#define QUERY_PYTHON_MODULE_H

#include <Python.h>

#include "query/adapters/library/store.h"
#include "query/python/batch.h"

extern PyType_Spec store_spec, answer_spec, batch_spec;
extern PyTypeObject *store_type, *answer_type, *batch_type;

PyObject *open_store(PyObject *module, PyObject *arguments);

/* Takes over the batch, also if it fails. */
PyObject *batch_object(struct batch *batch);

/* Exceptions, not yet raised. */
PyObject *make_error(const struct error *error);
PyObject *make_limit_error(void);
/* These return NULL. */
PyObject *raise_error(const struct error *error);
PyObject *raise_misuse(const char *message);

/* For messages, in which a byte that is not UTF-8 appears as \xNN. */
PyObject *message_text(const char *text);

/* Appends and releases the item. If either is NULL or that fails, *list becomes NULL. */
void list_take(PyObject **list, PyObject *item);

/* The last step of a type's tp_dealloc. */
void free_object(PyObject *object);

#define TYPE_FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)

#endif
