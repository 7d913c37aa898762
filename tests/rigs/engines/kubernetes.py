"""Kubernetes with two nodes, in a private host: etcd, the API server, the scheduler, and for each
node containerd and a kubelet. With no controller manager, it runs only bare pods.

    with running_cluster() as cluster:      # or raises Unavailable
        cluster.kubectl("get", "pods")
"""

import contextlib
import hashlib
import io
import json
import platform
import re
import secrets
import ssl
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

from command import AGENT, ROOT

from .images import busybox_image
from .private_host import PrivateHost, Unavailable, need

TOOLS = (ROOT / "build" / "tools" / "kubernetes" / "bin").resolve()
NAMESPACE = "sandboxes"
SERVER = "https://127.0.0.1"
SERVICE_ADDRESS = "10.96.0.1"  # of the API server, for pods. They reach any port of the host there.
BUSYBOX = "localhost/busybox:1"  # on both nodes, with the scripted agent
PAUSE_IMAGE = "localhost/pause:1"
NODES = (1, 2)

# No namespace isolates these. The kubelet insists on them, so it is shown stand-ins.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
KUBELET = """
set -e
mount --make-private /proc; mount --bind -o ro /proc/sys /proc/sys
for name in $SYSCTLS; do mount --bind "$STAND_INS/$name" /proc/sys/$name; done
exec "$@"
"""
MAKE_CGROUP = """
for hierarchy in /sys/fs/cgroup/*; do mkdir $hierarchy/$1; done
for name in cpus mems; do
    cat /sys/fs/cgroup/cpuset/cpuset.$name >/sys/fs/cgroup/cpuset/$1/cpuset.$name
done
"""
CONTAINERD = """
version = 2
root = "{folder}/root"
state = "{folder}/state"
[grpc]
address = "{folder}/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{folder}/cni"
"""


def write_json(path: Path, value: object) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write_image(path: Path, name: str, rootfs: Path, entrypoint: list[str] | None) -> None:
    """As `docker save` would."""
    with rootfs.open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as tar:
        tar.add(rootfs, "layer.tar")
        for member, value in {"config.json": config, "manifest.json": manifest}.items():
            entry, content = tarfile.TarInfo(member), json.dumps(value).encode()
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


