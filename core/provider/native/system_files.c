/*
 * Distributions move part of each program to /etc and /var, and leave links in /usr. The rest of
 * those folders describes the host, and following every link would bring secrets too: Debian's lead
 * to /etc/environment and to Maven's settings.xml. So what comes in is listed.
 */
#include "provider/native/system_files.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gateway/gateway.h"
#include "io/fd.h"
#include "keeper/keeper.h"

/* Each is looked at whenever a sandbox starts. */
enum { MOST_COPIES = 2000, LARGEST_SETTINGS = 1 << 20, LARGEST_COPY = 64 << 20, DEEPEST_COPY = 8 };

typedef struct {
    const char *path;
    mode_t type;
    bool may_be_secret;
} system_copy;

/* These have no place for a secret, so they are mounted as they are. */
static const char *const mounted_paths[] = {
    "/etc/alternatives",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/ghostscript",
    "/etc/libreoffice/registry",
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/certs",
    "/etc/ssl/certs",
    "/etc/texlive",
    "/etc/texmf",
    "/var/cache/fontconfig",
    "/var/lib/gems",
    "/var/lib/ghc",
    "/var/lib/ghostscript",
    "/var/lib/libreoffice/share",
    "/var/lib/sgml-base",
    "/var/lib/texmf",
    NULL,
};

/* Nor have these, but they are small, and bwrap reads the whole table of mounts for each it makes.
 */
