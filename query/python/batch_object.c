/* A batch as Python sees it: an iterator of dictionaries, or arrays for each column. */
#include "query/python/module.h"

struct batch_object {
    PyObject base;
    struct batch batch;
    size_t changes_read;
    PyObject *keys, *values; /* lists, of the columns and of the last row's values */
    PyObject *row;           /* the last row, to be copied; NULL if it needs other keys */
    PyObject *texts;         /* each distinct one, so that equal names are one object */
    PyObject *read_json;
};

/* Marks a key that the row does not have. */
#define ABSENT Py_Ellipsis

static PyObject *shared_text(struct batch_object *self, const char *characters)
{
    PyObject *text = PyUnicode_FromString(characters);
    PyObject *known = text ? PyDict_GetItemWithError(self->texts, text) : NULL;
    if (text && !known && !PyDict_SetItem(self->texts, text, text))
        return text;
    Py_XDECREF(text);
    return Py_XNewRef(known);
}

static PyObject *json_value(struct batch_object *self, const char *text)
{
    if (!self->read_json) {
        PyObject *json = PyImport_ImportModule("json");
        self->read_json = json ? PyObject_GetAttrString(json, "loads") : NULL;
        Py_XDECREF(json);
    }
    return self->read_json ? PyObject_CallFunction(self->read_json, "s", text) : NULL;
}

static PyObject *value_of(struct batch_object *self, const struct change *change)
{
    switch (change->kind) {
    case CHANGE_UNSIGNED:
        return PyLong_FromUnsignedLongLong(change->number);
    case CHANGE_SIGNED:
        return PyLong_FromLongLong((int64_t)change->number);
    case CHANGE_REAL:
        return PyFloat_FromDouble(change->real);
    case CHANGE_BOOL:
        return PyBool_FromLong(change->number != 0);
    case CHANGE_ASCII:
        return shared_text(self, batch_text(&self->batch, change));
    case CHANGE_JSON:
        return json_value(self, batch_text(&self->batch, change));
    case CHANGE_EMPTY_LIST:
        return PyList_New(0);
    case CHANGE_ABSENT:
        return Py_NewRef(ABSENT);
    default:
        Py_RETURN_NONE;
    }
}

/* Brings `values` and `row` to the next row. False after the last, or with an exception. */
static bool step(struct batch_object *self)
{
    while (self->changes_read < self->batch.changes.count) {
        const struct change *change = &self->batch.changes.data[self->changes_read++];
        if (change->kind == CHANGE_END_OF_ROW)
            return true;
        PyObject *value = value_of(self, change);
        if (!value)
            break;
        if (value == ABSENT || PyList_GetItem(self->values, change->column) == ABSENT)
            Py_CLEAR(self->row);
        if (PyList_SetItem(self->values, change->column, value) ||
            (self->row &&
             PyDict_SetItem(self->row, PyList_GetItem(self->keys, change->column), value)))
            break;
    }
    self->changes_read = self->batch.changes.count;
    return false;
}

static PyObject *make_row(const struct batch_object *self)
{
    PyObject *row = PyDict_New();
    for (Py_ssize_t i = 0; row && i < PyList_Size(self->keys); i++) {
        PyObject *value = PyList_GetItem(self->values, i);
        if (value != ABSENT && PyDict_SetItem(row, PyList_GetItem(self->keys, i), value))
            Py_CLEAR(row);
    }
    return row;
}

static PyObject *next_row(PyObject *object)
{
    struct batch_object *self = (struct batch_object *)object;
    if (!step(self) || (!self->row && !(self->row = make_row(self))))
        return NULL;
    return PyDict_Copy(self->row);
}

/* Where a column's arrays are, and what goes into them until the next change. */
struct array_writer {
    char *kinds, *numbers;
    char kind;
    uint64_t number;
};

static bool apply_change(struct batch_object *self, const struct change *change, PyObject *objects,
                         struct array_writer *writer)
{
    static const char kinds[] = {
        [CHANGE_ABSENT] = '-',     [CHANGE_NULL] = '-',   [CHANGE_BOOL] = 'b',
        [CHANGE_UNSIGNED] = 'u',   [CHANGE_SIGNED] = 'i', [CHANGE_REAL] = 'f',
        [CHANGE_EMPTY_LIST] = 'o', [CHANGE_ASCII] = 'o',  [CHANGE_JSON] = 'o'};
    writer->kind = kinds[change->kind];
    writer->number = writer->kind == '-' ? 0 : change->number;
    if (writer->kind != 'o')
        return true;
    writer->number = (uint64_t)PyList_Size(objects);
    PyObject *value = value_of(self, change);
    if (value && PyUnicode_Check(value))
        writer->kind = 't';
    bool ok = value && !PyList_Append(objects, value);
    Py_XDECREF(value);
    return ok;
}

