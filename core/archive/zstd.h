/* Compression by zstd, which libarchive has. */
#ifndef MR_ARCHIVE_ZSTD_H
#define MR_ARCHIVE_ZSTD_H

#include "base/buffer.h"

/* One frame, in the current scope. Frames that follow one another are one stream. It blocks. */
int mr_zstd_compress(mr_bytes plain, mr_bytes *out);

#endif
