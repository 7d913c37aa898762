/*
 * The narrow entry, for JavaScript. lib/native.js describes each function.
 *
 * Each client has a thread that waits for its messages and passes them to the event loop. The same
 * thread frees the client, so that the loop waits for nothing.
 */
#define NAPI_VERSION 8

#include <errno.h>
#include <moorage.h>
#include <moorage/async.h>
#include <node_api.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    moor_client *client;
    napi_threadsafe_function listener;
    pthread_t thread;
    bool has_thread;
    int stop_fd;
} connection;

typedef struct {
    void *data;
    size_t size;
} span;

static napi_value refuse(napi_env env, const char *message)
{
    napi_throw_error(env, NULL, message);
    return NULL;
}

static bool get_arguments(napi_env env, napi_callback_info info, size_t count, napi_value *values)
{
    return !napi_get_cb_info(env, info, &count, values, NULL, NULL);
}

static bool get_span(napi_env env, napi_value buffer, span *out)
{
    return !napi_get_buffer_info(env, buffer, &out->data, &out->size);
}

static void set_number(napi_env env, napi_value object, const char *name, int64_t number)
{
    napi_value value;
    if (!napi_create_int64(env, number, &value))
        napi_set_named_property(env, object, name, value);
}

static void set_text(napi_env env, napi_value object, const char *name, const char *text,
                     size_t size)
{
    napi_value value;
    if (!napi_create_string_utf8(env, text, size, &value))
        napi_set_named_property(env, object, name, value);
}

static void set_string(napi_env env, napi_value object, const char *name, const char *text)
{
    set_text(env, object, name, text, NAPI_AUTO_LENGTH);
}

static void set_buffer(napi_env env, napi_value object, const char *name, const char *data,
                       size_t size)
{
    napi_value value;
    if (!napi_create_buffer_copy(env, size, data, NULL, &value))
        napi_set_named_property(env, object, name, value);
}

static napi_value throw_error(napi_env env, moor_error *error)
{
    napi_value thrown;
    if (error && !napi_create_object(env, &thrown)) {
        set_number(env, thrown, "number", error->code);
        set_string(env, thrown, "message", error->message);
        napi_throw(env, thrown);
    }
    moor_error_free(error);
    return NULL;
}

static void message_collected(napi_env env, void *message, void *hint)
{
    (void)env, (void)hint;
    moor_message_free(message);
}

/* Takes the message. The object keeps it if the core waits to have it back. */
static napi_value message_object(napi_env env, moor_message *message)
{
    napi_value object = NULL;
    napi_create_object(env, &object);
    set_number(env, object, "kind", message->kind);
    set_number(env, object, "id", (int64_t)message->id);
    set_string(env, object, "name", message->name);
    set_text(env, object, "json", message->json, message->json_size);
    if (message->bytes_size)
        set_buffer(env, object, "bytes", message->bytes, message->bytes_size);
    if (message->kind <= MOOR_MESSAGE_ERROR ||
        napi_wrap(env, object, message, message_collected, NULL, NULL))
        moor_message_free(message);
    return object;
}

static void deliver(napi_env env, napi_value listener, void *context, void *message)
{
    (void)context;
    if (!env) {
        moor_message_free(message);
        return;
    }
    napi_value object = message ? message_object(env, message) : NULL;
    napi_call_function(env, listener, listener, object ? 1 : 0, &object, NULL);
}

/* False once the environment is going away, after which the listener must be left alone. */
static bool pass_on(connection *self, moor_message *message)
{
    if (!napi_call_threadsafe_function(self->listener, message, napi_tsfn_nonblocking))
        return true;
    moor_message_free(message);
    return false;
}

static void *pump(void *arg)
{
    connection *self = arg;
    struct pollfd fds[] = {{self->stop_fd, POLLIN, 0}, {moor_client_fd(self->client), POLLIN, 0}};
    bool listening = true;
    while (listening && !fds[0].revents) {
        poll(fds, COUNT(fds), -1);
        for (moor_message *message; listening && (message = moor_receive(self->client));)
            listening = pass_on(self, message);
    }
    moor_client_free(self->client);
    if (listening && pass_on(self, NULL))
        napi_release_threadsafe_function(self->listener, napi_tsfn_release);
    return NULL;
}

