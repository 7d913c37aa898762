/* A stack of its own for a flow of control. Only the loop's thread switches between them. */
#ifndef MR_IO_FIBRE_H
#define MR_IO_FIBRE_H

#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

typedef struct {
    ucontext_t registers;
    const void *stack;
    size_t stack_size;
    void *sanitizer; /* what ASan or TSan keeps for it */
} mr_fibre;

/* Makes `fibre` stand for the calling thread's own stack. */
void mr_fibre_adopt(mr_fibre *fibre);

/* `entry` calls mr_fibre_arrive() first, and never returns. False if memory runs out. */
bool mr_fibre_create(mr_fibre *fibre, void (*entry)(void));
void mr_fibre_arrive(mr_fibre *from);
void mr_fibre_destroy(mr_fibre *fibre);

/* `last` says that `from` will never run again. */
void mr_fibre_switch(mr_fibre *from, mr_fibre *to, bool last);

#endif