class Cluster:
    """It ends with its host. `kubeconfig` has only the rights of deploy/kubernetes/rbac.yaml."""

    def __init__(self, host: PrivateHost, pause_rootfs: Path) -> None:
        need("containerd", "ctr", "runc", "openssl", "socat")
        if not (TOOLS / "kubelet").exists() or not Path("/usr/lib/cni/bridge").exists():
            raise Unavailable("Kubernetes is not installed: run `ci/setup all`, with micromamba")
        self.host = host
        self.folder = host.folder / "k8s"
        self.folder.mkdir(mode=0o700)
        self.ca = self.folder / "tls.crt"
        self.ca_key = self.folder / "tls.key"
        self._make_keys()
        host.run(["ip", "address", "add", f"{SERVICE_ADDRESS}/32", "dev", "lo"])
        # On a busy machine the host's cgroup would get the share of one process, for eight daemons.
        host.run(["sh", "-c", "echo 8192 >/sys/fs/cgroup/cpu/cpu.shares"])
        self._start_etcd()
        for node in NODES:
            self._start_containerd(node)
        self.start_api_server()
        scheduler = [f"--kubeconfig={self.admin}", "--leader-elect=false", "--secure-port=0"]
        host.start("scheduler", [TOOLS / "kube-scheduler", *scheduler])
        self.load(PAUSE_IMAGE, pause_rootfs, ["sleep", "2147483647"])
        for node in NODES:
            self._start_kubelet(node)
        self._grant_rights()
        for node in NODES:
            self._await_node(node)

    def kubectl(self, *args: str | Path, **options: Any) -> str:
        """As the cluster's administrator, in the sandboxes' namespace."""
        return self.host.run([TOOLS / "kubectl", "--kubeconfig", self.admin, *args], **options)

    def apply(self, *objects: dict[str, Any]) -> None:
        everything = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "-f", "-", input=json.dumps(everything))

    def pods(self) -> dict[str, Any]:
        listing = json.loads(self._get(f"/api/v1/namespaces/{NAMESPACE}/pods"))
        return {pod["metadata"]["name"]: pod for pod in listing["items"]}

    def count_execs(self) -> int:
        """How many commands in pods have ended since the API server started."""
        pattern = r'^apiserver_request_total{.*subresource="exec".*} (\d+)$'
        return sum(map(int, re.findall(pattern, self._get("/metrics"), re.MULTILINE)))

    def load(
        self,
        name: str,
        rootfs: Path,
        entrypoint: list[str] | None = None,
        nodes: tuple[int, ...] = NODES,
    ) -> None:
        """Gives nodes an image, from a tar file of its root."""
        archive = self.folder / "image.tar"
        write_image(archive, name, rootfs, entrypoint)
        for node in nodes:
            socket = self._node(node) / "containerd.sock"
            self.host.run(["ctr", "-a", socket, "-n", "k8s.io", "images", "import", archive])
        archive.unlink()

    def write_kubeconfig(self, path: Path, user: dict[str, Any], server: str = SERVER) -> Path:
        cluster = {"server": server, "certificate-authority": str(self.ca)}
        context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": context}],
        }
        return write_json(path, config)

    def certify(self, user: str, folder: Path) -> tuple[Path, Path]:
        """A client certificate and its key."""
        certificate, key = folder / "client.crt", folder / "client.key"
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={user}".split()
        signer = ["-CA", self.ca, "-CAkey", self.ca_key]
        subprocess.run(
            ["openssl", *request, *signer, "-keyout", key, "-out", certificate], check=True
        )
        return certificate, key

    def start_api_server(self) -> None:
        options = {
            "etcd-servers": "http://127.0.0.1:2379",
            "secure-port": 443,
            "advertise-address": SERVICE_ADDRESS,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.ca,
            "tls-private-key-file": self.ca_key,
            "client-ca-file": self.ca,
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-key-file": self.ca_key,
            "service-account-signing-key-file": self.ca_key,
            "service-account-issuer": SERVER,
            "service-cluster-ip-range": "10.96.0.0/24",
            "kubelet-preferred-address-types": "InternalIP",
            "disable-admission-plugins": "TaintNodesByCondition",
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        self.host.start("api-server", [TOOLS / "kube-apiserver", *flags])
        self.host.wait_for("api-server", lambda: self._get("/readyz") == "ok")

    def stop_api_server(self) -> None:
        self.host.stop("api-server")

    def _get(self, path: str) -> str:
        """Much cheaper than kubectl. An OSError unless it succeeds."""
        context = ssl.create_default_context(cafile=self.ca)
        headers = {"Authorization": f"Bearer {self.admin_token}"}
        opener = build_opener(ProxyHandler({}), HTTPSHandler(context=context))
        with (
            self.host.network(),
            opener.open(Request(SERVER + path, None, headers), None, 60) as reply,
        ):
            return str(reply.read().decode())

    def _node(self, node: int) -> Path:
        return self.folder / f"node{node}"

    def _make_keys(self) -> None:
        names = f"subjectAltName=IP:127.0.0.1,IP:{SERVICE_ADDRESS}"
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext {names}".split()
        self.host.run(["openssl", *request, "-keyout", self.ca_key, "-out", self.ca])
        self.admin_token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,1,system:masters\n")
        self.admin = self.write_kubeconfig(self.folder / "admin", {"token": self.admin_token})

    def _start_etcd(self) -> None:
        """Its data is in memory, so that a busy disk does not stall the cluster."""
        self.host.start("etcd", [TOOLS / "etcd", "--data-dir", "/run/etcd"])

    def _start_containerd(self, node: int) -> None:
        folder = self._node(node)
        addresses = {
            "type": "host-local",
            "subnet": f"10.244.{node}.0/24",
            "routes": [{"dst": "0.0.0.0/0"}],
            "dataDir": str(folder / "ipam"),
        }
        bridge = {"type": "bridge", "bridge": f"cni{node}", "isGateway": True, "ipam": addresses}
        network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}
        write_json(folder / "cni" / "pods.conflist", network)
        config = folder / "containerd.toml"
        config.write_text(CONTAINERD.format(folder=folder, pause=PAUSE_IMAGE))
        self.host.start(f"containerd{node}", ["containerd", "-c", config])
        self.host.wait_for(f"containerd{node}", (folder / "containerd.sock").exists)

    def _start_kubelet(self, node: int) -> None:
        folder, address = self._node(node), f"10.200.0.{node}"
        self.host.run(["ip", "link", "add", folder.name, "up", "type", "bridge"])
        self.host.run(["ip", "address", "add", f"{address}/32", "dev", folder.name])
        self.host.run(["sh", "-ec", MAKE_CGROUP, "sh", folder.name])
        for name, value in SYSCTLS.items():
            write_json(folder / "sysctl" / name, value)
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": address,
            "readOnlyPort": 0,
            "healthzPort": 0,
            "containerRuntimeEndpoint": f"unix://{folder}/containerd.sock",
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupDriver": "cgroupfs",
            "cgroupRoot": f"/{folder.name}",
            "failSwapOn": False,
            "makeIPTablesUtilChains": False,
            "oomScoreAdj": 0,
            "volumePluginDir": str(folder / "volume-plugins"),
            "podLogsDir": str(folder / "pod-logs"),
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "1Mi"},
            "localStorageCapacityIsolation": False,
            "resolvConf": "",
        }
        flags = [
            f"--config={write_json(folder / 'kubelet.json', config)}",
            f"--kubeconfig={self.admin}",
            f"--root-dir={folder}/kubelet",
            f"--cert-dir={folder}/pki",
            f"--hostname-override={folder.name}",
            f"--node-ip={address}",
        ]
        own_mounts = ["unshare", "-m", "--propagation", "unchanged", "sh", "-c", KUBELET, "sh"]
        env = {"SYSCTLS": " ".join(SYSCTLS), "STAND_INS": str(folder / "sysctl")}
        self.host.start(f"kubelet{node}", [*own_mounts, TOOLS / "kubelet", *flags], env)

    def _await_node(self, node: int) -> None:
        path = f"/api/v1/nodes/node{node}"
        self.host.wait_for(f"kubelet{node}", lambda: '"KubeletReady"' in self._get(path))

    def _grant_rights(self) -> None:
        """It also makes what a controller manager would."""
        rbac = ROOT / "deploy" / "kubernetes" / "rbac.yaml"
        self.kubectl("apply", "-f", "-", input=rbac.read_text())
        authority = {"name": "kube-root-ca.crt", "namespace": "moorage"}
        self.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
            {
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": authority,
                "data": {"ca.crt": self.ca.read_text()},
            },
        )
        self.token = self.kubectl(
            "create", "token", "-n", "moorage", "host", "--duration=24h"
        ).strip()
        self.kubeconfig = self.write_kubeconfig(self.folder / "host", {"token": self.token})


@contextlib.contextmanager
def running_cluster() -> Iterator[Cluster]:
    with PrivateHost() as host:
        rootfs = busybox_image(host.folder / "busybox.tar", AGENT)
        cluster = Cluster(host, rootfs)
        cluster.load(BUSYBOX, rootfs)
        yield cluster


def pod_name(sandbox: str) -> str:
    return sandbox.replace("kubernetes/", "moorage-")
