/* The `moorage` command. It uses the public headers alone. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "flush.h"
#include "memory.h"
#include "terminal.h"

static moor_client *_Atomic open_client;
static moor_cancel *interrupt;
static volatile sig_atomic_t interrupted;
static sem_t interruption;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = true;
    moor_cancel_trigger(interrupt);
    sem_post(&interruption);
    if (open_client)
        moor_client_hurry(open_client);
}

moor_cancel *catch_interrupt(void)
{
    if (!interrupt) {
        interrupt = checked(moor_cancel_new());
        sem_init(&interruption, 0, 0);
        struct sigaction once = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
        sigaction(SIGINT, &once, NULL);
    }
    return interrupt;
}

bool was_interrupted(void)
{
    return interrupted;
}

void await_interrupt(void)
{
    while (sem_wait(&interruption) < 0 && errno == EINTR)
        continue;
}

void stop_awaiting_interrupt(void)
{
    sem_post(&interruption);
}

static void catch_stop(int number);

/* The signal has its default action again by now, so raising it stops the process. */
static void on_stop(int number)
{
    int saved = errno;
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, number);
    moor_stores_hold();
    pthread_sigmask(SIG_UNBLOCK, &own, NULL); /* a sanitizer blocks it, despite SA_NODEFER */
    raise(number);
    catch_stop(number);
    moor_stores_release();
    errno = saved;
}

static void catch_stop(int number)
{
    struct sigaction now,
        once = {.sa_handler = on_stop, .sa_flags = SA_RESETHAND | SA_NODEFER | SA_RESTART};
    if (sigaction(number, NULL, &now) == 0 && now.sa_handler != SIG_IGN)
        sigaction(number, &once, NULL);
}

int conclude(const arguments *args, moor_error *error)
{
    if (!error)
        return EXIT_SUCCESS;
    int status = error->code == MOOR_INVALID ? EXIT_USAGE : EXIT_FAILURE;
    print_error(error);
    moor_error_free(error);
    return args->command->failure ? args->command->failure : status;
}

static const char *shell_word(const char *text)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_./:@+,";
    if (!text[strspn(text, plain)])
        return text;
    char *word = keep(malloc(4 * strlen(text) + 3)), *end = stpcpy(word, "'");
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    strcpy(end, "'");
    return word;
}

const char *suggest(const arguments *args, const char *verb, const char *id)
{
    const char *store = text_option(args, OPT_STORE), *where = "";
    /* The URL of a server may hold a password. */
    if (store)
        where = format(" --store %s", strstr(store, "://") ? "URL" : shell_word(store));
    return format("moorage%s %s %s%s", where, verb, *id == '-' ? "-- " : "", shell_word(id));
}

/* Otherwise the store could be opened as stdout, and be printed over. */
static void fill_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    close(fd);
}

int main(int argc, char **argv)
{
    fill_standard_streams();
    setvbuf(stderr, NULL, _IOLBF, 0);
    buffer_output();

    arguments args;
    parse_arguments(argc, argv, &args);

    catch_stop(SIGTSTP);
    catch_stop(SIGTTIN);
    catch_stop(SIGTTOU);

    moor_client *client = NULL;
    moor_error *error = NULL;
    if (!args.command->needs_no_store)
        error = moor_client_open(
            MOOR_INIT(moor_client_options, .store = text_option(&args, OPT_STORE)), &client);
    open_client = client;
    int status = error ? conclude(&args, error) : args.command->run(client, &args);
    flush_output();
    open_client = NULL;
    moor_client_close(client);
    return status;
}
