#include "base/context.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

struct mr_escape {
    jmp_buf target;
    mr_scope *scope;
    struct mr_escape *outer;
};

static _Thread_local mr_context *current_context;

mr_context *mr_context_current(void)
{
    return current_context;
}

mr_context *mr_context_swap(mr_context *context)
{
    mr_context *previous = current_context;
    current_context = context;
    return previous;
}

int mr_protect(mr_job job, void *arg)
{
    mr_context *context = current_context;
    struct mr_escape escape = {.scope = context->scope, .outer = context->escape};

    context->escape = &escape;
    int code = 0;
    if (_setjmp(escape.target) == 0)
        code = job(arg);
    else
        code = mr_fail(MOOR_NO_MEMORY, "out of memory");
    current_context->escape = escape.outer;
    return code;
}

int mr_enter(mr_job job, void *arg, mr_failure *failure)
{
    mr_context context;
    context.scope = NULL;
    context.escape = NULL;
    context.failure.code = 0;

    mr_context *outer = mr_context_swap(&context);
    int code = mr_scoped(job, arg);
    if (code && failure)
        *failure = context.failure;
    mr_context_swap(outer);
    return code;
}

_Noreturn void mr_out_of_memory(void)
{
    /* Scopes live on the stack, so they must end before the jump abandons it. */
    mr_context *context = current_context;
    while (context->scope != context->escape->scope)
        mr_scope_end(context->scope);
    _longjmp(context->escape->target, 1);
}

/* `reason` and the arguments may point into the message that is being replaced. */
MR_PRINTF(2, 0)
static void set_message(const char *reason, const char *format, va_list args)
{
    char text[MR_MESSAGE_MAX];
    int length = vsnprintf(text, sizeof text, format, args);
    if (reason) {
        size_t used = MR_MIN((size_t)MR_MAX(length, 0), sizeof text / 2);
        snprintf(text + used, sizeof text - used, ": %s", reason);
    }
    memcpy(mr_failed()->message, text, strlen(text) + 1);
}

static int set_code(int code)
{
    mr_failure *failure = mr_failed();
    failure->code = code;
    failure->retryable = code == MOOR_DEADLINE || code == MOOR_UNAVAILABLE;
    failure->err[0] = failure->errno_name[0] = '\0';
    return code;
}

int mr_fail(int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(NULL, format, args);
    va_end(args);
    return set_code(code);
}

int mr_fail_errno(const char *format, ...)
{
    int number = errno;
    char reason[128];
    snprintf(reason, sizeof reason, "%m");

    va_list args;
    va_start(args, format);
    set_message(reason, format, args);
    va_end(args);
    if (number == ENOMEM)
        return set_code(MOOR_NO_MEMORY);
    return set_code(number == ENOENT ? MOOR_NOT_FOUND : MOOR_IO);
}

int mr_fail_as(const mr_failure *failure)
{
    *mr_failed() = *failure;
    return failure->code;
}

int mr_fail_with(const moor_error *error)
{
    mr_fail((int)error->code, "%s", error->message);
    mr_failed()->retryable = error->retryable;
    if (error->errno_name)
        mr_with_errno(error->errno_name);
    return error->err ? mr_with_stderr(error->err, strlen(error->err)) : (int)error->code;
}

int mr_explain(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    set_message(mr_failed()->message, format, args);
    va_end(args);
    return mr_failed()->code;
}

int mr_with_stderr(const char *text, size_t size)
{
    mr_failure *failure = mr_failed();
    size_t kept = 0;
    for (size_t i = size - MR_MIN(size, (size_t)MR_STDERR_MAX); i < size; i++)
        if (text[i])
            failure->err[kept++] = text[i];
    failure->err[kept] = '\0';
    return failure->code;
}

int mr_with_errno(const char *name)
{
    mr_failure *failure = mr_failed();
    size_t size = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    if (!name[size] && size <= MR_ERRNO_MAX)
        memcpy(failure->errno_name, name, size + 1);
    return failure->code;
}

int mr_no_retry(int code)
{
    mr_failed()->retryable = false;
    return code;
}

mr_failure *mr_failed(void)
{
    return &current_context->failure;
}

moor_error mr_failure_view(const mr_failure *failure)
{
    return (moor_error){
        .struct_size = sizeof(moor_error),
        .code = (moor_error_code)failure->code,
        .message = failure->message,
        .retryable = failure->retryable,
        .err = failure->err[0] ? failure->err : NULL,
        .errno_name = failure->errno_name[0] ? failure->errno_name : NULL,
    };
}