static const char *const plain_paths[] = {
    "/etc/ca-certificates",
    "/etc/debian_version",
    "/etc/ld.so.cache",
    "/etc/locale.alias",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/protocols",
    "/etc/services",
    "/etc/sgml",
    "/etc/ssl/openssl.cnf",
    "/etc/xml",
    NULL,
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
static bool holds_a_secret(mr_bytes text)
{
    MR_SCOPE;
    for (char *rest = mr_memdup(text.data, text.size), *line; (line = strsep(&rest, "\n"));) {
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

/* What only some may read is secret, even if this host may. */
static bool is_for_everyone(const struct stat *entry)
{
    return (entry->st_mode & S_IROTH) && (!S_ISDIR(entry->st_mode) || (entry->st_mode & S_IXOTH));
}

static void note_copy(mr_system_files *files, system_copy copy, const struct stat *entry)
{
    mr_list_add(files->copied, mr_memdup(&copy, sizeof copy));
    mr_buf_add(files->stamp, copy.path, strlen(copy.path) + 1);
    if (!entry || S_ISDIR(entry->st_mode))
        return;
    const int64_t version[] = {(int64_t)entry->st_ino, entry->st_size, entry->st_ctim.tv_sec,
                               entry->st_ctim.tv_nsec};
    mr_buf_add(files->stamp, version, sizeof version);
}

/* A link stays one, so it leads only to what the sandbox has anyway. A plain path is followed. */
static void find_copies(mr_system_files *files, const char *path, bool may_be_secret, int depth)
{
    struct stat entry;
    int follow = !may_be_secret && depth == DEEPEST_COPY ? 0 : AT_SYMLINK_NOFOLLOW;
    if (fstatat(AT_FDCWD, path, &entry, follow) < 0 || !is_for_everyone(&entry) ||
        strstr(path, "password") || files->copied->count >= MOST_COPIES)
        return;
    note_copy(files, (system_copy){path, entry.st_mode & S_IFMT, may_be_secret}, &entry);
    DIR *folder =
        S_ISDIR(entry.st_mode) && depth ? mr_open_folder(AT_FDCWD, mr_format("%s/.", path)) : NULL;
    for (const char *name; folder && (name = mr_next_name(folder));)
        find_copies(files, mr_format("%s/%s", path, name), may_be_secret, depth - 1);
}

static bool is_a_login_file(const char *path)
{
    MR_SCOPE;
    struct stat entry;
    mr_bytes text;
    return lstat(path, &entry) == 0 && S_ISREG(entry.st_mode) &&
           (mr_read_file(path, LARGEST_SETTINGS, &text) || holds_a_secret(text));
}

mr_system_files mr_system_files_find(void)
{
    mr_system_files files = {mr_list_new(), mr_list_new(), mr_list_new(), mr_buf_new()};
    struct stat entry;
    MR_EACH (const char, path, mounted_paths) {
        if (stat(path, &entry) < 0 || !S_ISDIR(entry.st_mode) || !is_for_everyone(&entry))
            continue;
        mr_list_add(files.mounted, path);
        if (mr_after(path, "/etc/"))
            note_copy(&files, (system_copy){path, S_IFDIR}, NULL);
    }
    MR_EACH (const char, path, plain_paths)
        find_copies(&files, path, false, DEEPEST_COPY);
    MR_EACH (const char, pattern, copied_patterns)
        MR_EACH (const char, path, mr_items(matching_paths(pattern)))
            find_copies(&files, path, true, DEEPEST_COPY);
    MR_EACH (const char, path, mr_items(matching_paths(LOGINS_IN_USR)))
        if (is_a_login_file(path))
            mr_list_add(files.masked, path);
    return files;
}

/* Makes each folder on the way from `root` to `path`, for all to read whatever the umask is. */
static int make_way_for(const char *root, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *folder = mr_format("%s%.*s", root, (int)(slash - path), path);
        if (mkdir(folder, 0700) == 0 ? chmod(folder, 0755) < 0 : errno != EEXIST)
            return mr_fail_errno("cannot make %s", folder);
    }
    return 0;
}

/* What has gone or cannot be read since it was found is left out. */
static int write_copy(const system_copy *copy, const char *root)
{
    MR_SCOPE;
    const char *target = mr_format("%s%s", root, copy->path);
    MR_TRY(make_way_for(root, mr_format("%s%s", copy->path, S_ISDIR(copy->type) ? "/" : "")));
    char link[PATH_MAX];
    ssize_t size = S_ISLNK(copy->type) ? readlink(copy->path, link, sizeof link) : 0;
    if (size > 0 && symlink(mr_memdup(link, (size_t)size), target) < 0)
        return mr_fail_errno("cannot make %s", target);
    if (!S_ISREG(copy->type))
        return 0;
    mr_bytes text;
    int code =
        mr_read_file(copy->path, copy->may_be_secret ? LARGEST_SETTINGS : LARGEST_COPY, &text);
    if (code)
        return code == MOOR_LIMIT || access(copy->path, R_OK) < 0 ? 0 : code;
    return copy->may_be_secret && holds_a_secret(text) ? 0 : mr_write_file(target, text, 0644);
}

static int write_text_in(const char *folder, const char *name, const char *text)
{
    return mr_write_file(mr_format("%s/%s", folder, name), mr_text(text), 0644);
}

int mr_system_files_write_names(const char *folder)
{
    const char *users =
        mr_format("root:x:0:0::/:/bin/sh\nagent:x:%d:%d::" MR_HOME_INSIDE ":/bin/sh\n",
                  MR_SANDBOX_UID, MR_SANDBOX_UID);
    MR_TRY(write_text_in(folder, "passwd", users));
    MR_TRY(write_text_in(folder, "group", mr_format("root:x:0:\nagent:x:%d:\n", MR_SANDBOX_UID)));
    return write_text_in(folder, "hosts", "127.0.0.1 localhost " MR_HOSTNAME "\n::1 localhost\n");
}

int mr_system_files_write(const mr_system_files *files, const char *root)
{
    const char *etc = mr_format("%s/etc", root);
    MR_TRY(make_way_for(root, "/etc/"));
    MR_EACH (const system_copy, copy, mr_items(files->copied))
        MR_TRY(write_copy(copy, root));
    MR_TRY(mr_system_files_write_names(etc));
    MR_TRY(write_text_in(etc, "resolv.conf", "")); /* a place for the host's */
    /* /usr/share/zoneinfo/localtime leads here. Where the host is, is none of its business. */
    if (symlink("/usr/share/zoneinfo/UTC", mr_format("%s/localtime", etc)) < 0)
        return mr_fail_errno("cannot write in %s", etc);
    return 0;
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
