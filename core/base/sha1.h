/* SHA-1, as the checksum that git's files end with. It is no protection against anybody. */
#ifndef MR_BASE_SHA1_H
#define MR_BASE_SHA1_H

#include <stdint.h>

#include "base/buffer.h"

enum { MR_SHA1_SIZE = 20 };

void mr_sha1(mr_bytes data, uint8_t digest[MR_SHA1_SIZE]);

#endif
