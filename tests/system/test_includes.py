"""Files that git ignores: those that `--include` brings in, and those that must stay out."""

from projects import COMMIT, copy, project, sh

__all__ = ["copy", "project", "sh"]


def test_included_files_come_in_and_never_go_out(moorage, sh, project):
    sh(
        f"""git init -q; printf 'node_modules\\n*.log\\n' >.gitignore
        mkdir web; touch web/app; {COMMIT}
        echo .env >~/ignored; git config --global core.excludesFile ~/ignored
        mkdir -p node_modules/a node_modules/old web/node_modules; echo 1 | tee .env x.log \\
            node_modules/a/i node_modules/old/i web/node_modules/i; ln -s a node_modules/l"""
    )
    plain = moorage.run("sandbox", "create", "--copy", project, "--include", "node_moduls")
    assert b"--include node_moduls names nothing" in plain.stderr
    assert b"ignores them: node_modules/, web/node_modules/, .env" in plain.stderr

    sandbox = moorage.sandbox("--copy", project, "--include", "node_modules", "--include", ".env")
    show = "find . -name .git -prune -o ! -type d -printf '%P ' | xargs -n1 | sort | xargs"
    assert moorage.sh(sandbox, show).split() == [
        *[".env", ".gitignore", "node_modules/a/i", "node_modules/l", "node_modules/old/i"],
        *["web/app", "web/node_modules/i"],
    ]
    moorage.sh(sandbox, "echo agent | tee .env node_modules/own")
    assert moorage.run("diff", sandbox).stdout == b""
    assert moorage.sh(sandbox, "git status --porcelain") == ""
    sh("rm -r node_modules/old; echo 2 >node_modules/a/i")
    moorage.run("refresh", sandbox)
    now = moorage.sh(sandbox, "ls node_modules; cat node_modules/l/i .env")
    assert now == "a\nl\nown\n2\nagent\n"


def test_what_was_included_comes_back_after_the_agent_cleans(moorage, sh, copy):
    then = "mkdir deps; touch deps/x local"
    includes = ["--include=deps", "--include=local"]
    sandbox = copy("printf 'deps\\nlocal' >.gitignore", *includes, then=then)
    moorage.sh(sandbox, "git clean -qfdx deps; echo agent >local")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "ls deps; cat local") == "x\nagent\n"


def test_an_environment_is_named_whole_unless_it_is_shared(moorage, sh, project):
    sh("/usr/bin/python3 -m venv --without-pip .venv; echo '*' >.venv/.gitignore")
    line = ["sandbox", "create", "--copy", project]
    assert b"ignores them: .venv/. To" in moorage.run(*line).stderr
    active = {"VIRTUAL_ENV": str(project / ".venv")}
    assert b"Left out" not in moorage.run(*line, "--toolchains", env=active).stderr


def test_a_list_that_is_replaced_says_what_it_drops(moorage, sh, project):
    line = ["sandbox", "create", "--key", "k", "--copy", project]
    moorage.run(*line, "--include", "a", "--allow-host", "a.example")
    said = moorage.run(*line, "--include", "b", "--allow-host", "b.example").stderr
    assert b"add: --include a\n" in said and b"add: --allow-host a.example\n" in said


def test_a_file_that_git_once_ignored_goes_in_only_once_it_is_tracked(moorage, sh, project, copy):
    sandbox = copy("touch a b .gitignore", then="echo key >.gitignore; echo secret >key")
    fork = moorage.run("sandbox", "fork", sandbox).stdout.decode().strip()
    sh("git stash -q")
    for each in (sandbox, fork):
        assert b"used to ignore them: key." in moorage.run("refresh", each).stderr
        assert moorage.sh(each, "ls") == "a\nb\n"
    sh("git add key")
    moorage.run("refresh", sandbox)
    assert moorage.sh(sandbox, "cat key") == "secret\n"


def test_an_ignored_file_that_moves_with_its_folder_stays_out(moorage, sh, copy):
    sandbox = copy("mkdir d; touch d/f; echo /d/key >.gitignore", then="echo secret >d/key")
    sh("git mv d e; mkdir new; echo plain >new/key")
    for _ in range(2):
        assert b"ignore them: e/key." in moorage.run("refresh", sandbox).stderr
    assert moorage.sh(sandbox, "ls e; cat new/key") == "f\nplain\n"
