"""Names that a shell would run, given wherever the command takes one."""

import secrets
from pathlib import Path


def check_names_stay_text(moorage, flags, agent, tmp_path, folder_option=False):
    """`flags` create a sandbox, in which `agent` is the scripted agent."""
    canary = f"/tmp/moorage-{secrets.token_hex(4)}"
    touch = f": >{canary}"
    name = f"-a b$({touch})`{touch}`';{touch};'\";{touch};\"*\\%s&|#é"
    value = f"{name}\n{touch}\n"
    hidden = value.replace("/tmp/", "/tmp/./")  # an option that is stored may not hold a secret
    source = tmp_path / name
    source.mkdir(parents=True)
    (source / "file").write_text("copied")

    options = [f"--label={name}={value}", f"--key={name}", f"--tenant={name}", f"--copy={source}"]
    options += [f"--env=PLAIN={value}", "--secret=HIDDEN"]
    options += [f"--option=folder=~/{name}"] if folder_option else []
    box = moorage.sandbox(*flags, *options, env={"HIDDEN": hidden})
    [info] = moorage.json("sandbox", "ls", f"--label={name}={value}", f"--tenant={name}")
    assert (info["id"], info["labels"]) == (box, {name: value})
    assert moorage.sh(box, 'cat file; printf %s "$PLAIN$HIDDEN"') == "copied" + value + hidden

    moorage.run("cp", source, f"{box}:{value}")
    show = ["sh", "-c", 'cat file; printf %s "$1"', "sh", value]
    shown = f"copied{value}".encode()
    assert moorage.run("exec", box, f"--cwd={value}", "--", *show).stdout == shown
    moorage.run("cp", f"{box}:{value}/file", source / "back")
    assert (source / "back").read_text() == "copied"

    moorage.run("journal", "start", box, f"--id={name}", f"--cwd={value}", "--", *show)
    assert moorage.run("journal", "follow", box, f"--id={name}").stdout == shown

    turn = [f"--session={name}", f"--turn={name}", f"--cwd={value}", f"--metadata=note={value}"]
    *_, last = moorage.json("run", "--sandbox", box, "--agent-command", agent, *turn, "sh cat file")
    assert last["result"]["text"] == "copied"
    assert [session["id"] for session in moorage.json("sessions")] == [name]
    moorage.run("sessions", "rm", "--", name)

    moorage.sh(box, "mkdir kept")
    moorage.run("cp", source, f"{box}:kept/{name}")
    saved = moorage.run("sandbox", "snapshot", box, f"--tag={name}", f"--path=kept/{name}")
    moorage.sh(box, "rm -r kept")
    moorage.run("sandbox", "revert", box, saved.stdout.decode().strip())
    assert moorage.run("exec", box, f"--cwd=kept/{name}", "--", *show).stdout == shown

    for refused in f"--allow-host={name}", f"--option=host={name}", f"--env={name}=x":
        assert moorage.run("sandbox", "create", *flags, refused, status=None).returncode in (1, 2)

    # The second half shows that the sandbox could have made it.
    assert moorage.sh(box, f"ls {canary}; {touch} && rm {canary} && echo clean") == "clean\n"
    moorage.run("sandbox", "rm", box)
    assert not Path(canary).exists()
