/*
 * Shells that stay connected to a sandbox between its brief scripts, which saves each script an
 * exec of the engine's. guest/sh/remote/resident.sh is the sandbox's half.
 *
 * A shell serves one script at a time, and a script that finds none idle starts another, so none
 * waits for a slow one. A shell is told to run a script only after it has answered. One that does
 * not answer promptly is dropped, and the new connection then finds out why: it wakes a paused
 * sandbox, or for a passive call it refuses to.
 */
#ifndef MR_PROVIDER_REMOTE_RESIDENT_H
#define MR_PROVIDER_REMOTE_RESIDENT_H

#include "guest/script.h"
#include "provider/remote/remote.h"

/* The input travels as shell text, which is slow for much of it. */
enum { MR_RESIDENT_INPUT_MAX = 64 << 10 };

/* As mr_remote_call(). */
int mr_resident_run(const mr_box *box, const mr_script *script, moor_exec_result *result);

/* Ends the sandbox's idle shells. */
void mr_resident_close(const mr_box *box);

#endif
