"""Times the server, with each kind of repository: its start, status beside running jobs, and long lists.

It fails on any error, and where a start or the 99th percentile of a status is above its limit.
"""

import argparse
import asyncio
import json
import os
import random
import socket
import sqlite3
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, closing, contextmanager
from pathlib import Path
from typing import Any

import databases

CLIENTS, RUNNING_JOBS, JOBS, SUBMISSIONS = 200, 8, 10_000, 100_000
LIMIT_MS, READY_LIMIT_MS, IDLE_LIMIT_MIB = 50, 200, 30
LISTS = ["sqoop/v1/jobs", "sqoop-1.99.7/v1/job/all", "sqoop/v1/submissions", "api/v1/runs?limit=1000"]
# What the console asks for.
LISTS += ["api/v1/overview", "api/v1/jobs?limit=50&skip=9000", "api/v1/jobs?limit=50&search=job-99"]


class Connection:
    """Just enough HTTP, so that the clients take little of the machine."""

    def __init__(self, streams: tuple[asyncio.StreamReader, asyncio.StreamWriter]) -> None:
        self.reader, self.writer = streams

    async def ask(self, method: str, path: str) -> bytes:
        self.writer.write(f"{method} /{path} HTTP/1.1\r\nHost: bench\r\nContent-Length: 0\r\n\r\n".encode())
        head = await self.reader.readuntil(b"\r\n\r\n")
        body = await self.reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
        if not head.startswith(b"HTTP/1.1 200"):
            raise SystemExit(f"{method} {path}: {body.decode()}")
        return body


async def connect(port: int) -> Connection:
    return Connection(await asyncio.open_connection("127.0.0.1", port))


def configs(name: str, **values: str) -> list[dict[str, Any]]:
    return [{"inputs": [{"name": f"{name}.{key}", "value": value} for key, value in values.items()]}]


def make_source() -> None:
    """The server reads SQLite itself, so its own runs keep every core busy, as a fast remote database would."""
    Path("files").mkdir()
    with closing(sqlite3.connect("files/source.db")) as source, source:
        source.execute("CREATE TABLE wide (id INTEGER PRIMARY KEY, note TEXT, share REAL)")
        source.executemany("INSERT INTO wide VALUES (?, ?, ?)", ((n, f"{n**3:x}", n / 7) for n in range(2_000_000)))


def make_dump() -> dict[str, Any]:
    login = configs("linkConfig", connectionString="jdbc:sqlite:source.db")
    disk = configs("linkConfig", uri="file:///")
    links = [
        {"id": 1, "name": "source", "connector-name": "generic-jdbc-connector", "link-config-values": login},
        {"id": 2, "name": "disk", "connector-name": "hdfs-connector", "link-config-values": disk},
    ]
    jobs = [
        {
            "id": job,
            "name": f"job-{job}",
            "from-link-id": 1,
            "to-link-id": 2,
            "from-config-values": configs("fromJobConfig", tableName="wide"),
            "to-config-values": configs("toJobConfig", outputDirectory=str(job), format="PARQUET"),
            "driver-config-values": configs("throttlingConfig", numExtractors="2"),
        }
        for job in range(1, JOBS + 1)
    ]
    submissions = [{"job": number % JOBS + 1, "status": "SUCCEEDED"} for number in range(SUBMISSIONS)]
    lists = {"links": links, "jobs": jobs, "submissions": submissions}
    return {"metadata": {}, **{key: {key: objects} for key, objects in lists.items()}}


def write_settings(name: str, more: dict[str, str]) -> None:
    settings = {"org.apache.sqoop.jetty.port": 0, "ladle.data.dir": name, **more}
    Path("settings").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))


def load_dump(ladle: Path, name: str, repository_url: str) -> None:
    write_settings(name, {"org.apache.sqoop.repository.jdbc.url": repository_url, "ladle.local.roots": "files"})
    load = [str(ladle), "tool", "repositoryload", "-i", "dump.json", "--config", "settings"]
    subprocess.run(load, check=True, capture_output=True)


