"""Each kind of provider, with something in front of it that can turn silent, slow or dead.

A site serves one case. It has the `where` of `create_sandbox`, the scripted `agent`'s command, and
`faults`, which it asks about each request.
"""

import contextlib
import json
import os
import select
import signal
import socket
import threading
import time
from pathlib import Path

from command import AGENT, wait_until
from engines.kubernetes import BUSYBOX, NAMESPACE
from processes import Sleeper, keeper_of
from standin.e2b import E2b
from standin.faults import SLOW_SECONDS, Faults
from standin.proxy import Proxy
from standin.runtime import Runtime
from standin.sandbox_agent import TOKEN
from standin.tangle import Tangle

SERVICES = {"e2b": E2b, "runtime": Runtime, "tangle": Tangle}
IMAGE = "localhost/outages:1"


class Site:
    agent = "/opt/agent"
    pieces = 1  # how many times `faults` is asked in what is one request elsewhere
    ends_silence = True  # Moorage can tell its silence from long work

    def __init__(self, name, **options):
        self.name, self.faults = name, Faults()
        self.where = {"provider": name, "provider_options": options}

    def meet(self, box):
        """Is shown the case's sandbox."""

    def break_down(self, kind, requests):
        self.faults.break_down(kind, requests)

    def mend(self):
        self.faults.mend()


def hosted(case):
    name = case.chance.choice(case.operation.services or list(SERVICES))
    service = case.stack.enter_context(SERVICES[name](case.folder / "service"))
    [key] = [value for variable, value in service.env.items() if variable.endswith("KEY")]
    more = {"sandbox_url": service.url} if name == "e2b" else {}
    site = Site(name, url=service.url, api_key=key, **more)
    site.faults = service.faults
    return site


def sandbox_agent(case, server):
    proxy = case.stack.enter_context(Proxy(server.connect))
    site = Site("sandbox-agent", url=proxy.url, token=TOKEN)
    site.faults = proxy.faults
    return site


def plug_in(case):
    from provider import FolderProvider

    site, provider = Site("spoilt"), FolderProvider(case.folder / "made")
    site.agent, site.ends_silence = str(AGENT), False

    def spoilt(method):
        def call(argument):
            fault = site.faults.choose("")
            time.sleep(SLOW_SECONDS if fault == "slow" else 0)
            while fault == "silence" and site.faults.choose(""):
                time.sleep(0.2)
            if fault == "dead":
                raise case.library.UnavailableError("the service is dead")
            return method(argument)

        return call

    for name in ("create", "run", "destroy"):
        setattr(provider, name, spoilt(getattr(provider, name)))
    case.client.register_provider(site.name, provider)
    return site


class Keeper(Site):
    """Nothing stands between it and its host, so a request is taken to last two milliseconds."""

    ends_silence = False  # a command whose keeper is stopped seems to be still running

    def __init__(self, case):
        super().__init__(case.chance.choice(["bubblewrap", "local"]))
        self.pids, self.thread = [], None
        self.mended = threading.Event()
        if self.name == "local":
            self.agent = str(AGENT)
        else:
            self.where["mounts"] = [{"host": AGENT, "path": self.agent}]

    def meet(self, box):
        box.exec(["sh", "-c", f"setsid {(sleeper := Sleeper())} >/dev/null 2>&1 &"])
        sleeper.wait_for(1)
        self.keeper = keeper_of(sleeper)

    def break_down(self, kind, requests):
        if self.thread:
            return
        children = Path(f"/proc/{self.keeper}/task/{self.keeper}/children").read_text().split()
        # A request wakes a worker that was stopped, so the call must be left to need a new one.
        for pid in children:
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text() == "moorage-keeper\n":
                    os.kill(int(pid), signal.SIGKILL)
                    wait_until(lambda pid=pid: not Path(f"/proc/{pid}").exists())
        self.pids.append(os.pidfd_open(self.keeper))
        requests = max(requests - 1, 0)  # a small call would be over before any delay
        self.thread = threading.Thread(target=self.spoil, args=[kind, requests * 0.002])
        self.thread.start()
        time.sleep(0.01 if not requests else 0)

    def send(self, number):
        for pid in self.pids:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pid, number)

    def spoil(self, kind, delay):
        time.sleep(delay)
        self.send(signal.SIGSTOP)
        if kind == "dead":  # with a call in its hands, or the next would only start another
            time.sleep(0.1)
            self.send(signal.SIGKILL)
        while not self.mended.wait(SLOW_SECONDS if kind == "slow" else None):
            self.send(signal.SIGCONT)
            time.sleep(0.005)
            self.send(signal.SIGSTOP)
        self.send(signal.SIGCONT)

    def mend(self):
        self.mended.set()
        if self.thread:
            self.thread.join()
        while self.pids:
            os.close(self.pids.pop())


class Relay:
    """Passes bytes between a port of the loopback and what `connect` gives."""

    def __init__(self, case, connect):
        self.connect, self.faults, self.fault = connect, Faults(), None
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.closed = False
        case.stack.callback(self.close)
        threading.Thread(target=self.accept, daemon=True).start()

    def site(self, name, **options):
        site = Site(name, **options)
        site.faults, site.pieces = self.faults, 4
        return site

    def close(self):
        self.closed = True
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError), self.connect() as server:
            ready, has_lost = select.poll(), False
            ready.register(client, select.POLLIN)
            ready.register(server, select.POLLIN)
            while not self.closed and self.faults.outage() != "dead":
                if has_lost and not self.faults.outage():
                    return
                for fd, _ in ready.poll(500):
                    source, sink = (client, server) if fd == client.fileno() else (server, client)
                    data = source.recv(1 << 20)
                    fault = self.faults.choose("") if source is client else self.faults.outage()
                    has_lost |= fault == "silence"
                    if not data and has_lost and source is server:
                        ready.unregister(server)
                    elif not data or fault == "dead":
                        return
                    elif not has_lost:
                        time.sleep(SLOW_SECONDS if fault == "slow" else 0)
                        sink.sendall(data)


def inside(host, port):
    def connect():
        with host.network():
            return socket.create_connection(("127.0.0.1", port))

    return connect


def docker(case, engine):
    def connect():
        (connection := socket.socket(socket.AF_UNIX)).connect(str(engine.socket))
        return connection

    relay = Relay(case, connect)
    site = relay.site("docker", host=f"tcp://127.0.0.1:{relay.port}")
    site.where["image"] = IMAGE
    return site


def ssh(case, sshd):
    relay = Relay(case, inside(sshd.host, 22))
    config = case.folder / "ssh_config"
    config.write_text(f"HostKeyAlias 127.0.0.1\n{sshd.config.read_text()}")
    return relay.site("ssh", host="busy@box", port=str(relay.port), config=str(config))


def kubernetes(case, cluster, kubeconfig, lock=threading.Lock()):  # noqa: B008
    """Each case adds a context to the one file that $KUBECONFIG names."""
    relay = Relay(case, inside(cluster.host, 443))
    name = f"port-{relay.port}"
    server = {"server": f"https://127.0.0.1:{relay.port}", "certificate-authority": str(cluster.ca)}
    context = {"cluster": name, "user": "test", "namespace": NAMESPACE}
    with lock:
        config = json.loads(kubeconfig.read_text())
        config["clusters"].append({"name": name, "cluster": server})
        config["contexts"].append({"name": name, "context": context})
        (draft := kubeconfig.with_suffix(".new")).write_text(json.dumps(config))
        draft.replace(kubeconfig)
    site = relay.site("kubernetes", context=name)
    site.where["image"] = BUSYBOX
    return site
