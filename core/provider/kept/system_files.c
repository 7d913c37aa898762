/*
 * Distributions move part of each program to /etc and /var, and leave links in /usr. The rest of
 * those folders describes the host, and following every link would bring secrets too: Debian's lead
 * to /etc/environment and to Maven's settings.xml. So what comes in is listed.
 */
#include "provider/kept/system_files.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/fd.h"
#include "keeper/keeper.h"

/* Each copy takes a descriptor while the sandbox starts, and memory for as long as it runs. */
enum { MOST_COPIES = 600, LARGEST_COPY = 1 << 20, DEEPEST_COPY = 8 };

/* These have no place for a secret, so they are mounted as they are. */
static const char *const mounted_paths[] = {
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/ghostscript",
    "/etc/libreoffice/registry",
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/certs",
    "/etc/sgml",
    "/etc/ssl/certs",
    "/etc/texlive",
    "/etc/texmf",
    "/etc/xml",
    "/var/cache/fontconfig",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/ghostscript",
    "/var/lib/libreoffice/share",
    "/var/lib/sgml-base",
    "/var/lib/texmf",
    "/var/lib/xml-core",
    NULL,
};

/* Nor have these, but bwrap reads the whole table of mounts for each that it makes. */
static const char *const plain_files[] = {
    "/etc/debian_version", "/etc/ld.so.cache",     "/etc/locale.alias",
    "/etc/mime.types",     "/etc/os-release",      "/etc/protocols",
    "/etc/services",       "/etc/ssl/openssl.cnf", NULL,
};

/*
 * Settings, which are copied file by file unless they hold a secret. A mount would also show one
 * that is added later. Left out on purpose, as the usual places for logins: maven/settings.xml,
 * R/Renviron.site, R/Rprofile.site, npmrc, pip.conf and gitconfig.
 */
static const char *const copied_patterns[] = {
    "/etc/ImageMagick-*",
    "/etc/R/{Makeconf,Renviron,ldpaths,repositories}",
    "/etc/X11/rgb.txt",
    "/etc/bazel.bazelrc",
    "/etc/chromium.d",
    "/etc/emacs",
    "/etc/fpc*.cfg",
    "/etc/groff",
    "/etc/groovy",
    "/etc/java",
    "/etc/java-*",
    "/etc/ld.so.conf{,.d}",
    "/etc/libreoffice/{psprint.conf,sofficerc}",
    "/etc/lsb-release",
    "/etc/luarocks",
    "/etc/magic",
    "/etc/matplotlibrc",
    "/etc/maven/{m2.conf,logging,toolchains.xml}",
    "/etc/mono",
    "/etc/ocamlfind.conf",
    "/etc/octave*",
    "/etc/papersize",
    "/etc/perl/XML",
    "/etc/php/*/{cli,mods-available}",
    "/etc/php.{ini,d}",
    "/etc/postgresql-common/user_clusters",
    "/etc/python3*",
    "/etc/vim",
    NULL,
};

/* A program that is built for /usr or /usr/local keeps its logins there. */
#define LOGINS_IN_USR "/usr{,/local}/etc/{npmrc,pip.conf,gitconfig,gemrc}"

static bool names_a_secret(const char *name)
{
    MR_EACH (const char, word,
             MOOR_LIST("password", "passwd", "_pw", "secret", "token", "_auth", "credential",
                       "license", "apikey", "api_key", "extraheader"))
        if (strcasestr(name, word))
            return true;
    return false;
}

static bool has_url_with_login(const char *line)
{
    for (const char *url = line; (url = strstr(url, "://"));) {
        url += strlen("://");
        if (url[strcspn(url, "@/ \t")] == '@')
            return true;
    }
    return false;
}

static bool is_empty_or_switch(const char *value)
{
    value += strspn(value, " \t\r\"'");
    return !*value || mr_contains(MOOR_LIST("true", "false", "On", "Off", "0", "1"), value);
}

/* As in NAME=VALUE, which most settings are, and most connection strings within them. */
static bool assigns_a_secret(const char *line)
{
    for (const char *name = line, *sign; (sign = strchr(name, '=')); name = sign + 1)
        if (!is_empty_or_switch(sign + 1) && names_a_secret(mr_memdup(name, (size_t)(sign - name))))
            return true;
    return false;
}

