"""Real tools through the gateway, each against a server of the test's own, behind a company's CA."""

import os
import shutil
import socket
import subprocess

import pytest

from support.runtimes import need
from support.site import PARENT, POM, PUBLIC, SITE
from support.terminal import eventually
from support.world import KEY

REPOSITORY = f"<repositories><repository><id>central</id><url>{SITE}/maven</url></repository></repositories>"
UPGRADE = """
import http.client, os, urllib.parse
proxy = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ['http_proxy']).netloc)
proxy.request('GET', 'http://one.example/', headers={'Upgrade': 'websocket', 'Connection': 'Upgrade'})
assert proxy.sock.recv(999).startswith(b'HTTP/1.1 101')
proxy.sock.sendall(b'tusk\\n'); assert proxy.sock.recv(9) == b'TUSK\\n'"""
IN_IMAGE = {
    "curl": f"curl -fsS {SITE}/npm/tusk",
    "git": f"git clone -q {SITE}/tusk.git",
    "websocket": f'python3 -c "{UPGRADE}"',
    "apt": "echo 'deb [trusted=yes] http://one.example/apt ./' | sudo tee /etc/apt/sources.list; "
    "sudo rm -f /etc/apt/sources.list.d/*; sudo apt-get update; sudo apt-get install -y tusk",
}
ON_HOST = {
    "pip": f"pip download --no-cache-dir --index-url {SITE}/simple tusk",
    "uv": f"uv pip install --python /usr/bin/python3 --target t --index-url {SITE}/simple tusk",
    "npm": f"npm install --no-audit --registry {SITE}/npm tusk; test -e node_modules/tusk",
    "pnpm": f"echo {{}} >package.json; pnpm add --registry {SITE}/npm tusk; test -e node_modules/tusk",
    "node": 'node -e \'for (const s of ["", "s"]) fetch(`http${s}://one.example/npm/tusk`).then((r) => r.json())\'',
    "cargo": f"cargo init -q --name c; echo 'tusk = {{ git = \"{SITE}/tusk.git\" }}' >>Cargo.toml; "
    "CARGO_NET_GIT_FETCH_WITH_CLI=true cargo fetch",
    "go": f"GOPROXY={SITE}/go GOSUMDB=off go list -m -versions example.com/tusk | grep v1.0.0",
    "mvn": f"echo '{POM.format(f'<parent>{PARENT}</parent><artifactId>c</artifactId>{REPOSITORY}')}' >pom.xml; "
    "keytool -importcert -noprompt -keystore ~/trust -storepass secret -file company.pem; "
    "mvn -q -Djavax.net.ssl.trustStore=$HOME/trust -Djavax.net.ssl.trustStorePassword=secret validate",
}


@pytest.mark.on("docker", "tunnel")
@pytest.mark.parametrize("tool", IN_IMAGE)
def test_in_a_container(world, site, tool):
    world.new()
    world.inside(IN_IMAGE[tool])
    assert site[0].seen or site[1].seen


@pytest.mark.on("bubblewrap")
@pytest.mark.parametrize("tool", ON_HOST)
def test_from_the_hosts_toolchains(world, site, tool):
    lab = os.environ["LAB"]
    world.env["PATH"] += f":{lab}/tools/node_modules/.bin"
    need(shutil.which(tool, path=world.env["PATH"]), tool)
    world.configure(f'bubblewrap.toolchains = ["{lab}/venv", "{lab}/tools"]')
    shutil.copy(world.root / "company.pem", world.new())
    world.inside(ON_HOST[tool])
    assert site[1].seen


@pytest.mark.on("docker", "tunnel")
def test_a_companys_upstream_proxy_carries_everything(world, serve, model):
    need(shutil.which("tinyproxy"), "tinyproxy")
    servers = serve(PUBLIC, 80), serve(PUBLIC, 443, tls=True), serve("10.99.0.200", 80)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (world.root / "proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\nBasicAuth me hunter2\nLogLevel Connect\n")
    with subprocess.Popen(
        ["tinyproxy", "-d", "-c", world.root / "proxy.conf"], stdout=subprocess.PIPE, text=True
    ) as proxy:
        try:
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            world.configure('[secrets]\nTOKEN = ["two.example"]')
            url = f"http://me:hunter2@127.0.0.1:{port}"
            world.new(env={"https_proxy": url, "http_proxy": url, "TOKEN": KEY})
            world.inside(
                f"curl -fsS {SITE} http://one.example/ http://one.example/again; ! curl -fs http://intranet.example"
            )
            world.inside('curl -fsS -H "Authorization: $TOKEN" https://two.example')
            assert "hunter2" not in world.inside("env")
        finally:
            proxy.terminate()
        carried = proxy.stdout.read()
    assert all(
        text in carried for text in ("CONNECT one.example:443", "GET http://one.example/again", "CONNECT two.example")
    )
    assert servers[1].headers[-1]["Authorization"] == KEY and servers[2].seen == []
