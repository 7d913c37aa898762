"""A provider whose sandboxes are folders of this machine, with no isolation.

Run this file to put it through Moorage's provider checks.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import moorage


class FolderProvider(moorage.Provider):
    def __init__(self, root: Path) -> None:
        self.root = root

    def create(self, spec: moorage.SandboxSpec) -> moorage.SandboxLayout:
        if spec.mounts or spec.network not in (None, "host"):
            raise moorage.UnsupportedError("a folder has no mounts, and shares the host's network")
        workspace, home, state = (self.root / spec.id / name for name in ("work", "home", "state"))
        for folder in (workspace, home, state):
            folder.mkdir(parents=True)
        return moorage.SandboxLayout(workspace, home, state, network="host")

    def run(self, command: moorage.Command) -> moorage.CommandResult:
        folder = self.root / command.sandbox.id
        if not folder.is_dir():
            raise moorage.NotFoundError(f"there is no sandbox {command.sandbox.id}")
        env = {"PATH": os.defpath, "FOLDER_SANDBOX": command.sandbox.id}
        # Files, because a process left in the background would hold a pipe open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            code = subprocess.run(
                command.argv,
                input=command.input,
                stdout=stdout,
                stderr=stderr,
                cwd=folder,
                env=env,
                start_new_session=True,
            ).returncode
            stdout.seek(0)
            stderr.seek(0)
            code = code if code >= 0 else 128 - code
            return moorage.CommandResult(exit_code=code, stdout=stdout.read(), stderr=stderr.read())

    def destroy(self, sandbox: moorage.SandboxRef) -> None:
        marker = f"FOLDER_SANDBOX={sandbox.id}".encode()
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):  # it has gone, or is another user's
                if marker in Path("/proc", pid, "environ").read_bytes().split(b"\0"):
                    os.kill(int(pid), signal.SIGKILL)
        shutil.rmtree(self.root / sandbox.id, ignore_errors=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, moorage.Client(store="memory:") as client:
        client.register_provider("folder", FolderProvider(Path(root)))
        checks = list(client.check_provider("folder"))
    for check in checks:
        print("ok  " if check.ok else "FAIL", check.name, check.detail)
    sys.exit(not all(check.ok for check in checks))
