"""Runs the release's binary: its command line, and its server with each API."""

import json
import signal
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Sequence
from pathlib import Path
from shlex import split
from typing import Any

ROOT = Path("/tmp/ladle-released")
SERVER = "http://127.0.0.1:21200"
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": str(ROOT), "TZ": "UTC", "USER": "alice", "HADOOP_USER_NAME": "alice"}
# A prefix that kills the program as one of its threads begins a fourth rename, which is in the middle of a commit.
KILLED_IN_COMMIT = split("strace -f -o /dev/null -e trace=/^rename -e inject=/^rename:signal=KILL:when=4")

Inputs = dict[str, Any]


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the release did not reach the expected state")
        time.sleep(0.05)


class Release:
    def __init__(self, binary: Path) -> None:
        self.binary = binary

    def spawn(self, line: str, prefix: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        return subprocess.Popen([*prefix, self.binary, *split(line)], cwd=ROOT, env=ENVIRONMENT)

    def run(self, line: str) -> None:
        if self.spawn(line).wait() != 0:
            raise RuntimeError(f"failed: {line}")

    def kill_in_commit(self, line: str) -> None:
        if self.spawn(line, KILLED_IN_COMMIT).wait() != -signal.SIGKILL:
            raise RuntimeError(f"was not killed: {line}")

    def tool(self, line: str) -> None:
        self.run(f"tool {line} --config sqoop.properties")

    def serve(self, prefix: Sequence[str] = ()) -> subprocess.Popen[bytes]:
        server = self.spawn("server run --config sqoop.properties", prefix)
        wait_until(is_serving)
        return server


def is_serving() -> bool:
    try:
        call("GET", "sqoop/version")
    except urllib.error.URLError:
        return False
    return True


def call(method: str, path: str, body: object = None, user: str = "alice") -> dict[str, Any]:
    url = f"{SERVER}/{path}{'&' if '?' in path else '?'}user.name={user}"
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), method=method)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return dict(json.loads(reply.read() or "{}"))
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{method} {path} {body}: {error.read().decode()}") from error


def create(path: str, body: object, user: str = "alice") -> int:
    reply = call("POST", path, body, user)
    if reply.get("id") is None:
        raise RuntimeError(f"not saved: {body}: {reply}")
    return int(reply["id"])


def run_job(key: str, status: str = "SUCCEEDED") -> None:
    path = f"api/v1/runs/{create(f'api/v1/jobs/{key}/runs', None)}"
    wait_until(lambda: call("GET", path)["ended"])
    run = call("GET", path)
    if run["status"] != status:
        raise RuntimeError(f"{key}: {run}")


def configs(inputs: Inputs) -> list[dict[str, Any]]:
    """Inputs by their full names, as the Sqoop 2 APIs take them."""
    by_config: dict[str, list[dict[str, Any]]] = {}
    for name, value in inputs.items():
        if isinstance(value, list):
            value = "&".join(urllib.parse.quote_plus(item) for item in value)
        elif isinstance(value, str):
            value = urllib.parse.quote_plus(value)
        elif not isinstance(value, dict):
            value = json.dumps(value)
        by_config.setdefault(name.split(".")[0], []).append({"name": name, "value": value})
    return [{"name": name, "inputs": values} for name, values in by_config.items()]


def summary(entity: dict[str, Any]) -> dict[str, Any]:
    """A link or a job of a Sqoop 2 API, with each list of configs cut down to the inputs that have a value."""
    kept = {}
    for key, value in entity.items():
        if isinstance(value, dict):
            value = value["configs"]
        if isinstance(value, list):
            value = {it["name"]: it["value"] for config in value for it in config["inputs"] if "value" in it}
        kept[key] = value
    return kept
