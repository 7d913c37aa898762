"""OpenSSH's server in a private host.

Each user that is added is shut in a root file system of their own. The host `tunnelled` is reached
from any network, as a user who sees this machine's files.
"""

import socket
from pathlib import Path

from .private_host import PrivateHost, need

SERVER = """
ListenAddress 127.0.0.1:22
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/key.pub
ChrootDirectory /run/roots/%u
PidFile /run/sshd.pid
StrictModes no
UsePAM no
AcceptEnv *
PasswordAuthentication no
Match User admin
    ChrootDirectory none
"""

CLIENT = """
Host tunnelled
    User admin
    ProxyCommand {network} busybox nc 127.0.0.1 22
Host *
    HostName 127.0.0.1
    IdentityFile {folder}/key
    IdentitiesOnly yes
    UserKnownHostsFile {folder}/known_hosts
    StrictHostKeyChecking yes
"""

# USER UID TAR ROOT
ADD_USER = """
mkdir -p "$4" /run/roots/$1; tar -xf "$3" -C "$4"; mount --bind "$4" /run/roots/$1
cd /run/roots/$1; mount -t proc proc proc; mount --rbind /dev dev
mkdir -p home/$1; chown $2:$2 home/$1
echo "$1:*:$2:$2::/home/$1:/bin/sh" | tee -a etc/passwd >>/etc/passwd
"""


CUT = """
children() { cat /proc/$1/task/$1/children; }
for pid in $(children $(cat /run/sshd.pid)); do kill -9 $(children $pid) $pid || :; done
"""


class Sshd:
    def __init__(self, host: PrivateHost) -> None:
        need("sshd", "ssh")
        self.host = host
        self.folder = host.folder / "ssh"
        self.folder.mkdir(mode=0o755)
        for name in ("host_key", "key"):
            host.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name])
        public = (self.folder / "host_key.pub").read_text()
        (self.folder / "known_hosts").write_text(f"127.0.0.1 {public}")
        (self.folder / "sshd_config").write_text(SERVER.format(folder=self.folder))
        self.config = self.folder / "config"
        self.config.write_text(
            CLIENT.format(folder=self.folder, network=" ".join(host.network_prefix))
        )
        self._next_uid = 60000
        host.run(["sh", "-c", 'echo "admin:*:0:0::/var/tmp:/bin/sh" >>/etc/passwd'])
        host.run(["sh", "-c", "mkdir /run/sshd; chmod 755 /run"])  # as ChrootDirectory wants
        host.start("sshd", ["/usr/sbin/sshd", "-D", "-e", "-f", self.folder / "sshd_config"])
        with host.network():
            host.wait_for(
                "sshd", lambda: socket.create_connection(("127.0.0.1", 22)).close() is None
            )

    def add_user(self, name: str, image: Path) -> Path:
        """Returns the user's home, as this machine sees it."""
        root = self.folder / name
        self._next_uid += 1
        self.host.run(["sh", "-ec", ADD_USER, "sh", name, str(self._next_uid), image, root])
        return root / "home" / name

    def cut_connections(self) -> None:
        """The listener has a child for each connection, which has one that serves it."""
        self.host.run(["sh", "-c", CUT])
