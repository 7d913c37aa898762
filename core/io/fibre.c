#include "io/fibre.h"

#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/lsan_interface.h>
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

/* Only the pages that a fibre touches take memory. The guard is a page on any machine. */
enum { STACK_SIZE = 256 * 1024, GUARD_SIZE = 64 * 1024 };

void mr_fibre_adopt(mr_fibre *fibre)
{
    *fibre = (mr_fibre){0};
#ifdef __SANITIZE_THREAD__
    fibre->sanitizer = __tsan_get_current_fiber();
#endif
}

bool mr_fibre_create(mr_fibre *fibre, void (*entry)(void))
{
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    if (mprotect(mapping + GUARD_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) < 0) {
        munmap(mapping, GUARD_SIZE + STACK_SIZE);
        return false;
    }
    *fibre = (mr_fibre){.stack = mapping + GUARD_SIZE, .stack_size = STACK_SIZE};
    getcontext(&fibre->registers);
    fibre->registers.uc_stack = (stack_t){.ss_sp = (void *)fibre->stack, .ss_size = STACK_SIZE};
    makecontext(&fibre->registers, entry, 0);
#ifdef __SANITIZE_ADDRESS__
    /* What a waiting task holds when its host exits is no leak. */
    __lsan_register_root_region(fibre->stack, STACK_SIZE);
#endif
#ifdef __SANITIZE_THREAD__
    fibre->sanitizer = __tsan_create_fiber(0);
#endif
    return true;
}

void mr_fibre_arrive(mr_fibre *from)
{
    (void)from;
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(NULL, &from->stack, &from->stack_size);
#endif
}

void mr_fibre_destroy(mr_fibre *fibre)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_unregister_root_region(fibre->stack, STACK_SIZE);
    ASAN_UNPOISON_MEMORY_REGION(fibre->stack, STACK_SIZE);
#endif
#ifdef __SANITIZE_THREAD__
    __tsan_destroy_fiber(fibre->sanitizer);
#endif
    munmap((char *)fibre->stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
}

/* Not swapcontext(), which ASan intercepts in order to print a warning. */
void mr_fibre_switch(mr_fibre *from, mr_fibre *to, bool last)
{
    volatile bool resumed = false;
    (void)last;
    getcontext(&from->registers);
    if (!resumed) {
        resumed = true;
#ifdef __SANITIZE_ADDRESS__
        __sanitizer_start_switch_fiber(last ? NULL : &from->sanitizer, to->stack, to->stack_size);
#endif
#ifdef __SANITIZE_THREAD__
        __tsan_switch_to_fiber(to->sanitizer, 0);
#endif
        setcontext(&to->registers);
    }
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(from->sanitizer, NULL, NULL);
#endif
}
