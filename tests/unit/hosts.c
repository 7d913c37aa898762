#include "gateway/host_pattern.h"

#include "support.h"

Test(hosts, entries_cover_what_they_say)
{
    static const struct {
        const char *entry, *destination;
        bool covers;
    } cases[] = {
        {"Example.TEST.", "example.test:80", true},
        {"example.test", "EXAMPLE.test.:443", true},
        {"example.test", "a.example.test", false},
        {"example.test:443", "example.test:80", false},
        {"*.example.test", "a.b.example.test", true},
        {"*.example.test", "example.test", false},
        {"*.example.test", "badexample.test", false},
        {"10.0.0.0/9", "10.127.255.255", true},
        {"10.0.0.0/9", "10.128.0.0", false},
        {"10.0.0.0/8:22", "10.1.1.1:22", true},
        {"10.0.0.1", "[::ffff:10.0.0.1]:80", true},
        {"::/0", "10.0.0.1", false},
        {"0.0.0.0/0", "example.test", false},
        {"[fd00::/8]:443", "[fd12::1]", true},
        {"fd00::1", "[fd00::2]", false},
    };
    for (size_t i = 0; i < MR_COUNT(cases); i++) {
        mr_hosts entry, destination;
        cr_assert_null(mr_hosts_parse(cases[i].entry, &entry), "%s", cases[i].entry);
        cr_assert_null(mr_hosts_parse_one(cases[i].destination, 443, &destination));
        cr_expect_eq(mr_hosts_cover(&entry, &destination), cases[i].covers, "case %zu", i);
    }
}

Test(hosts, bad_entries_are_refused)
{
    MR_EACH (const char, text,
             MOOR_LIST("", ".", "*", "*.", "a..b", "a..", "a*.b", "a b", "a\nb", "a:0", "a:65536",
                       "a:", "1.2.3", "2130706433", "1.2.3.4/33", "1.2.3.4/", "[::1", "[::1]x",
                       "http://a", "a/b", "u@a"))
        cr_expect_not_null(mr_hosts_parse(text, &(mr_hosts){0}), "\"%s\"", text);
}

Test(hosts, private_addresses_are_known)
{
    mr_hosts address;
    MR_EACH (const char, text,
             MOOR_LIST("0.0.0.0", "127.9.9.9", "10.0.0.1", "172.31.0.1", "192.168.0.1",
                       "169.254.1.1", "100.64.0.1", "::", "::1", "fe80::1", "fd00::1",
                       "::ffff:127.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::")) {
        cr_assert_null(mr_hosts_parse(text, &address), "%s", text);
        cr_expect_not(mr_hosts_are_public(&address), "%s", text);
    }
    MR_EACH (const char, text, MOOR_LIST("203.0.113.1", "172.32.0.1", "2001:db8::1")) {
        cr_assert_null(mr_hosts_parse(text, &address));
        cr_expect(mr_hosts_are_public(&address), "%s", text);
    }
}
