"""Real tools through the gateway, each against a server of the test's own, behind a company's CA."""

import io
import json
import os
import shutil
import socket
import subprocess
import tarfile
import zipfile

import pytest

from claude_safe.system import write_files
from support.runtimes import need
from support.terminal import eventually
from support.world import KEY

PUBLIC, SITE = "93.184.216.200", "https://one.example"
POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
PARENT = "<groupId>g</groupId><artifactId>tusk</artifactId><version>1</version>"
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


@pytest.fixture
def site(world, serve):
    www = world.root / "www"
    package = {"name": "tusk", "version": "1.0.0"}
    versions = {"1.0.0": {**package, "dist": {"tarball": f"{SITE}/npm/tusk.tgz"}}}
    control = "Package: tusk\nVersion: 1\nArchitecture: all\nMaintainer: a <a@example.com>\nDescription: A tusk\n"
    files = {
        "npm/tusk": json.dumps({"name": "tusk", "dist-tags": {"latest": "1.0.0"}, "versions": versions}),
        "simple/tusk/index.html": '<a href="tusk-1-py3-none-any.whl">tusk-1-py3-none-any.whl</a>',
        "go/example.com/tusk/@v/list": "v1.0.0\n",
        "go/example.com/tusk/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "go/example.com/tusk/@v/v1.0.0.mod": "module example.com/tusk\n",
        "maven/g/tusk/1/tusk-1.pom": POM.format(f"{PARENT}<packaging>pom</packaging>"),
        "crate/Cargo.toml": '[package]\nname = "tusk"\nversion = "1.0.0"\n',
        "crate/src/lib.rs": "",
        "deb/DEBIAN/control": control,
        "apt/Packages": f"{control}Filename: tusk.deb\n",
    }
    write_files(www, files)
    with zipfile.ZipFile(www / "simple/tusk/tusk-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tusk-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tusk\nVersion: 1\n")
        wheel.writestr("tusk-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tusk-1.dist-info/RECORD", "")
    with tarfile.open(www / "npm/tusk.tgz", "w:gz") as archive:
        member, content = tarfile.TarInfo("package/package.json"), json.dumps(package).encode()
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    script = """
        (cd crate; git init -q; git add .; git commit -qm x); git clone -q --bare crate tusk.git
        git -C tusk.git update-server-info; dpkg-deb -b deb apt/tusk.deb; cd apt
        printf 'Size: %s\\nSHA256: %s\\n' $(wc -c <tusk.deb) $(sha256sum tusk.deb | cut -c-64) >>Packages"""
    world.sh(script, www)
    return serve(PUBLIC, 80), serve(PUBLIC, 443, tls=True)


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