static int start_pump(connection *self)
{
    self->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (self->stop_fd < 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&self->thread, NULL, pump, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->has_thread = !failure;
    return failure;
}

/* Runs after disconnect(), or when the main thread or a Worker ends with the client open. */
static void free_connection(napi_env env, void *data, void *hint)
{
    (void)env, (void)hint;
    connection *self = data;
    if (self->has_thread) {
        eventfd_write(self->stop_fd, 1);
        pthread_join(self->thread, NULL);
    } else {
        moor_client_free(self->client);
    }
    if (self->stop_fd >= 0)
        close(self->stop_fd);
    free(self);
}

static napi_value js_connect(napi_env env, napi_callback_info info)
{
    napi_value args[2], name;
    connection *self = calloc(1, sizeof *self);
    if (!self || !get_arguments(env, info, COUNT(args), args) ||
        napi_create_string_utf8(env, "moorage", NAPI_AUTO_LENGTH, &name) ||
        napi_create_threadsafe_function(env, args[1], NULL, name, 0, 1, self, free_connection, NULL,
                                        deliver, &self->listener)) {
        free(self);
        return refuse(env, "cannot listen for the client's messages");
    }
    self->stop_fd = -1;
    moor_error *error = moor_client_new(&self->client);
    int failure = error ? 0 : start_pump(self);
    if (error || failure) {
        napi_release_threadsafe_function(self->listener, napi_tsfn_abort);
        return error ? throw_error(env, error) : refuse(env, strerror(failure));
    }
    napi_unref_threadsafe_function(env, self->listener);
    napi_wrap(env, args[0], self, NULL, NULL, NULL);
    return NULL;
}

static napi_value js_disconnect(napi_env env, napi_callback_info info)
{
    napi_value owner;
    connection *self;
    if (get_arguments(env, info, 1, &owner) && !napi_remove_wrap(env, owner, (void **)&self)) {
        napi_ref_threadsafe_function(env, self->listener);
        eventfd_write(self->stop_fd, 1);
    }
    return NULL;
}

/* Reads the arguments, and gives the connection of the first unless it has been disconnected. */
static connection *connected(napi_env env, napi_callback_info info, size_t count, napi_value *args)
{
    void *self;
    return get_arguments(env, info, count, args) && !napi_unwrap(env, args[0], &self) ? self : NULL;
}

static napi_value js_hold(napi_env env, napi_callback_info info)
{
    napi_value args[2];
    bool held;
    connection *self = connected(env, info, COUNT(args), args);
    if (self && !napi_get_value_bool(env, args[1], &held))
        (held ? napi_ref_threadsafe_function : napi_unref_threadsafe_function)(env, self->listener);
    return NULL;
}

static napi_value js_submit(napi_env env, napi_callback_info info)
{
    napi_value args[5];
    int64_t id;
    char operation[128];
    span json, bytes;
    connection *self = connected(env, info, COUNT(args), args);
    if (!self || napi_get_value_int64(env, args[1], &id) ||
        napi_get_value_string_utf8(env, args[2], operation, sizeof operation, NULL) ||
        !get_span(env, args[3], &json) || !get_span(env, args[4], &bytes))
        return refuse(env, "cannot submit the call");
    return throw_error(env, moor_submit(self->client, (uint64_t)id, operation, json.data, json.size,
                                        bytes.data, bytes.size));
}

static napi_value js_abort(napi_env env, napi_callback_info info)
{
    napi_value args[2];
    int64_t id;
    connection *self = connected(env, info, COUNT(args), args);
    if (self && !napi_get_value_int64(env, args[1], &id))
        moor_abort(self->client, (uint64_t)id);
    return NULL;
}

static napi_value js_release(napi_env env, napi_callback_info info)
{
    napi_value args[3];
    void *message;
    span json, bytes;
    if (!get_arguments(env, info, COUNT(args), args) || napi_remove_wrap(env, args[0], &message))
        return NULL;
    if (get_span(env, args[1], &json) && get_span(env, args[2], &bytes))
        moor_reply(message, json.data, json.size, bytes.data, bytes.size);
    else
        moor_message_free(message);
    return NULL;
}

NAPI_MODULE_INIT()
{
    static const napi_property_descriptor functions[] = {
        {"connect", .method = js_connect}, {"disconnect", .method = js_disconnect},
        {"hold", .method = js_hold},       {"submit", .method = js_submit},
        {"abort", .method = js_abort},     {"release", .method = js_release},
    };
    napi_define_properties(env, exports, COUNT(functions), functions);
    set_string(env, exports, "version", moor_version());
    return exports;
}
