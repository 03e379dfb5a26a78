"""Settings that send each tool through the gateway. The usual variables do not reach them all."""

import re

from claude_safe.config.schema import Config
from claude_safe.git.private import config_text
from claude_safe.guest import layout
from claude_safe.tasks import openings
from claude_safe.tasks.record import Task

MAVEN = """\
<settings><proxies>
{}</proxies></settings>
"""
MAVEN_PROXY = """\
  <proxy><id>claude-safe-{0}</id><protocol>{0}</protocol><host>{1}</host><port>{2}</port>
    <nonProxyHosts>localhost|127.*</nonProxyHosts></proxy>
"""
SCHEMES = ("http", "https")


def is_proxied(task: Task) -> bool:
    """With a network of its own, a task needs the gateway only where that adds keys inside TLS."""
    return task.network.mode in ("public", "allowlist") or any(route.hosts for route in task.routes)


def environment(task: Task) -> dict[str, str]:
    git = {"GIT_CONFIG_SYSTEM": f"{layout.INBOX}/gitconfig"}
    if not is_proxied(task):
        return git
    direct = ",".join(dict.fromkeys(["localhost", "127.0.0.1", "::1", task.relay]))
    proxies = {"http_proxy": layout.RELAY_URL, "https_proxy": layout.RELAY_URL, "no_proxy": direct}
    return {
        **git,
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        "NODE_OPTIONS": f"--require={layout.INBOX}/guest/node-fetch.cjs",
        "YARN_HTTP_PROXY": layout.RELAY_URL,
        "YARN_HTTPS_PROXY": layout.RELAY_URL,
    }


def home_files(task: Task) -> dict[str, str]:
    if not is_proxied(task):
        return {}
    gradle = "systemProp.{0}.proxyHost={1}\nsystemProp.{0}.proxyPort={2}\n"
    values = [(scheme, task.relay, layout.RELAY_PORT) for scheme in SCHEMES]
    return {
        ".m2/settings.xml": MAVEN.format("".join(MAVEN_PROXY.format(*one) for one in values)),
        ".gradle/gradle.properties": "".join(gradle.format(*one) for one in values),
    }


def git_config(task: Task, config: Config) -> str:
    settings = [("include.path", "/etc/gitconfig"), ("safe.directory", "*")]
    if task.network.mode in ("public", "allowlist"):
        settings.append(("core.sshCommand", "ssh -o ProxyCommand='claude-safe-connect %h %p'"))
    for view in [] if openings.reaches_remotes(config) else task.views:
        for git_dir in (view.private_inside, re.sub(r"[][*?\\]", "?", f"{view.top}/.git")):
            settings.append((f"includeIf.gitdir:{git_dir}.path", f"{view.private_inside}/through-host"))
    for host, variable in openings.git_hosts(config).items():
        helper = f"!f() {{ echo username=x-access-token; echo password=${variable}; }}; f"
        settings.append((f"credential.https://{host}.helper", helper))
    return config_text(settings)
