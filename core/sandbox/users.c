#include "sandbox/users.h"

#define ACCOUNT_INITIALS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { LONGEST_ACCOUNT_NAME = 32 };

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
    const char *const *become =
        mr_script_argv(&(mr_script){.text = mr_sh_users_become, MOOR_LIST(user)});

    mr_script script = {"trying a user", mr_sh_users_try, mr_concat(MOOR_LIST(user), become)};
    mr_bytes fault;
    MR_TRY(mr_sandbox_script(sandbox, &script, &fault));
    if (mr_equal(mr_trim(fault), "missing"))
        return mr_fail(MOOR_INVALID, "user: the sandbox has no user called %s", user);
    if (fault.size && sandbox->record.image && sandbox->box.provider->layers)
        return mr_fail(MOOR_UNSUPPORTED,
                       "cannot act as %s: in an image on %s, every command is root's", user,
                       sandbox->box.provider->name);
    if (fault.size)
        return mr_fail(MOOR_UNSUPPORTED,
                       "cannot act as %s: this sandbox of the provider %s has neither root nor "
                       "`sudo` without a password",
                       user, sandbox->box.provider->name);
    *argv = mr_concat(become, *argv);
    return 0;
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

int mr_sandbox_add_accounts(const mr_sandbox *sandbox, const moor_add_accounts_options *options)
{
    mr_list *args = mr_list_new();
    mr_list_add(args, "look");
    MR_TRY(list_accounts(options, args));
    if (args->count == 1)
        return 0;

    mr_script look = {"looking for accounts", mr_sh_users_accounts, mr_items(args)};
    mr_bytes lacking;
    MR_TRY(mr_sandbox_script(sandbox, &look, &lacking));
    if (!lacking.size)
        return 0;
    if (mr_equal(sandbox->box.provider->name, "local"))
        return mr_fail(MOOR_UNSUPPORTED, "cannot add accounts: the provider local has the host's");
    mr_sandbox as_root = *sandbox;
    if (mr_command_as(sandbox, "root", &as_root.as_user))
        return mr_explain("cannot add accounts");
    args->items[0] = "add";
    mr_script add = {"adding accounts", mr_sh_users_accounts, mr_items(args)};
    return mr_sandbox_script(&as_root, &add, NULL);
}
