"""The kubernetes provider on two nodes, with only the rights of deploy/kubernetes/rbac.yaml."""

import base64
import json
import shutil
import subprocess
import tarfile
import time

import chaos
import pytest
from command import BUILD, ROOT, install_agent, json_lines, share_agents, wait_until
from engines.agent_images import glibc_image
from engines.images import Rootfs
from engines.kubernetes import BUSYBOX, SERVER, SERVICE_ADDRESS, SYSCTLS, pod_name, running_cluster
from engines.postgres import Postgres, programs
from engines.private_host import Unavailable
from model import CLOSING, Model
from suite import Fixtures, Suite, Target, check_a_revert_ends_a_daemon_that_hides
from testbed import check_testbed, image_with_testbed

pytestmark = pytest.mark.slow

TEMPLATE = """
apiVersion: v1
kind: Pod
metadata:
  labels: {from: template}
spec:
  nodeSelector: {kubernetes.io/hostname: node2}
  securityContext: {runAsUser: 1000}
  containers:
    - name: helper
      image: &image localhost/busybox:1
      command: [sh, -c, "echo from the helper >/shared/note; sleep 9999"]
      volumeMounts: &mounts [{name: shared, mountPath: /shared}]
    - name: sandbox
      image: *image
      env: [{name: COLOUR, value: green}]
      volumeMounts: *mounts
  volumes: [{name: shared, emptyDir: {}}]
"""

# It gives the tokens in the file `tokens` in turn, and the last one from then on.
PLUGIN = """#!/bin/sh
cd "${0%/*}"; echo "$1 $GREETING $KUBERNETES_EXEC_INFO" >>calls
token=$(head -n "$(wc -l <calls)" tokens | tail -n 1)
echo '{"kind":"ExecCredential","status":{"token":"'$token'","expirationTimestamp":"'$2'"}}'
"""


def host_sysctls():
    return subprocess.check_output(["cat", *SYSCTLS], cwd="/proc/sys")


@pytest.fixture(scope="module")
def cluster():
    before = host_sysctls()
    try:
        with running_cluster() as cluster:
            yield cluster
    except Unavailable as reason:
        pytest.skip(str(reason))
    assert host_sysctls() == before


@pytest.fixture
def target(cluster):
    return Target(
        "kubernetes",
        env={"KUBECONFIG": str(cluster.kubeconfig)},
        image=BUSYBOX,
        prefix=cluster.host.network_prefix,
        count=lambda: len(cluster.pods()),
        patience=0.5,
        streams=True,
    )


def refusal(moorage, target, *options):
    done = moorage.run("sandbox", "create", *target.flags(), *options, status=None)
    assert done.returncode and moorage.json("sandbox", "ls") == []
    return done.stderr.decode()


def template(tmp_path, spec):
    (tmp_path / "pod.json").write_text(json.dumps({"spec": spec}))
    return "--option", f"pod_template={tmp_path}/pod.json"


def statuses(moorage):
    return [info["status"] for info in moorage.json("sandbox", "ls")]


