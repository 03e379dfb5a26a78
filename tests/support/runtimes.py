"""The runtimes that the contract runs on, and the rootless engines behind two of them."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.terminal import eventually

IMAGE = "claude-safe-test"
FOR_ROOT = ("docker", "bubblewrap", "tunnel")
ROOTLESS = ("podman", "rootless-docker")
FAR = ("remote", "kubernetes", "remote-podman")  # only root can make their machines
COPIES = ("copy", *FAR)
ALL = (*FOR_ROOT, *ROOTLESS, "copy")


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


class Engines(ExitStack):
    def __init__(self):
        super().__init__()
        self.started = {}

    def settings_for(self, runtime):
        if runtime == "bubblewrap":
            need(shutil.which("bwrap"), "bubblewrap")
            return {"CLAUDE_SAFE_RUNTIME": "bubblewrap"}
        if runtime in ROOTLESS:
            need(self.archive.exists() and shutil.which("newuidmap"), runtime)
            if runtime not in self.started:
                self.started[runtime] = self._podman() if runtime == "podman" else self._rootless_docker()
            return {**self.started[runtime], "CLAUDE_SAFE_IMAGE": IMAGE}
        if runtime in FAR:
            return {**self._far(runtime), "CLAUDE_SAFE_IMAGE": IMAGE}
        need(os.environ["LAB_DOCKER"], "Docker")
        variant = {f"CLAUDE_SAFE_{runtime.upper()}": "true"} if runtime in ("tunnel", "copy") else {}
        return {"DOCKER_HOST": os.environ["LAB_DOCKER"], "CLAUDE_SAFE_IMAGE": IMAGE, **variant}

    def host_for(self, runtime):
        """The other machine, or the cluster."""
        from support.cluster import Cluster
        from support.machine import Machine

        kind = Cluster if runtime == "kubernetes" else Machine
        need(kind.is_available(), runtime)
        if kind not in self.started:
            self.started[kind] = self.enter_context(kind())
        return self.started[kind]

    def _far(self, runtime):
        host = self.host_for(runtime)
        if runtime == "kubernetes":
            return {"CLAUDE_SAFE_RUNTIME": runtime, "KUBECONFIG": str(host.kubeconfig)}
        engine = {"DOCKER_HOST": host.url}
        if runtime == "remote-podman":
            engine = {"CONTAINER_HOST": host.podman_url, "CLAUDE_SAFE_RUNTIME": "podman"}
        return {
            **engine,
            "PATH": f"{host.bin}:{os.environ['PATH']}",
            "XDG_RUNTIME_DIR": tempfile.mkdtemp(dir=os.environ["LAB_RUN"]),
        }

    @property
    def archive(self):
        return Path(os.environ["LAB"], "test.tar")

    def _import(self, program, settings):
        options = {"env": os.environ | settings, "capture_output": True}
        if subprocess.run([program, "image", "inspect", IMAGE], **options).returncode:
            subprocess.run([program, "import", self.archive, IMAGE], check=True, **options)

    def _podman(self):
        """No API is started here: that is the product's job."""
        home, run = Path.home(), Path(os.environ["LAB_RUN"])
        storage = f'[storage]\ndriver = "overlay"\nrootless_storage_path = "{home}/podman"\n'
        (home / "storage.conf").write_text(f'{storage}graphroot = "{home}/podman"\nrunroot = "{run}/containers"\n')
        # crun refuses hybrid cgroups.
        engine = 'runtime = "runc"\nevents_logger = "none"\ncgroup_manager = "cgroupfs"\nlock_type = "file"'
        (home / "containers.conf").write_text(f'[containers]\nlog_driver = "k8s-file"\n[engine]\n{engine}\n')
        settings = {
            "CLAUDE_SAFE_RUNTIME": "podman",
            "XDG_RUNTIME_DIR": str(run),
            "CONTAINERS_CONF": str(home / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(home / "storage.conf"),
        }
        self._import("podman", settings)
        return settings

    def _rootless_docker(self):
        run = tempfile.mkdtemp(dir=os.environ["LAB_RUN"])
        settings = {"DOCKER_HOST": f"unix://{run}/docker.sock"}
        options = f"--data-root={Path.home()}/docker "
        options += "--bridge=none --iptables=false --ip-forward=false -l error --storage-driver=overlay2"
        script = f"rm -f /run/docker /run/containerd; exec dockerd -H {settings['DOCKER_HOST']} {options}"
        argv = ["rootlesskit", "--copy-up=/etc", "--copy-up=/run", "--propagation=rslave", "sh", "-c", script]
        log = self.enter_context(open(Path.home() / "docker.log", "w"))  # noqa: SIM115
        daemon = subprocess.Popen(argv, env=os.environ | {"XDG_RUNTIME_DIR": run}, stdout=log, stderr=log)
        self.callback(daemon.wait)
        self.callback(daemon.terminate)
        info = ["docker", "-H", settings["DOCKER_HOST"], "info"]
        eventually(lambda: not subprocess.run(info, capture_output=True).returncode, 30, Path(log.name).read_text)
        self._import("docker", settings)
        return settings
