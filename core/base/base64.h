/* Base64, with the standard alphabet and padding. Results are in the current scope. */
#ifndef MR_BASE_BASE64_H
#define MR_BASE_BASE64_H

#include "base/text.h"

char *mr_base64(mr_bytes data);

/* Line breaks are skipped; anything else that is not base64 is MOOR_INVALID. A NUL follows. */
int mr_base64_decode(mr_bytes text, mr_bytes *data);

#endif
