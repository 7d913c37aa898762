#include "base/base64.h"

#include <sodium.h>

char *mr_base64(mr_bytes data)
{
    size_t size = sodium_base64_encoded_len(data.size, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(mr_alloc_raw(size), size, (const unsigned char *)data.data, data.size,
                             sodium_base64_VARIANT_ORIGINAL);
}

int mr_base64_decode(mr_bytes text, mr_bytes *data)
{
    size_t room = text.size / 4 * 3, size = 0;
    unsigned char *decoded = mr_alloc_raw(room + 1);
    if (text.size && sodium_base642bin(decoded, room, text.data, text.size, "\r\n", &size, NULL,
                                       sodium_base64_VARIANT_ORIGINAL))
        return mr_fail(MOOR_INVALID, "the text is not base64");
    decoded[size] = '\0';
    *data = (mr_bytes){(const char *)decoded, size};
    return 0;
}