class TestPods(Suite):
    def test_a_revert_ends_a_daemon_that_hides(self, moorage, sandbox):
        check_a_revert_ends_a_daemon_that_hides(moorage, sandbox)

    def test_the_defaults_are_safe(self, moorage, sandbox):
        status = moorage.sh(sandbox, "cat /proc/self/status")
        assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
        assert "serviceaccount" not in moorage.sh(sandbox, "cat /proc/mounts")

    def test_the_first_process_reaps_orphans_and_cannot_be_killed(self, moorage, sandbox):
        orphan = moorage.sh(sandbox, "sleep 0.2 >/dev/null 2>&1 & echo $!").strip()
        wait_until(lambda: moorage.sh(sandbox, f"[ -e /proc/{orphan} ] || echo reaped"))
        moorage.sh(sandbox, "kill 1; kill -9 1; kill -9 -1", status=None)
        assert moorage.sh(sandbox, "echo alive") == "alive\n"

    def test_options_and_a_template_shape_the_pod(self, moorage, target, cluster, tmp_path):
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
        cluster.apply({**runtime, "metadata": {"name": "plain"}})
        (tmp_path / "pod.yaml").write_text(TEMPLATE)
        target.image = None
        target.options = {
            "pod_template": f"{tmp_path}/pod.yaml",
            "runtime_class": "plain",
            "labels": "team=search, tier=low",
        }
        limits = ["--memory", str(64 << 20), "--cpus", "0.5", "--ttl", "3600"]
        sandbox = moorage.sandbox(*target.flags(), *limits)
        pod = cluster.pods()[pod_name(sandbox)]
        labels = {"from": "template", "team": "search", "tier": "low"}
        assert pod["metadata"]["labels"].items() >= labels.items()
        assert (pod["spec"]["nodeName"], pod["spec"]["runtimeClassName"]) == ("node2", "plain")
        resources = pod["spec"]["containers"][0]["resources"]
        assert resources["limits"] == {"cpu": "500m", "memory": str(64 << 20)}
        wait_until(lambda: moorage.sh(sandbox, "cat /shared/note", status=None))
        text = "id -u; echo $COLOUR; cat /shared/note; grep NoNewPrivs /proc/self/status"
        assert moorage.sh(sandbox, text) == "1000\ngreen\nfrom the helper\nNoNewPrivs:\t1\n"

    def test_the_example_template_works(self, moorage, target):
        target.options = {"pod_template": str(ROOT / "examples" / "kubernetes" / "pod.yaml")}
        sandbox = moorage.sandbox(*target.flags())
        assert moorage.sh(sandbox, "echo $CI $(id -u) $PWD") == "true 1000 /workspace\n"

    def test_a_pod_that_cannot_start_says_why(self, moorage, target, cluster, tmp_path):
        def why(spec, *options):
            return refusal(moorage, target, *template(tmp_path, spec), *options)

        before = set(cluster.pods())
        assert 'unknown field "spec.nodeSelecter"' in why({"nodeSelecter": {}})
        assert "violates PodSecurity" in why({"hostPID": True})
        assert 'RuntimeClass "none" not found' in why({}, "--option", "runtime_class=none")
        failing = {"name": "first", "image": BUSYBOX, "command": ["sh", "-c", "exit 7"]}
        assert "first ended with exit code 7" in why({"initContainers": [failing]})
        secret = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "lost", "key": "a"}}}
        assert 'secret "lost" not found' in why({"containers": [{"env": [secret]}]})
        waited = why({}, "--cpus", "5000", "--option", "start_timeout=5")
        assert "did not start in 5 s" in waited and "2 Insufficient cpu" in waited
        target.image = "localhost/missing:1"
        assert "ErrImageNeverPull" in why({"containers": [{"imagePullPolicy": "Never"}]})
        assert set(cluster.pods()) == before

    def test_what_it_cannot_do_is_refused(self, moorage, target, tmp_path):
        assert "NetworkPolicy" in refusal(moorage, target, "--network", "none")
        assert "allow" in refusal(moorage, target, "--allow-host", "example.test")
        assert "mounts:" in refusal(moorage, target, "--mount", f"{tmp_path}:/shared")
        assert "max_processes" in refusal(moorage, target, "--max-processes", "100")
        assert "forbidden" in refusal(moorage, target, "--option", "namespace=default")
        own = template(tmp_path, {"containers": [{"command": ["true"]}]})
        assert "cannot have a command" in refusal(moorage, target, *own)

    def test_a_deleted_pod_fails_its_turn(self, moorage, target, cluster):
        host = moorage.start("run", *target.scripted(), "--json", "say ready; hang")
        assert any(b"agent_message_chunk" in event for event in host.stdout)
        [sandbox] = moorage.json("sandbox", "ls")
        cluster.kubectl("delete", "pod", pod_name(sandbox["id"]), "--wait=false")
        result = json_lines(host.stdout.read())[-1]["result"]
        assert (result["status"], result["error"]["code"]) == ("failed", "not_found")
        why = f"{pod_name(sandbox['id'])} is gone: it was deleted"
        assert why in result["error"]["message"]
        assert statuses(moorage) == ["gone"]
        said = moorage.run("exec", sandbox["id"], "true", status=125).stderr.decode()
        assert why in said

    def test_a_time_to_live_holds_with_no_host(self, moorage, target, cluster):
        def phase(sandbox):
            time.sleep(0.5)
            return cluster.pods()[pod_name(sandbox)]["status"]["phase"]

        extended = moorage.sandbox(*target.flags(), "--ttl", "10")
        moorage.run("sandbox", "extend", extended, "--ttl", "3600")
        left = moorage.sandbox(*target.flags(), "--ttl", "10")
        wait_until(lambda: phase(left) == "Succeeded", 180)
        assert moorage.sh(extended, "echo alive") == "alive\n"
        assert [info["id"] for info in moorage.json("sandbox", "ls")] == [extended]
        assert pod_name(left) not in cluster.pods()

    def test_the_reaper_leaves_another_stores_pods(self, moorage, target, sandbox, tmp_path):
        elsewhere = {"MOORAGE_HOME": str(tmp_path / "other")}
        foreign = moorage.sandbox(*target.flags(), env=elsewhere)
        assert moorage.json("reap") == []
        assert moorage.sh(foreign, "echo alive", env=elsewhere) == "alive\n"
        moorage.run("sandbox", "rm", foreign, env=elsewhere)

    def test_the_reapers_job_is_valid(self, cluster):
        job = (ROOT / "deploy" / "kubernetes" / "reaper.yaml").read_text()
        assert "cronjob" in cluster.kubectl("create", "--dry-run=server", "-f", "-", input=job)

    def test_the_workspace_can_be_the_images(self, moorage, target, cluster, tmp_path):
        target.image = "localhost/testbed:1"
        cluster.load(target.image, image_with_testbed(tmp_path / "testbed.tar"))
        check_testbed(moorage, target.flags(), tmp_path / "project")

    def test_a_real_agent_does_its_task(self, moorage, target, cluster, tmp_path):
        install_agent("claude", tmp_path)
        share_agents(moorage.home)
        cluster.load("localhost/glibc:1", glibc_image(tmp_path / "glibc.tar"), nodes=(1,))
        with cluster.host.network():
            model = Model(address=SERVICE_ADDRESS)
        moorage.env.update(ANTHROPIC_API_KEY="dummy-key-0123456789", ANTHROPIC_BASE_URL=model.url)
        spec = {"nodeName": "node1"}
        target.image = "localhost/glibc:1"
        project = shutil.copytree(ROOT / "examples" / "sample", tmp_path / "project")
        line = ["run", *target.flags(), *template(tmp_path, spec), "--copy", project]
        line += ["--agent", "claude", "--session", "fix", "--permissions", "allow", "Fix the test"]
        with model:
            result = moorage.json(*line, timeout=600)[-1]["result"]
        assert result["text"].strip().endswith(CLOSING)
        assert b"+echo $(($1 + $2))" in moorage.run("diff", "fix").stdout
        assert "dummy-key" not in json.dumps(cluster.pods())