/* Comments do not count, since they are full of examples. */
static bool holds_a_secret(const char *path)
{
    MR_SCOPE;
    mr_bytes text;
    if (mr_read_file(path, LARGEST_COPY, &text))
        return true;
    for (char *rest = (char *)text.data, *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (!strchr("#;", *line) && (has_url_with_login(line) || assigns_a_secret(line)))
            return true;
    }
    return false;
}

static mr_list *matching_paths(const char *pattern)
{
    mr_list *paths = mr_list_new();
    glob_t found = {0};
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        MR_EACH (const char, path, found.gl_pathv)
            mr_list_add(paths, mr_strdup(path));
    globfree(&found);
    return paths;
}

/* bwrap would make the missing parents for their owner alone. */
static void add_system_entry(mr_system_files *files, const char *path, const char *const *how)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *parent = mr_memdup(path, (size_t)(slash - path));
        if (!mr_table_get(files->made, parent))
            mr_list_extend(files->args, MOOR_LIST("--dir", parent));
        mr_table_set(files->made, parent, parent);
    }
    mr_list_extend(files->args, how);
    mr_list_add(files->args, path);
}

void mr_system_files_copy(mr_system_files *files, const char *source, const char *path)
{
    const char *fd = mr_format("%zu", MR_KEEPER_FIRST_OPENED_FD + files->opened->count);
    add_system_entry(files, path, MOOR_LIST("--perms", "0644", "--file", fd));
    mr_list_add(files->opened, source);
}

/* What only some may read is secret, even if this host may. */
static bool is_for_everyone(const struct stat *entry)
{
    return (entry->st_mode & S_IROTH) && (!S_ISDIR(entry->st_mode) || (entry->st_mode & S_IXOTH));
}

/* A link stays one, so it leads only to what the sandbox has anyway. */
static void copy_settings(mr_system_files *files, const char *path, int depth)
{
    struct stat entry;
    if (lstat(path, &entry) < 0 || !is_for_everyone(&entry) || strstr(path, "password") ||
        files->opened->count >= MOST_COPIES)
        return;
    char target[PATH_MAX];
    ssize_t size = S_ISLNK(entry.st_mode) ? readlink(path, target, sizeof target) : 0;
    if (size > 0)
        add_system_entry(files, path, MOOR_LIST("--symlink", mr_memdup(target, (size_t)size)));
    if (S_ISREG(entry.st_mode) && !holds_a_secret(path))
        mr_system_files_copy(files, path, path);
    DIR *folder = S_ISDIR(entry.st_mode) && depth ? mr_open_folder(AT_FDCWD, path) : NULL;
    for (const char *name; folder && (name = mr_next_name(folder));)
        copy_settings(files, mr_format("%s/%s", path, name), depth - 1);
}

mr_system_files mr_system_files_find(void)
{
    mr_system_files files = {mr_list_new(), mr_list_new(), mr_table_new()};
    struct stat entry;
    MR_EACH (const char, path, mounted_paths)
        if (stat(path, &entry) == 0 && is_for_everyone(&entry))
            add_system_entry(&files, path, MOOR_LIST("--ro-bind", path));
    MR_EACH (const char, path, plain_files)
        if (stat(path, &entry) == 0 && is_for_everyone(&entry))
            mr_system_files_copy(&files, path, path);
    MR_EACH (const char, pattern, copied_patterns)
        MR_EACH (const char, path, mr_items(matching_paths(pattern)))
            copy_settings(&files, path, DEEPEST_COPY);
    MR_EACH (const char, path, mr_items(matching_paths(LOGINS_IN_USR)))
        if (lstat(path, &entry) == 0 && S_ISREG(entry.st_mode) && holds_a_secret(path))
            mr_list_extend(files.args, MOOR_LIST("--dev-bind", "/dev/null", path));
    /* /usr/share/zoneinfo/localtime leads here. Where the host is, is none of its business. */
    add_system_entry(&files, "/etc/localtime", MOOR_LIST("--symlink", "/usr/share/zoneinfo/UTC"));
    return files;
}

bool mr_is_system_path(const char *path)
{
    MR_EACH (const char, system, mounted_paths)
        if (mr_paths_overlap(path, system))
            return true;
    MR_EACH (const char, system,
             MOOR_LIST("/bin", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/proc", "/sbin"))
        if (mr_paths_overlap(path, system))
            return true;
    return mr_paths_overlap(path, "/usr") && !mr_after(path, "/usr/src/");
}
