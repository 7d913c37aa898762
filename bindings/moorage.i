/*
 * The narrow entry, for Python. Clients and messages are capsules that free themselves, so that no
 * exception can leak one, and no thread can free one that another is using.
 */
%module(threads="1") _native

%{
#include <moorage.h>

static const char client_name[] = "moor_client", message_name[] = "moor_message";

static void release_client(PyObject *capsule)
{
    moor_client *client = PyCapsule_GetPointer(capsule, client_name);
    Py_BEGIN_ALLOW_THREADS
    moor_client_free(client);
    Py_END_ALLOW_THREADS
}

static void release_message(PyObject *capsule)
{
    moor_message_free(PyCapsule_GetPointer(capsule, message_name));
}

/* Raises Refusal(json), and frees the error. */
static PyObject *refusal;
static void refuse(moor_error *error)
{
    char *json = moor_error_to_json(error);
    PyErr_SetString(json ? refusal : PyExc_MemoryError, json ? json : "out of memory");
    moor_string_free(json);
    moor_error_free(error);
}

static PyObject *unpack(moor_message *message)
{
    PyObject *capsule = PyCapsule_New(message, message_name, release_message);
    if (!capsule) {
        moor_message_free(message);
        return NULL;
    }
    return Py_BuildValue("iKsNNN", (int)message->kind, (unsigned long long)message->id,
                         message->name,
                         PyBytes_FromStringAndSize(message->json, message->json_size),
                         PyBytes_FromStringAndSize(message->bytes, message->bytes_size), capsule);
}
%}

%init %{
    refusal = PyErr_NewException("moorage._native.Refusal", NULL, NULL);
    PyDict_SetItemString(d, "Refusal", refusal);
%}

%apply unsigned long long { uint64_t };

%typemap(out) moor_error * {
    if ($1) {
        refuse($1);
        SWIG_fail;
    }
    $result = SWIG_Py_Void();
}

%typemap(in, numinputs=0) moor_client **out (moor_client *made) "$1 = &made;"
%typemap(argout) moor_client **out {
    Py_DECREF($result);
    if (!($result = PyCapsule_New(*$1, client_name, release_client)))
        moor_client_free(*$1);
}

%typemap(in) moor_client * {
    if (!($1 = PyCapsule_GetPointer($input, client_name)))
        SWIG_fail;
}

%typemap(in) (const char *json, size_t json_size), (const char *bytes, size_t bytes_size) {
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize($input, &$1, &size) < 0)
        SWIG_fail;
    $2 = (size_t)size;
}

%typemap(out) moor_message * "$result = $1 ? unpack($1) : SWIG_Py_Void();"

/* A reply frees its message, so the capsule must neither free it again nor give it out. */
%typemap(in) moor_message * (PyObject *capsule) {
    if (!($1 = PyCapsule_GetPointer(capsule = $input, message_name)))
        SWIG_fail;
}
%typemap(check) moor_message * {
    PyCapsule_SetDestructor(capsule$argnum, NULL);
    PyCapsule_SetName(capsule$argnum, NULL);
}

/* These never wait, and winning the GIL back would cost more than they do. */
%nothread moor_client_fd;
%nothread moor_receive;

%rename("%(strip:[moor_])s") "";
%ignore moor_message;
%ignore moor_client_free;
%ignore moor_message_free;

#define MOOR_API
#define MOOR_BEGIN_DECLS
#define MOOR_END_DECLS
%include <moorage/async.h>

const char *moor_version(void);
