"""A real Kubernetes cluster of one node, in namespaces of its own."""

import hashlib
import http.client
import io
import itertools
import json
import os
import platform
import shutil
import ssl
import tarfile
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import trustme

from support.machine import Host, can_host, output, root_file_system
from support.runtimes import IMAGE
from support.sshd import PATH

NAMESPACE, NODE = "agents", "node"
USERS = ("developer", "nobody")
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
PLUGINS = Path("/usr/lib/cni")
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
SPARE_VOLUMES, VOLUMES = 40, "/api/v1/persistentvolumes"
QPS = 1000
# kubelet writes these unless they have its values already, and no namespace would keep them from the real kernel.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}


def tools():
    """Where scripts/kubernetes-tools puts them."""
    return Path(os.environ["LAB"], "kubernetes/bin")


def write_image(path, name, layer, entrypoint=None):
    """An archive like that of `docker save`, since containerd imports no bare root file system."""
    with open(layer, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"Entrypoint": entrypoint},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [f"{name}:latest"], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w", dereference=True) as archive:
        archive.add(layer, "layer.tar")
        for member, value in (("config.json", config), ("manifest.json", manifest)):
            entry, data = tarfile.TarInfo(member), json.dumps(value).encode()
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


class Cluster(Host):
    @staticmethod
    def is_available():
        files = [PLUGINS / "bridge", *(tools() / name for name in PROGRAMS)]
        return can_host("containerd", "ctr", "runc") and all(file.exists() for file in files)

    def kubectl(self, *args, stdin=""):
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory}/cache"]
        return output(self.bin / "kubectl", *options, *args, stdin=stdin, env=self.env)

    def kubeconfig_for(self, user):
        """One of USERS, who may do nothing until a binding names them."""
        assert user in USERS, f"{user} is not one of {USERS}"
        return self._write_kubeconfig(user)

    def enforce(self, on):
        """Stands in for a network plug-in that enforces a policy of denying all. Such a plug-in lets ARP pass."""
        chain = "chain from_pods { type filter hook prerouting priority 0; ether type != arp drop; }"
        self._filter("bridge", chain if on else "")

    def _start(self):
        directory = Path(tempfile.mkdtemp(prefix="cluster-", dir=os.environ["LAB"]))
        self.callback(shutil.rmtree, directory)
        self.callback(self._remove_cgroups, directory)
        self.bin = tools()
        background = self.enter_context(ThreadPoolExecutor())
        self._boot(directory, {"PATH": f"{self.bin}:{PATH}", "HOME": str(directory)})
        self._prepare_node()
        self._start_containerd()
        self._start_api()
        images = background.submit(self._import_images)
        self._wait_for(lambda: self._answers("/readyz"))
        self._start_controllers()
        self._start_kubelet()
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self._request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": labels}})
        self._provide_volumes()
        images.result()
        self._wait_for(self._is_ready)

    def _prepare_node(self):
        self.pods = f"10.201.{self.number}"
        for name, value in KERNEL_SETTINGS.items():
            stand_in = self.directory / name.replace("/", ".")
            stand_in.write_text(f"{value}\n")
            self.run("mount", "--bind", stand_in, f"/proc/sys/{name}")
        for name in ("lib", "log"):
            (self.directory / name).mkdir()
            self.run("mount", "--bind", self.directory / name, f"/var/{name}")
        # A bridge with no address of its own takes a port's, and pods lose their gateway when that port goes.
        self.sh(f"""
            ip link add cni0 address 02:00:00:00:00:01 type bridge
            ip address add {self.pods}.1/24 dev cni0
            ip link set cni0 up
            ip route add default via {self.caller}""")
        # With a way back, nothing but the rules keeps a pod from the lab's servers.
        output("ip", "route", "add", f"{self.pods}.0/24", "via", self.address)
        self.enforce(True)

    def _start_containerd(self):
        addresses = {"type": "host-local", "subnet": f"{self.pods}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
        bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipam": addresses}
        (self.directory / "cni").mkdir()
        self._write("cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
        (self.directory / "containerd.toml").write_text(f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:latest"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{PLUGINS}"
conf_dir = "{self.directory}/cni"
""")
        self._spawn("containerd", f"--config={self.directory}/containerd.toml")

    def _import_images(self):
        image, draft = root_file_system().with_name("test-image.tar"), self.directory / "draft.tar"
        if not image.exists() or image.stat().st_mtime < root_file_system().stat().st_mtime:
            write_image(draft, IMAGE, root_file_system())
            draft.rename(image)
        with tarfile.open(draft, "w", dereference=True) as layer:
            layer.add(shutil.which("catatonit"), "pause")
        write_image(self.directory / "pause.tar", "pause", draft, ["/pause", "-P"])
        for archive in (self.directory / "pause.tar", image):
            self.run("ctr", "--namespace=k8s.io", "images", "import", archive)

    def _start_api(self):
        authority = trustme.CA()
        self.ca, self.certificate, key = (self.directory / name for name in ("ca.pem", "node.pem", "key.pem"))
        authority.cert_pem.write_to_path(self.ca)
        certificate = authority.issue_cert(self.address, common_name=NODE)
        certificate.private_key_and_cert_chain_pem.write_to_path(self.certificate)
        certificate.private_key_pem.write_to_path(key)
        self.tls = ssl.create_default_context(cafile=self.ca)
        tokens = ["admin-token,admin,admin,system:masters", *(f"{user}-token,{user},{user}" for user in USERS)]
        (self.directory / "tokens.csv").write_text("\n".join(tokens))
        self.kubeconfig = self._write_kubeconfig("admin")
        self._spawn("etcd", "--data-dir=/run/etcd", "--heartbeat-interval=10", "--election-timeout=100")
        # The API server would wait a second before it tried again.
        self._wait_for(lambda: "serving insecure client" in (self.directory / "etcd.log").read_text())
        self._spawn(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={self.address}",
            "--service-cluster-ip-range=10.202.0.0/24",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={key}",
            f"--kubelet-client-certificate={self.certificate}",
            f"--kubelet-client-key={key}",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--token-auth-file={self.directory}/tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=TaintNodesByCondition",  # a new node's taint takes seconds to go
            "--feature-gates=SizeBasedListCostEstimate=false",  # etcd is too old
        )

    def _start_controllers(self):
        common = ["--leader-elect=false", "--secure-port=0", f"--kubeconfig={self.kubeconfig}"]
        common += [f"--kube-api-qps={QPS}", f"--kube-api-burst={QPS}"]
        self._spawn("kube-scheduler", *common)
        self._spawn(
            "kube-controller-manager",
            *common,
            f"--root-ca-file={self.ca}",
            "--controllers=*,-node-lifecycle-controller",  # it would taint the node while that starts
            "--pvclaimbinder-sync-period=2s",  # for a claim that found no spare volume
            "--feature-gates=WatchListClient=false",  # etcd is too old
        )

    def _start_kubelet(self):
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
            "tlsCertFile": str(self.certificate),
            "tlsPrivateKeyFile": str(self.certificate),
            "authentication": {"x509": {"clientCAFile": str(self.ca)}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupsPerQOS": False,
            "enforceNodeAllocatable": [],
            "failCgroupV1": False,
            "failSwapOn": False,
            "oomScoreAdj": 0,
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            # However full the disk is, the image must stay and pods must run.
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "1Mi"},
            "maxPods": 110,
            "kubeAPIQPS": QPS,
            "kubeAPIBurst": QPS,
        }
        node = [f"--hostname-override={NODE}", f"--node-ip={self.address}"]
        self._spawn(
            "kubelet", f"--config={self._write('kubelet.json', config)}", f"--kubeconfig={self.kubeconfig}", *node
        )

    def _is_ready(self):
        namespace = f"/api/v1/namespaces/{NAMESPACE}"
        needs = [f"{namespace}/serviceaccounts/default", f"{namespace}/configmaps/kube-root-ca.crt"]
        if not all(self._answers(path) for path in [*needs, f"/api/v1/nodes/{NODE}"]):
            return False
        conditions = self._request("GET", f"/api/v1/nodes/{NODE}")["status"]["conditions"]
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    def _provide_volumes(self):
        """There is no provisioner, so a thread keeps spare volumes at hand and removes the used ones."""
        names, is_over = (f"volume-{number}" for number in itertools.count()), threading.Event()

        def keep_up():
            while not is_over.wait(0.5):
                with suppress(OSError):  # a busy API server is asked again in the next round
                    self._replace_volumes(names)

        self._replace_volumes(names)
        thread = threading.Thread(target=keep_up, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(is_over.set)

    def _replace_volumes(self, names):
        volumes = self._request("GET", VOLUMES)["items"]
        volumes = [each for each in volumes if "lab" in each["metadata"].get("labels", {})]
        for _ in range(SPARE_VOLUMES - sum("claimRef" not in each["spec"] for each in volumes)):
            self._add_volume(next(names))
        for volume in volumes:
            if volume["status"]["phase"] == "Released":
                self._request("DELETE", f"{VOLUMES}/{volume['metadata']['name']}")
                shutil.rmtree(volume["spec"]["local"]["path"], ignore_errors=True)

    def _add_volume(self, name):
        path = self.directory / "volumes" / name
        path.mkdir(0o755, parents=True)
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "20Gi"},
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        self._request("POST", VOLUMES, {"metadata": {"name": name, "labels": {"lab": "pool"}}, "spec": spec})

    def _request(self, method, path, body=None):
        headers = {"Authorization": "Bearer admin-token", "Content-Type": "application/json"}
        with closing(http.client.HTTPSConnection(self.address, 6443, timeout=30, context=self.tls)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status >= 300:
            raise OSError(f"{method} {path}: {response.status} {text}")
        return json.loads(text) if response.getheader("Content-Type") == "application/json" else text

    def _answers(self, path):
        with suppress(OSError):
            return self._request("GET", path)
        return False

    def _write(self, name, value):
        (self.directory / name).write_text(json.dumps(value))
        return self.directory / name

    def _write_kubeconfig(self, user):
        cluster = {"server": f"https://{self.address}:6443", "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": f"{user}-token"}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user, "namespace": NAMESPACE}}],
            "current-context": "lab",
        }
        return self._write(f"{user}.kubeconfig", config)

    @staticmethod
    def _remove_cgroups(directory):
        """Those of the containers that were still running outlive their processes."""
        tasks = [task.name for task in directory.glob("lib/containerd/io.containerd.runtime.v2.task/k8s.io/*")]
        for parent in [Path("/sys/fs/cgroup/k8s.io"), *Path("/sys/fs/cgroup").glob("*/k8s.io")]:
            for cgroup in [*(parent / task for task in tasks), parent]:
                with suppress(OSError):  # another cluster may be using the parent
                    cgroup.rmdir()
