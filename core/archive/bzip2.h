/* Apart from tar.h, whose streams are untrusted: a little bzip2 can take very long to expand. */
#ifndef MR_ARCHIVE_BZIP2_H
#define MR_ARCHIVE_BZIP2_H

#include "io/stream.h"

/* What a trusted regular file expands to, from where it stands. It belongs to the current scope. */
mr_source mr_bzip2_source(int fd);

#endif
