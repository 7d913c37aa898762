/*
 * The one way to run Moorage's own shell in a sandbox. The scripts are the files in sh/, which
 * bindings/generate.py embeds: sh/files/copy.sh becomes mr_sh_files_copy. README.md has the rules.
 */
#ifndef MR_GUEST_SCRIPT_H
#define MR_GUEST_SCRIPT_H

#include "guest/scripts_gen.h"
#include "interface/provider.h"

/* It starts in /, without the sandbox's variables and secrets. */
typedef struct {
    const char *what;        /* names it in an error, as in "making the patch" */
    const char *text;        /* from scripts_gen.h: anything that varies goes in `args` */
    const char *const *args; /* $1, $2, ... */
    mr_bytes input;
    const char *const *runner; /* goes before `sh`, to run it as another user; or NULL */
    const char *name;          /* its $0, by which one that stays is known; or NULL */

    /* It fails as a system call would: "cannot read PATH: ...", with an errno and its code. */
    bool on_files;

    /* Its work grows with the user's files, so it has no time limit, and may print 256 MiB. */
    bool is_long;

    const char *builtin; /* the name by which a keeper knows it (keeper/builtins.h), or NULL */
} mr_script;

/* Its command line, for where a script is only a part of one. */
const char *const *mr_script_argv(const mr_script *script);

/*
 * Runs one to its end. Unless it `is_long`, it has little input and output, and takes one request.
 * `output`, which is followed by a NUL, may be NULL.
 */
int mr_script_run(const mr_box *box, const mr_script *script, mr_bytes *output);

/* Starts any other, for the current scope. Its `input` is not used. */
int mr_script_start(const mr_box *box, const mr_script *script, bool has_input, mr_process **out);

/*
 * The outcome of one that has ended. If it called `fail`, the code and the message are its own. Any
 * other exit but 0 is MOOR_COMMAND, with its stderr.
 */
int mr_script_outcome(const char *what, const moor_exec_result *result);

/* A started script whose input or output is a stream. It belongs to the current scope. */
typedef struct mr_script_stream mr_script_stream;

mr_script_stream *mr_script_stream_new(const mr_script *script, mr_process *process);

/* Its stdout. In place of the end comes the script's failure, if it failed. */
mr_source mr_script_output(mr_script_stream *stream);

/* Its stdin. Nothing else may read its output meanwhile. */
mr_sink mr_script_input(mr_script_stream *stream);

/* Gives it all of its input in the background, so that its output can be read meanwhile. */
void mr_script_feed(mr_script_stream *stream, mr_bytes input);

/* Ends its input, and waits for it. */
int mr_script_finish(mr_script_stream *stream);

/* Fails with just what it gave `fail`, if its stderr shows that it called that. */
int mr_script_failure(mr_bytes err);

#endif
