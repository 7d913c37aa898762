/*
 * The keeper does the usual case of some scripts of guest/sh itself, since starting a shell
 * takes many times longer than the work. Each builtin has its script's name, arguments and output.
 *
 * Anything unusual is declined, and so is nearly every failure. The host then runs the script,
 * which therefore remains the one account of what is refused, and why.
 */
#ifndef MR_KEEPER_BUILTINS_H
#define MR_KEEPER_BUILTINS_H

#include <stdio.h>

enum { MR_BUILTIN_DECLINED = -1 };

/*
 * `request` is `count` strings, which are the name and the arguments, and then the input. It gives
 * the script's exit code, and prints its stdout, or after a failure its stderr.
 */
int mr_builtin_run(const char *request, size_t size, size_t count, FILE *out);

#endif
