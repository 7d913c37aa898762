#include "image/reference.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { DIGEST_DIGITS = 64, LONGEST_REPOSITORY = 255, LONGEST_HOST = 261, LONGEST_TAG = 128 };

static bool is_made_of(const char *text, const char *letters)
{
    return *text && !text[strspn(text, letters)];
}

bool mr_is_digest(const char *text)
{
    const char *digits = text ? mr_after(text, "sha256:") : NULL;
    return digits && strlen(digits) == DIGEST_DIGITS && is_made_of(digits, "0123456789abcdef");
}

/* Runs of letters and digits, with one of . / _ __ or some dashes between each two. */
static bool is_repository(const char *text)
{
    if (strlen(text) > LONGEST_REPOSITORY)
        return false;
    for (size_t run; (run = strspn(text, LOWER_AND_DIGITS));) {
        text += run;
        if (!*text)
            return true;
        if (mr_after(text, "__"))
            text += 2;
        else
            text += strchr("./_", *text) ? 1 : strspn(text, "-");
    }
    return false;
}

static bool is_tag(const char *text)
{
    return is_made_of(text, LOWER_AND_DIGITS UPPER "_.-") && !strchr(".-", *text) &&
           strlen(text) <= LONGEST_TAG;
}

static bool is_registry_host(const char *text)
{
    const char *end = text + strspn(text, LOWER_AND_DIGITS UPPER ".-");
    if (*text == '[') {
        end = text + 1 + strspn(text + 1, "0123456789abcdefABCDEF:");
        if (*end++ != ']')
            return false;
    }
    return end > text && !strchr(".-", *text) && strlen(text) <= LONGEST_HOST &&
           (!*end || (*end == ':' && is_made_of(end + 1, "0123456789")));
}

/* Ends `text` at its first `mark`, and gives what follows, or NULL. */
static char *cut_at(char *text, char mark)
{
    char *at = strchr(text, mark);
    if (at)
        *at++ = '\0';
    return at;
}

bool mr_names_registry(const char *text)
{
    size_t size = strcspn(text, "/");
    return text[size] && (strcspn(text, ".:" UPPER) < size || mr_after(text, "localhost/"));
}

/* NULL if there is none. */
static const char *fault_in_name(const char *text, const char *host, const char *repository,
                                 const char *tag)
{
    const char *scheme_end = strstr(text, "://");
    if (scheme_end)
        return mr_format("leave out %.*s://", (int)MR_MIN(scheme_end - text, LONGEST_TAG), text);
    if (*text && text[strlen(text) - 1] == '/')
        return "it must not end with /";
    if (!is_registry_host(host))
        return "its registry must be a host's name or address, and any port a number";
    if (strpbrk(repository, UPPER))
        return "its repository must be in lower case";
    if (!is_repository(repository))
        return mr_format(
            "its repository must be letters and digits, joined by . _ - or /, and at most %d long",
            LONGEST_REPOSITORY);
    if (tag && !is_tag(tag))
        return mr_format(
            "its tag must be 1 to %d letters, digits, _ . or -, and not start with . or -",
            LONGEST_TAG);
    return NULL;
}

int mr_reference_parse(const char *text, mr_reference *out)
{
    char *repository = mr_strdup(text);
    const char *digest = cut_at(repository, '@'), *host = "docker.io";
    if (mr_names_registry(repository)) {
        host = repository;
        repository = cut_at(repository, '/');
    }
    const char *tag = cut_at(repository, ':');
    const char *fault = fault_in_name(text, host, repository, tag);
    if (fault)
        return mr_fail(MOOR_INVALID, "that is not an image's name: %s", fault);
    if (digest && !mr_is_digest(digest))
        return mr_fail(MOOR_INVALID, "the @ must come before sha256: and 64 digits");
    if (mr_equal(host, "index.docker.io"))
        host = "docker.io";
    if (mr_equal(host, "docker.io") && !strchr(repository, '/'))
        repository = mr_format("library/%s", repository);
    const char *version = digest ?: tag ?: "latest";
    *out = (mr_reference){host, repository, version,
                          mr_format("%s/%s%c%s", host, repository, digest ? '@' : ':', version),
                          .lacks_tag = !digest && !tag};
    return 0;
}
