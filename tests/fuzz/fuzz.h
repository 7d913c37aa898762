/* What the fuzz targets share. Each gets bytes, which are followed by a NUL, in a scope. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "base/types_gen.h"
#include "io/stream.h"

/*
 * Defines what the linker calls in place of a function of the core, wherever that is called from
 * another file. So no input ever becomes a command, a connection or a path to open.
 */
#define STAND_IN(result, name)                                                                     \
    __typeof__(name) __wrap_##name;                                                                \
    result __wrap_##name

#define REQUIRE(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))
_Noreturn void broken(const char *file, int line, const char *condition);

bool same_bytes(mr_bytes a, mr_bytes b);

/* Takes what comes before `separator`, or all, from `rest`. The copy is followed by a NUL. */
mr_bytes take_until(mr_bytes *rest, char separator);

/* Requires JSON in UTF-8. It is NULL if it passes a limit, as a deep value inside another may. */
const mr_json *require_json(mr_bytes text);

/* Requires that a result can be handed to a binding. */
void require_encodable(const mr_type *type, const void *value);

/* Writes down all that it reads. */
typedef int (*fuzz_reader)(mr_source source, mr_buf *transcript);

/* Requires the same transcript and code from the input whole, in single bytes and in odd pieces. */
void require_any_cut_alike(mr_bytes input, fuzz_reader read);

/* data.c */
void fuzz_json(mr_bytes input);
void fuzz_typed(mr_bytes input);
void fuzz_text(mr_bytes input);
void fuzz_globs(mr_bytes input);
void fuzz_kubeconfig(mr_bytes input);

/* image.c */
void fuzz_image(mr_bytes input);

/* streams.c */
void fuzz_lines(mr_bytes input);
void fuzz_events(mr_bytes input);
void fuzz_http(mr_bytes input);
void fuzz_websocket(mr_bytes input);
void fuzz_docker(mr_bytes input);
void fuzz_connect(mr_bytes input);
void fuzz_marks(mr_bytes input);

/* session.c */
void fuzz_records(mr_bytes input);
void fuzz_acp(mr_bytes input);
void fuzz_mcp_server(mr_bytes input);
void fuzz_acp_server(mr_bytes input);

/* keeper.c */
void fuzz_hosts(mr_bytes input);
void fuzz_keeper(mr_bytes input);
void fuzz_gateway(mr_bytes input);
void fuzz_proxy(mr_bytes input);

/* output.c */
void fuzz_git(mr_bytes input);
void fuzz_listing(mr_bytes input);
void fuzz_tar_names(mr_bytes input);

#endif
