/* One round trip to a remote sandbox. */
#ifndef MR_PROVIDER_REMOTE_ROUND_TRIP_H
#define MR_PROVIDER_REMOTE_ROUND_TRIP_H

#include "provider/remote/remote.h"

static inline const mr_remote *mr_remote_of(const mr_box *box)
{
    return MR_OWNER(box->provider, mr_remote, provider);
}

/* Shell text that sets the variable which mr_remote_command() writes for a newline. */
#define MR_REMOTE_NEWLINE "moor_nl='\n'\n"

/*
 * The text is the only part that is put on a command line. It may call `refuse CODE MESSAGE`,
 * before any output, to fail the call with `invalid`, `not_found`, `unsupported` or `unavailable`.
 * Its variables begin with moor_ wherever a command could inherit them.
 */
typedef struct {
    const char *text;
    const char *const *args; /* $1, $2, ... */
    mr_bytes input;
    bool repeatable; /* so a call that fails for now is tried again, for a while */
} mr_remote_script;

/* The script's exit code is the caller's to judge. */
int mr_remote_call(const mr_box *box, const mr_remote_script *script, moor_exec_result *result);

/* As that, but MOOR_COMMAND, naming `what`, unless the script succeeds. `output` may be NULL. */
int mr_remote_ask(const mr_box *box, const char *what, const mr_remote_script *script,
                  mr_bytes *output);

/* Fails as `refuse` was told to: `refusal` is its code, a space and its message. */
int mr_remote_refused(const char *refusal);

/* One line of shell, with no newline, that sets "$@". */
const char *mr_remote_arguments(const char *const *words);

/* The same for a command, whose variables it also exports. */
int mr_remote_command(const mr_box *box, const mr_command *command, const char **line);

/* Shell text that enters the folder $2, unless the state folder $1 shows the sandbox to be gone. */
#define MR_REMOTE_ENTER                                                                            \
    "[ -d \"$1\" ] || refuse not_found 'the sandbox is gone'\n"                                    \
    "cd -P \"$2\" 2>/dev/null || { moor_why=$(LC_ALL=C ls -d \"$2/.\" 2>&1 >/dev/null)\n"          \
    "  refuse invalid \"cwd: cannot enter $2${moor_why:+: ${moor_why##*: }}\"; }\n"                \
    "unset OLDPWD\n"

/* Shell text that sets $root to $1, in which ~/ stands for the home. */
#define MR_REMOTE_ROOT "root=$1; case $root in '~/'*) root=$HOME/${root#??} ;; esac\n"

/* Shell text that refuses a sandbox which lacks something that Moorage needs. */
#define MR_REMOTE_NEEDS                                                                            \
    "[ -r /proc/self/stat ] || refuse unavailable '/proc is not mounted'\n"                        \
    "for tool in awk cat dd env grep mkdir mkfifo rm setsid sleep wc; do\n"                        \
    "  command -v $tool >/dev/null || refuse unavailable \"$tool is not installed\"\n"             \
    "done\n"

#endif
