"""Reads session `s` while its driver hangs: hung_host.py SANDBOX_FOLDER COMMAND."""

import subprocess
import sys
import time
from pathlib import Path

import moorage

folder, command = Path(sys.argv[1]), sys.argv[2]


def read(client):
    session = client.attach("s", deadline=4)
    print(session.turn("done").result(deadline=4).text)
    print(session.history(deadline=4).messages[1].text)


with moorage.Client() as client:
    following = client.attach("s")
    (folder / "workspace/go").touch()
    while not (folder / "home/hanging").exists():
        time.sleep(0.02)
    read(client)

    # Another host moves the session on, so that what the driver knows of it is out of date.
    (folder / "home/.local/bin/tail").unlink()
    subprocess.run([command, "run", "--session", "s", "hi"], capture_output=True, check=True)
    read(client)
