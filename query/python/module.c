#include "query/python/module.h"

PyTypeObject *store_type, *answer_type, *batch_type;

PyObject *message_text(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *make_error(const struct error *error)
{
    PyObject *text = message_text(error->message);
    PyObject *errors = text ? PyImport_ImportModule("tracedb._errors") : NULL;
    PyObject *exception = errors ? PyObject_CallMethod(errors, "from_cause", "iiO", error->code,
                                                       error->is_absence, text)
                                 : NULL;
    Py_XDECREF(errors);
    Py_XDECREF(text);
    return exception;
}

PyObject *make_limit_error(void)
{
    PyObject *errors = PyImport_ImportModule("tracedb._errors");
    PyObject *exception = errors ? PyObject_CallMethod(errors, "LimitError", NULL) : NULL;
    Py_XDECREF(errors);
    return exception;
}

PyObject *raise_error(const struct error *error)
{
    PyObject *exception = make_error(error);
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *raise_misuse(const char *message)
{
    error_set(&last_error, ERROR_USAGE, "%s", message);
    return raise_error(&last_error);
}

void list_take(PyObject **list, PyObject *item)
{
    if (*list && (!item || PyList_Append(*list, item)))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

void free_object(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *describe_options(const struct options *options)
{
    static const char *const types[] = {
        [OPTION_FLAG] = "flag",     [OPTION_TEXT] = "text",   [OPTION_SCRIPT] = "text",
        [OPTION_LIST] = "list",     [OPTION_COUNT] = "count", [OPTION_DURATION] = "duration",
        [OPTION_CHOICE] = "choice",
    };
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < options->values.count; i++) {
        const struct option_spec *spec = options->values.data[i].spec;
        const char *type = spec->type < COUNT_OF(types) ? types[spec->type] : "text";
        list_take(&list, Py_BuildValue("sszsNN", spec->name, type, spec->value, spec->help,
                                       PyBool_FromLong(is_operand(spec)),
                                       PyBool_FromLong(spec->letter == OPERAND)));
    }
    return list;
}

/* None unless all its rows have one shape. */
static PyObject *describe_columns(const struct question *question)
{
    const struct shape *shape = question->shapes;
    if (!shape || !shape->columns || shape[1].columns)
        Py_RETURN_NONE;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < shape->count + !!(question->traits & COUNTS_GAPS); i++) {
        const struct column *column = i < shape->count ? &shape->columns[i] : &gaps_column;
        if (column->use != IN_TABLE)
            list_take(&list, Py_BuildValue("si", column->key, column->type));
    }
    return list;
}

static PyObject *describe_question(struct pool *pool, const struct question *question)
{
    ON_OUT_OF_MEMORY (pool) {
        pool_release(pool);
        return PyErr_NoMemory();
    }
    struct inquiry inquiry;
    inquiry_start(&inquiry, question);
    PyObject *options = describe_options(&inquiry.options);
    inquiry_release(&inquiry);
    return options ? Py_BuildValue("sssNN", question->name, question->summary,
                                   question->description, options, describe_columns(question))
                   : NULL;
}

static PyObject *list_questions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && question_at(i); i++)
        list_take(&list, describe_question(&(struct pool){0}, question_at(i)));
    return list;
}

static bool add_type(PyObject *module, PyTypeObject **type, PyType_Spec *spec)
{
    return (*type || (*type = (PyTypeObject *)PyType_FromSpec(spec))) &&
           !PyModule_AddType(module, *type);
}

PyMODINIT_FUNC PyInit__engine(void)
{
    static PyMethodDef functions[] = {
        {"open", open_store, METH_VARARGS, NULL},
        {"questions", list_questions, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tracedb._engine", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "version", tracedb_version()) ||
                   !add_type(module, &store_type, &store_spec) ||
                   !add_type(module, &answer_type, &answer_spec) ||
                   !add_type(module, &batch_type, &batch_spec)))
        Py_CLEAR(module);
    return module;
}
