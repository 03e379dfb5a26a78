"""The package `tusk`, as each kind of registry would serve it."""

import io
import json
import tarfile
import zipfile

from claude_safe.system import write_files

PUBLIC, SITE = "93.184.216.200", "https://one.example"
POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
PARENT = "<groupId>g</groupId><artifactId>tusk</artifactId><version>1</version>"


def publish(world):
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