static bool fill_arrays(struct batch_object *self, PyObject *objects, struct array_writer *writers,
                        size_t width)
{
    size_t row = 0;
    vec_each (change, &self->batch.changes) {
        if (change->kind != CHANGE_END_OF_ROW) {
            if (!apply_change(self, change, objects, &writers[change->column]))
                return false;
            continue;
        }
        for (size_t i = 0; i < width; i++) {
            writers[i].kinds[row] = writers[i].kind;
            memcpy(writers[i].numbers + row * sizeof(uint64_t), &writers[i].number,
                   sizeof(uint64_t));
        }
        row++;
    }
    return true;
}

static PyObject *make_column(struct batch_object *self, size_t column, struct array_writer *writer)
{
    Py_ssize_t rows = (Py_ssize_t)self->batch.rows;
    PyObject *kinds = PyBytes_FromStringAndSize(NULL, rows);
    PyObject *numbers = PyBytes_FromStringAndSize(NULL, rows * (Py_ssize_t)sizeof(uint64_t));
    if (!kinds || !numbers) {
        Py_XDECREF(kinds);
        Py_XDECREF(numbers);
        return NULL;
    }
    *writer = (struct array_writer){PyBytes_AsString(kinds), PyBytes_AsString(numbers), '-', 0};
    return Py_BuildValue("OiNN", PyList_GetItem(self->keys, (Py_ssize_t)column),
                         self->batch.columns.data[column].type, kinds, numbers);
}

static PyObject *read_columns(PyObject *object, PyObject *objects)
{
    struct batch_object *self = (struct batch_object *)object;
    size_t width = self->batch.columns.count;
    struct array_writer *writers = calloc(width + 1, sizeof *writers);
    if (!writers)
        return PyErr_NoMemory();
    PyObject *columns = PyList_New(0);
    bool ok = columns;
    for (size_t i = 0; ok && i < width; i++) {
        PyObject *column = make_column(self, i, &writers[i]);
        ok = column && !PyList_Append(columns, column);
        Py_XDECREF(column);
    }
    if (!ok || !fill_arrays(self, objects, writers, width))
        Py_CLEAR(columns);
    free(writers);
    return columns;
}

static Py_ssize_t count_rows(PyObject *object)
{
    return (Py_ssize_t)((struct batch_object *)object)->batch.rows;
}

static void release(PyObject *object)
{
    struct batch_object *self = (struct batch_object *)object;
    batch_release(&self->batch);
    Py_XDECREF(self->keys);
    Py_XDECREF(self->values);
    Py_XDECREF(self->row);
    Py_XDECREF(self->texts);
    Py_XDECREF(self->read_json);
    free_object(object);
}

PyObject *batch_object(struct batch *batch)
{
    struct batch_object *self = (struct batch_object *)PyType_GenericAlloc(batch_type, 0);
    if (!self) {
        batch_release(batch);
        return NULL;
    }
    self->batch = *batch;
    bool ok = (self->keys = PyList_New(0)) && (self->values = PyList_New(0)) &&
              (self->texts = PyDict_New());
    for (size_t i = 0; ok && i < batch->columns.count; i++) {
        list_take(&self->keys, value_of(self, &batch->columns.data[i].key));
        ok = self->keys && !PyList_Append(self->values, ABSENT);
    }
    if (!ok)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyMethodDef methods[] = {{"columns", read_columns, METH_O, NULL}, {0}};

static PyType_Slot slots[] = {{Py_tp_dealloc, release},   {Py_tp_iter, PyObject_SelfIter},
                              {Py_tp_iternext, next_row}, {Py_sq_length, count_rows},
                              {Py_tp_methods, methods},   {0}};

PyType_Spec batch_spec = {"tracedb._engine.Batch", sizeof(struct batch_object), 0, TYPE_FLAGS,
                          slots};
