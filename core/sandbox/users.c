#include "sandbox/users.h"

#define ACCOUNT_INITIALS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { LONGEST_ACCOUNT_NAME = 32 };

/*
 * USER COMMAND... The variables are inherited, so that no secret is on a command line. util-linux's
 * `su` would take the terminal away, and BusyBox's `setpriv` cannot change the user.
 */
static const char become_script[] =
    "m_user=$1 m_path=$PATH PATH=$PATH:/usr/bin:/bin; shift\n"
    "if [ \"$(id -u \"$m_user\")\" = \"$(id -u)\" ]; then PATH=$m_path; exec \"$@\"; fi\n"
    "eval \"m_home=~$m_user\"\n"
    "set -- sh -c 'export USER=\"$0\" LOGNAME=\"$0\" HOME=\"$1\" PATH=\"$2\"; shift 2; exec "
    "\"$@\"' "
    "\\\n"
    "  \"$m_user\" \"$m_home\" \"$m_path\" \"$@\"\n"
    "[ \"$(id -u)\" = 0 ] || exec sudo -n -E -u \"$m_user\" -- \"$@\"\n"
    "setpriv --help 2>&1 | grep -q reuid &&\n"
    "  exec setpriv --reuid \"$m_user\" --regid \"$(id -g \"$m_user\")\" --init-groups \"$@\"\n"
    "exec su -p -s /bin/sh -c 'exec \"$@\"' -- \"$m_user\" sh \"$@\"";

/* USER, then the words that become that user. */
static const char try_user_script[] =
    "id \"$1\" >/dev/null 2>&1 || { echo missing; exit; }\n"
    "shift; \"$@\" true >/dev/null 2>&1 || echo refused";

/* Each takes pairs of a user and a group, of which either may be empty. */
#define ACCOUNT_SCRIPT                                                                             \
    "PATH=$PATH:/usr/sbin:/sbin\n"                                                                 \
    "has_user() { [ -z \"$1\" ] || id \"$1\" >/dev/null 2>&1; }\n"                                 \
    "has_group() { [ -z \"$1\" ] || cut -d: -f1 /etc/group | grep -qxF \"$1\"; }\n"                \
    "joined() { [ -z \"$1\" ] || [ -z \"$2\" ] || id -Gn \"$1\" | tr ' ' '\\n' | grep -qxF "       \
    "\"$2\"; }\n"

static const char lacks_accounts_script[] = ACCOUNT_SCRIPT
    "while [ $# -gt 0 ]; do\n"
    "  has_user \"$1\" && has_group \"$2\" && joined \"$1\" \"$2\" || echo y; shift 2\n"
    "done";

static const char add_accounts_script[] = ACCOUNT_SCRIPT
    "if command -v useradd >/dev/null; then\n"
    "  add_group() { groupadd \"$1\"; }; join() { usermod -aG \"$2\" \"$1\"; }\n"
    "  add_user() { useradd -m -g \"$1\" -s /bin/sh \"$1\"; }\n"
    "else\n"
    "  add_group() { addgroup \"$1\"; }; join() { addgroup \"$1\" \"$2\"; }\n"
    "  add_user() { adduser -D -G \"$1\" -s /bin/sh \"$1\"; }\n"
    "fi\n"
    "while [ $# -gt 0 ]; do\n"
    "  has_group \"$2\" || add_group \"$2\" || exit\n"
    "  has_user \"$1\" || { { has_group \"$1\" || add_group \"$1\"; } && add_user \"$1\"; } || "
    "exit\n"
    "  joined \"$1\" \"$2\" || join \"$1\" \"$2\" || exit; shift 2\n"
    "done";

/* A name that passes is safe in shell text, and cannot be taken for an option or a number. */
static int check_account_name(const char *name, const char *field)
{
    size_t size = strspn(name, ACCOUNT_INITIALS "0123456789.-");
    if (strspn(name, ACCOUNT_INITIALS) && !name[size] && size <= LONGEST_ACCOUNT_NAME)
        return 0;
    return mr_fail(MOOR_INVALID,
                   "%s: \"%.100s\" is not a letter or _, then up to %d letters, digits, _, . or -",
                   field, name, LONGEST_ACCOUNT_NAME - 1);
}

int mr_command_as(const mr_sandbox *sandbox, const char *user, const char *const **argv)
{
    if (!user)
        return 0;
    MR_TRY(check_account_name(user, "user"));
    mr_list *words = mr_list_new(), *args = mr_list_new();
    mr_list_extend(words, MOOR_LIST("sh", "-c", become_script, "sh", user));
    mr_list_add(args, user);
    mr_list_extend(args, mr_items(words));

    mr_script script = {"trying a user", try_user_script, mr_items(args)};
    mr_bytes fault;
    MR_TRY(mr_sandbox_script(sandbox, &script, &fault));
    if (mr_equal(mr_trim(fault), "missing"))
        return mr_fail(MOOR_INVALID, "user: the sandbox has no user called %s", user);
    if (fault.size)
        return mr_fail(MOOR_UNSUPPORTED,
                       "cannot act as %s: this sandbox of the provider %s has neither root nor "
                       "`sudo` without a password",
                       user, sandbox->box.provider->name);
    mr_list_extend(words, *argv);
    *argv = mr_items(words);
    return 0;
}

int mr_scripts_as(mr_sandbox *sandbox, const char *user)
{
    return mr_command_as(sandbox, user, &sandbox->as_user);
}

static int list_accounts(const moor_add_accounts_options *options, mr_list *pairs)
{
    MR_EACH (const char, user, options->users) {
        MR_TRY(check_account_name(user, "users"));
        mr_list_extend(pairs, MOOR_LIST(user, ""));
    }
    MR_EACH (const moor_group, group, options->groups) {
        MR_TRY(check_account_name(group->name, "groups"));
        mr_list_extend(pairs, MOOR_LIST("", group->name));
        MR_EACH (const char, member, group->members) {
            MR_TRY(check_account_name(member, "members"));
            mr_list_extend(pairs, MOOR_LIST(member, group->name));
        }
    }
    return 0;
}

int mr_sandbox_add_accounts(mr_client *client, const moor_sandbox *self,
                            const moor_add_accounts_options *options)
{
    mr_list *pairs = mr_list_new();
    MR_TRY(list_accounts(options, pairs));
    mr_sandbox *sandbox;
    MR_TRY(mr_sandbox_load(client, self->id, &sandbox));
    if (!pairs->count)
        return 0;

    mr_script look = {"looking for accounts", lacks_accounts_script, mr_items(pairs)};
    mr_bytes lacking;
    MR_TRY(mr_sandbox_script(sandbox, &look, &lacking));
    if (!lacking.size)
        return 0;
    if (mr_equal(sandbox->box.provider->name, "local"))
        return mr_fail(MOOR_UNSUPPORTED, "cannot add accounts: the provider local has the host's");
    if (mr_scripts_as(sandbox, "root"))
        return mr_explain("cannot add accounts");
    mr_script add = {"adding accounts", add_accounts_script, mr_items(pairs)};
    return mr_sandbox_script(sandbox, &add, NULL);
}
