/* One round trip to a sandbox of a polled provider. */
#ifndef MR_PROVIDER_POLLED_CALL_H
#define MR_PROVIDER_POLLED_CALL_H

#include "base/table.h"
#include "io/task.h"
#include "provider/provider.h"

typedef struct {
    mr_provider provider;
    const moor_provider *methods;
    mr_table *connections; /* by sandbox id */
    mr_signal connected;
} mr_polled;

/* Shell text that sets the variable which mr_polled_command() writes for a newline. */
#define MR_POLLED_NEWLINE "moor_nl='\n'\n"

/*
 * The text is the only part that is put on a command line. It may call `refuse CODE MESSAGE`,
 * before any output, to fail the call with `invalid`, `not_found` or `unavailable`. Its variables
 * begin with moor_ wherever a command could inherit them.
 */
typedef struct {
    const char *text;
    const char *const *args; /* $1, $2, ... */
    mr_bytes input;
    bool repeatable; /* so a call that fails for now is tried again, for a while */
} mr_polled_script;

/* Connects first if need be. The script's exit code is the caller's to judge. */
int mr_polled_call(const mr_box *box, const mr_polled_script *script, moor_exec_result *result);

/* As that, but MOOR_COMMAND, naming `what`, unless the script succeeds. `output` may be NULL. */
int mr_polled_ask(const mr_box *box, const char *what, const mr_polled_script *script,
                  mr_bytes *output);

/* Says whether the sandbox can be used without a call of `connect`. */
void mr_polled_set_connected(const mr_box *box, bool connected);

moor_sandbox_ref mr_polled_ref(const mr_box *box);

/* One line of shell, with no newline, that exports the command's variables and sets "$@". */
int mr_polled_command(const mr_box *box, const mr_command *command, const char **line);

/* Shell text that enters the folder $2, unless the state folder $1 shows the sandbox to be gone. */
#define MR_POLLED_ENTER                                                                            \
    "[ -d \"$1\" ] || refuse not_found 'the sandbox is gone'\n"                                    \
    "cd -P \"$2\" 2>/dev/null || refuse invalid \"cwd: cannot enter $2\"\n"                        \
    "unset OLDPWD\n"

#endif
