"""Claude Code on Amazon Bedrock and Google Vertex AI."""

import shutil
import subprocess
import time
from collections.abc import Mapping

from claude_safe.agents.base import PLACEHOLDER, Login, Secret
from claude_safe.errors import Error

AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
BEDROCK_KEY = "AWS_BEARER_TOKEN_BEDROCK"
GCLOUD = ["gcloud", "auth", "application-default", "print-access-token"]
GOOGLE_SECONDS = 1800  # half of a token's life
_google: tuple[float, dict[str, str]] = (0, {})


def login(keys: Mapping[str, str], may_expose: bool) -> Login | None:
    if keys.get("CLAUDE_CODE_USE_BEDROCK", "0") not in ("0", "false"):
        return _bedrock(keys, may_expose)
    if keys.get("CLAUDE_CODE_USE_VERTEX", "0") not in ("0", "false"):
        return _vertex(keys)
    return None


def _bedrock(keys: Mapping[str, str], may_expose: bool) -> Login:
    region = keys.get("AWS_REGION", "us-east-1")
    env, host = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": region}, f"bedrock-runtime.{region}.amazonaws.com"
    if BEDROCK_KEY in keys:
        upstream = keys.get("ANTHROPIC_BEDROCK_BASE_URL", f"https://{host}")
        secret = Secret("bedrock", f"Bearer {keys[BEDROCK_KEY]}", upstream, header="authorization")
        return Login(BEDROCK_KEY, env | {BEDROCK_KEY: PLACEHOLDER, "ANTHROPIC_BEDROCK_BASE_URL": secret.url}, (secret,))
    if may_expose and AWS_KEYS[0] in keys:
        exposed = {name: keys[name] for name in AWS_KEYS if name in keys}
        return Login(AWS_KEYS[0], env, exposed=exposed, hosts=(host, f"bedrock.{region}.amazonaws.com"))
    remedy = f"Export {BEDROCK_KEY}. Or export {AWS_KEYS[0]} and its secret, and set agents.claude.expose_cloud_keys."
    raise Error("Bedrock is selected, and there is no key for it that can stay outside the sandbox.", remedy)


def _vertex(keys: Mapping[str, str]) -> Login:
    project, region = keys.get("ANTHROPIC_VERTEX_PROJECT_ID"), keys.get("CLOUD_ML_REGION", "global")
    if not project or not shutil.which("gcloud"):
        raise Error("Vertex AI is selected, and not set up.", "Install gcloud, and export ANTHROPIC_VERTEX_PROJECT_ID.")
    host = "aiplatform.googleapis.com" if region == "global" else f"{region}-aiplatform.googleapis.com"
    upstream = keys.get("ANTHROPIC_VERTEX_BASE_URL", f"https://{host}/v1")
    # The token can do anything in the user's cloud.
    paths = (f"/projects/{project}/locations/{region}/publishers/anthropic/models/*",)
    secret = Secret("vertex", "gcloud", upstream, paths=paths, renewed_by="claude")
    env = {"CLAUDE_CODE_USE_VERTEX": "1", "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_VERTEX_BASE_URL": secret.url}
    return Login("gcloud", env | {"ANTHROPIC_VERTEX_PROJECT_ID": project, "CLOUD_ML_REGION": region}, (secret,))


def google_headers(rejected: Mapping[str, str] | None) -> dict[str, str]:
    global _google
    if time.time() > _google[0] or rejected == _google[1]:
        done = subprocess.run(GCLOUD, capture_output=True, text=True, timeout=60)
        if done.returncode:
            raise Error("gcloud has no login.", "Run `gcloud auth application-default login` on the host.")
        _google = time.time() + GOOGLE_SECONDS, {"authorization": f"Bearer {done.stdout.strip()}"}
    return _google[1]
