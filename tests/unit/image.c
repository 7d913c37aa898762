#include <stdlib.h>

#include "image/login.h"
#include "image/registry.h"
#include "io/fd.h"
#include "support.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* Names are only parsed here. */
static const char *full_name(const char *text)
{
    mr_reference reference;
    return mr_reference_parse(text, &reference) ? "invalid" : reference.name;
}

TASK_TEST(image, names_follow_dockers_rules)
{
    CHECK_TEXT(full_name("debian"), "docker.io/library/debian:latest");
    CHECK_TEXT(full_name("index.docker.io/debian:12.1"), "docker.io/library/debian:12.1");
    CHECK_TEXT(full_name("team/a.b__c---d_e:V_1"), "docker.io/team/a.b__c---d_e:V_1");
    CHECK_TEXT(full_name("localhost:5000"), "docker.io/library/localhost:5000");
    CHECK_TEXT(full_name("localhost/x"), "localhost/x:latest");
    CHECK_TEXT(full_name("[::1]:5000/x/y:1"), "[::1]:5000/x/y:1");
    CHECK_TEXT(full_name("images.test/x:1@" DIGEST), "images.test/x@" DIGEST);
    MR_EACH (const char, text,
             MOOR_LIST("", "Debian", "x:", "x:-1", "/x", "x/", "a//b", "a/../b", "./x", "a___b",
                       "x?y", "x y", "x@sha256:00", "u:p@images.test/x", "images.test:x/y", "[/x",
                       "https://images.test/x", "images.test#/x"))
        CHECK_TEXT(full_name(text), "invalid");
    return 0;
}

TASK_TEST(image, the_login_for_names_with_no_host_goes_to_no_other_registry)
{
    const char *folder = scratch_folder();
    const char *logins = "{\"auths\":{\"docker.io\":{\"identitytoken\":\"dummy\"}}}";
    mr_registry_login login;
    setenv("DOCKER_CONFIG", folder, 1);
    MR_TRY(mr_write_file(mr_format("%s/config.json", folder), mr_text(logins), 0600));
    MR_TRY(mr_registry_login_find(full_name("team/x"), &login));
    CHECK_TEXT(login.token, "dummy");
    MR_EACH (const char, name, MOOR_LIST("Capital/x", "localhost/x", "[::1]/x", "images.test/x")) {
        MR_TRY(mr_registry_login_find(full_name(name), &login));
        CHECK(!login.token);
    }
    return 0;
}

TASK_TEST(image, a_challenge_may_quote_commas_and_quotes)
{
    const char *text = "Bearer error=\"realm=\\\"no\\\"\", Realm=\"a,b\",service=plain,scope=\"x";
    CHECK_TEXT(mr_challenge_get(text, "realm"), "a,b");
    CHECK_TEXT(mr_challenge_get(text, "service"), "plain");
    CHECK_TEXT(mr_challenge_get(text, "scope"), "x");
    CHECK(!mr_challenge_get(text, "Bearer"));
    return 0;
}