class TestCredentials(Fixtures):
    @pytest.fixture
    def works(self, moorage, sandbox, cluster, tmp_path):
        def reaches_the_pod(user, status=0):
            env = {"KUBECONFIG": str(cluster.write_kubeconfig(tmp_path / "config", user))}
            return moorage.run("exec", sandbox, "true", env=env, status=status).stderr.decode()

        return reaches_the_pod

    def test_tokens_and_certificates(self, works, cluster, tmp_path):
        (tmp_path / "token").write_text(f"{cluster.token}\r\n")
        works({"tokenFile": "token"})
        certificate, key = cluster.certify("system:serviceaccount:moorage:host", tmp_path)
        works({"client-certificate": certificate.name, "client-key": str(key)})
        data = [base64.b64encode(path.read_bytes()).decode() for path in (certificate, key)]
        works({"client-certificate-data": data[0], "client-key-data": data[1]})
        said = works({"token": "not-a-token"}, 125)
        assert "401" in said and "not-a-token" not in said
        assert 'User "nobody" cannot' in works({"token": cluster.admin_token, "as": "nobody"}, 125)

    def test_a_plug_in_is_run_when_its_token_expires_or_is_refused(
        self, moorage, target, cluster, tmp_path
    ):
        def calls(tokens, expiry):
            (tmp_path / "calls").write_text("")
            (tmp_path / "tokens").write_text("\n".join(tokens))
            plugin = {
                "apiVersion": "client.authentication.k8s.io/v1",
                "command": "./plugin",
                "args": ["one word", expiry],
                "env": [{"name": "GREETING", "value": "hello"}],
                "provideClusterInfo": True,
            }
            config = cluster.write_kubeconfig(tmp_path / "config", {"exec": plugin})
            moorage.sandbox(*target.flags(), env={"KUBECONFIG": str(config)})
            return (tmp_path / "calls").read_text().splitlines()

        (tmp_path / "plugin").write_text(PLUGIN)
        (tmp_path / "plugin").chmod(0o755)
        first, _ = calls(["revoked", cluster.token], "2999-01-01T00:00:00+02:00")
        info = json.loads(first.removeprefix("one word hello "))
        assert (info["kind"], info["spec"]["cluster"]["server"]) == ("ExecCredential", SERVER)
        assert len(calls([cluster.token], "2001-01-01T00:00:00Z")) >= 3

    def test_a_sandbox_is_sought_only_in_its_own_cluster(self, moorage, sandbox, cluster, tmp_path):
        other = cluster.write_kubeconfig(tmp_path / "other", {}, f"{SERVER}:1")
        said = moorage.run("sandbox", "rm", sandbox, env={"KUBECONFIG": str(other)}, status=1)
        assert f"the cluster at {SERVER}," in said.stderr.decode()
        renamed = tmp_path / "renamed"
        renamed.write_text(cluster.kubeconfig.read_text().replace('"test"', '"mine"'))
        paths = f"{tmp_path}/missing:{other}:{renamed}"
        assert moorage.sh(sandbox, "echo found", env={"KUBECONFIG": paths}) == "found\n"
        line = ["sandbox", "create", "--provider", "kubernetes", "--image", BUSYBOX]
        moorage.run(*line, "--option", "context=mine", env={"KUBECONFIG": paths})

    def test_a_host_in_a_pod_uses_its_service_account(self, moorage, sandbox, cluster, tmp_path):
        moorage.sh(sandbox, "echo made outside >note")
        with tarfile.open(tmp_path / "host.tar", "w") as tar:
            Rootfs(tar, {"usr/bin/moorage": BUILD / "moorage"}).copy("home/state", moorage.home)
        cluster.load("localhost/host:1", tmp_path / "host.tar", nodes=(1,))
        create = f"--provider kubernetes --option namespace=sandboxes --image {BUSYBOX}"
        text = f"""
            moorage exec {sandbox} cat note
            own=$(moorage sandbox create {create} --setup 'echo made inside >note' 2>/dev/null)
            moorage exec $own cat note; moorage sandbox rm $own
        """
        pod = {"spec": {"serviceAccountName": "host", "nodeName": "node1"}}
        run = ["run", "host", "-n", "moorage", "--image=localhost/host:1", "--restart=Never"]
        run += ["--env=MOORAGE_HOME=/home/state", f"--overrides={json.dumps(pod)}"]
        cluster.kubectl(*run, "--command", "--", "sh", "-ec", text)
        phase = ["get", "pod", "host", "-n", "moorage", "-o", "jsonpath={.status.phase}"]
        wait_until(lambda: cluster.kubectl(*phase) in ("Succeeded", "Failed"), 300)
        assert cluster.kubectl("logs", "host", "-n", "moorage") == "made outside\nmade inside\n"


class TestChaos(Fixtures):
    def test_every_log_ends_exact(self, moorage, target, cluster, tmp_path):
        if not programs():
            pytest.skip("PostgreSQL is not installed: run `ci/setup all`")
        with Postgres() as database:
            moorage.env["MOORAGE_STORE"] = database.url()
            try:
                chaos.survive(moorage, cluster, database, tmp_path, seed=1)
            finally:
                del moorage.env["MOORAGE_STORE"]