@contextmanager
def running(ladle: Path, name: str) -> Iterator[int]:
    """Runs a server with those settings, and gives its port."""
    run = [str(ladle), "server", "run", "--config", "settings"]
    with subprocess.Popen(run, stderr=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            log = Path(name, "logs/sqoop.log")
            while not log.exists() or "Listening on" not in log.read_text():
                if process.poll() is not None:
                    raise SystemExit("the server did not start")
                time.sleep(0.05)
            yield int(log.read_text().partition("Listening on http://127.0.0.1:")[2].partition("/")[0])
        finally:
            process.terminate()


async def poll(port: int, client: int, pause: float, until: float) -> list[float]:
    connection, waits = await connect(port), []
    await asyncio.sleep(random.Random(client).uniform(0, pause))
    while (asked := time.monotonic()) < until:
        await connection.ask("GET", f"sqoop/v1/job/job-{client % RUNNING_JOBS + 1}/status")
        waits.append((time.monotonic() - asked) * 1000)
        await asyncio.sleep(pause)
    return waits


async def keep_running(port: int, job: int, until: float) -> None:
    connection = await connect(port)
    while time.monotonic() < until:
        await connection.ask("PUT", f"sqoop/v1/job/{job}/start")
        status = "BOOTING"
        while status in ("BOOTING", "RUNNING"):
            await asyncio.sleep(0.05)
            status = json.loads(await connection.ask("GET", f"sqoop/v1/job/{job}/status"))["submission"]["status"]
        if status != "SUCCEEDED":
            raise SystemExit(f"job {job} ended as {status}")


async def status_waits(port: int, jobs: int, options: argparse.Namespace) -> list[float]:
    until = time.monotonic() + options.seconds
    running = asyncio.gather(*(keep_running(port, job + 1, until) for job in range(jobs)))
    waits = await asyncio.gather(*(poll(port, client, options.poll_ms / 1000, until) for client in range(CLIENTS)))
    await running
    return [wait for of_client in waits for wait in of_client]


async def measure(port: int, name: str, options: argparse.Namespace) -> float:
    """Prints one repository's rows, and gives its 99th percentile beside the jobs."""
    highest = []
    for jobs in (0, RUNNING_JOBS):
        waits = await status_waits(port, jobs, options)
        highest.append(statistics.quantiles(waits, n=100)[98])
        figures = f"median {statistics.median(waits):.1f} ms, 99th percentile {highest[-1]:.1f} ms, of {len(waits)}"
        print(f"| {name} | status, {jobs} jobs running | {figures} |", flush=True)
    print(f"| {name} | 99th percentile, running / idle | {highest[1] / highest[0]:.1f} |")
    connection = await connect(port)
    for path in LISTS:
        asked = time.monotonic()
        size = len(await connection.ask("GET", path))
        print(f"| {name} | `{path}` | {time.monotonic() - asked:.2f} s for {size / 1e6:.1f} MB |", flush=True)
    return highest[1]


def measure_starts(ladle: Path, name: str) -> bool:
    """Prints the medians of a start's time until READY=1, and of its memory then. Tells whether both are in bounds."""
    times, sizes = [], []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{name}.notify")
        systemd.settimeout(30)
        run = [str(ladle), "server", "run", "--config", "settings"]
        environment = {**os.environ, "NOTIFY_SOCKET": str(Path(f"{name}.notify").absolute())}
        for _ in range(5):
            began = time.monotonic()
            with subprocess.Popen(run, stderr=subprocess.DEVNULL, env=environment) as process:
                try:
                    while not systemd.recv(500).startswith(b"READY=1"):
                        pass
                    times.append((time.monotonic() - began) * 1000)
                    time.sleep(1)
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    sizes.append(int(status.partition("VmRSS:")[2].split()[0]) / 1024)
                finally:
                    process.terminate()
    ready_ms, idle_mib = statistics.median(times), statistics.median(sizes)
    print(f"| {name} | start | ready in {ready_ms:.0f} ms, {idle_mib:.1f} MiB when idle |", flush=True)
    return ready_ms <= READY_LIMIT_MS and idle_mib <= IDLE_LIMIT_MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladle", type=lambda text: Path(text).absolute(), help="the binary")
    parser.add_argument("--poll-ms", type=float, default=100, help="each client's pause after a reply")
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(databases.service("scratch"))))
        database = stack.enter_context(databases.start("pg"))
        make_source()
        Path("dump.json").write_text(json.dumps(make_dump()))
        print(
            f"{CLIENTS} clients that pause {options.poll_ms:g} ms; {JOBS} jobs and {SUBMISSIONS} submissions stored.\n"
        )
        print("| Repository | Request | Time |\n| --- | --- | --- |")
        in_postgres = f"{database.jdbc_url.partition('?')[0]}?user=ladle&password=ladle"
        worst, starts_well = 0.0, True
        for name, url in {"SQLite": "jdbc:sqlite:@BASEDIR@/repository.db", "PostgreSQL": in_postgres}.items():
            load_dump(options.ladle, name, url)
            with running(options.ladle, name) as port:
                worst = max(worst, asyncio.run(measure(port, name, options)))
            starts_well &= measure_starts(options.ladle, name)
    if not starts_well:
        raise SystemExit(f"a start took over {READY_LIMIT_MS} ms or {IDLE_LIMIT_MIB} MiB")
    if worst > LIMIT_MS:
        raise SystemExit(f"the 99th percentile is {worst:.1f} ms, above {LIMIT_MS} ms")


if __name__ == "__main__":
    main()
