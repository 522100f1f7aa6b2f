"""Has a released `ladle` write one of each thing that it stores: make.py BINARY. README.md describes the results."""

import gzip
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import definitions
from definitions import ABSENT, POSTGRES_PORT
from release import KILLED_IN_COMMIT, ROOT, SERVER, Release, call, create, run_job, summary, wait_until

HERE = Path(__file__).resolve().parent
FILES = ROOT / "data/files"
POSTGRES = f"postgresql://admin:ladle@127.0.0.1:{POSTGRES_PORT}/postgres"
SETTINGS = f"""\
org.apache.sqoop.jetty.port={SERVER.rsplit(":", 1)[1]}
ladle.bind=127.0.0.1
ladle.data.dir=data
ladle.authorization.enabled=true
ladle.administrators.users=alice
ladle.webhooks.allowed=http://{ABSENT}/
org.apache.sqoop.submission.engine.mapreduce.configuration.directory={ROOT}/hadoop
"""
IN_POSTGRES = f"""\
org.apache.sqoop.repository.jdbc.url=jdbc:postgresql://127.0.0.1:{POSTGRES_PORT}/postgres
org.apache.sqoop.repository.jdbc.user=ladle
org.apache.sqoop.repository.jdbc.password=ladle
"""
HIVE_SITE = f"""\
<configuration><property><name>hive.metastore.uris</name><value>thrift://{ABSENT}</value></property></configuration>
"""
INPUT_FILES = {
    "people/rows.txt": "1,'Ann'\n2,'Bob'\n",
    "semicolons/rows.txt": "1;Ann\n2;Bob\n",
    "dashes/rows.txt": "1,'Ann'\n2,-\n",
    "csv/rows.csv": "name,id\nAnn,1\nBob,2\n",
    "bad/rows.txt": "1,'Ann'\nx,'Bob'\n",
    "arriving/first.txt": "1,'first'\n",
}
# The time of each input file, and so the watermark of the job `new-files`: 2020-01-01 in UTC.
FILE_TIME = 1577836800
JOBS_THAT_HAVE_RUN = """append-5 append-7 last-modified new-files guarded-increment patch-replace append-mode-replaced
    increment-replaced patch-merge pasted-replace pasted-append pasted-merge killed-committing"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def execute(database: Path, script: str) -> None:
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def has_staged_rows(folder: Path) -> bool:
    return any(path.is_file() and path.stat().st_size > 0 for path in folder.glob(".ladle-*/**/*"))


def keep(name: str) -> None:
    """Moves all that the release has written into this folder."""
    shutil.rmtree(HERE / name, ignore_errors=True)
    left_out = shutil.ignore_patterns("logs", "sqoop.properties", "cookie.keys", "ladle.pid", "*lock*")
    shutil.copytree(ROOT, HERE / name, ignore=left_out)
    # Git keeps no empty folder.
    for folder in list((HERE / name).rglob("*")):
        if folder.is_dir() and not any(folder.iterdir()):
            (folder / ".keep").touch()
    shutil.rmtree(ROOT)


def dump(release: Release, name: str) -> None:
    release.tool("repositorydump --include-sensitive -o dump.json")
    (HERE / name).write_bytes(gzip.compress((ROOT / "dump.json").read_bytes(), mtime=0))
    (ROOT / "dump.json").unlink()


def share_saved_jobs(release: Release) -> None:
    job = f"job --meta-connect {SERVER}"
    shop = "--connect jdbc:sqlite:data/files/shop.db"
    write(ROOT / "password", "file-secret")
    (ROOT / "password").chmod(0o600)
    lines = {
        "new-events": f"import {shop} --table events --columns id,name --incremental append --check-column id -m 1"
        " --target-dir saved/new-events",
        "with-password-file": f"import {shop} --username ann --password-file password --table customers"
        " --where 'id < 3' --fields-terminated-by ';' --target-dir saved/with-password-file",
        "count": f"eval {shop} --query 'SELECT count(*) + 1000 FROM customers'",
        "all-tables": "import-all-tables --connect jdbc:sqlite:data/files/mart.db --exclude-tables customers"
        " --warehouse-dir saved/all-tables -m 1",
        # The server has a job of this name too.
        "patch-filter": f"import {shop} --table orders --target-dir saved/patch-filter -m 1",
    }
    for name, line in lines.items():
        release.run(f"{job} --create {name} -- {line}")
    release.run(f"{job} --exec new-events")


def schedule_jobs() -> None:
    """Leaves no schedule that would start a run while a test looks on."""
    call("PUT", "api/v1/jobs/scheduled/schedule", {"cron": "* * * * *"})
    wait_until(lambda: any(run["ended"] for run in call("GET", "api/v1/runs?job=scheduled")["runs"]))
    leap_days = {"cron": "30 2 29 2 *", "time_zone": "Europe/Paris", "missed": "skip", "retries": 3}
    call("PUT", "api/v1/jobs/scheduled/schedule", leap_days | {"retry_seconds": 90})
    hooks = {"on_success": f"http://{ABSENT}/good", "on_failure": f"http://{ABSENT}/bad"}
    call("PUT", "api/v1/jobs/append-7/schedule", {"cron": "@daily", "paused": True} | hooks)


def record_replies() -> None:
    shown: dict[str, list[Any]] = {}
    for path, key in [("1.99.3/v1/connection/all", "all"), ("1.99.3/v1/job/all", "all")]:
        shown[f"sqoop-{path}"] = [summary(entity) for entity in call("GET", f"sqoop-{path}")[key]]
    for version in ["1.99.5", "1.99.7"]:
        for key in ["links", "jobs"]:
            path = f"sqoop-{version}/v1/{key}"
            shown[path] = [summary(entity) for entity in call("GET", path)[key]]
    shown["api/v1/runs"] = call("GET", "api/v1/runs")["runs"]
    shown["sqoop-1.99.7/v1/submissions"] = call("GET", "sqoop-1.99.7/v1/submissions")["submissions"]
    lists = [f'"{path}": [\n' + ",\n".join(map(json.dumps, entities)) + "\n]" for path, entities in shown.items()]
    write(ROOT / "replies.json", "{\n" + ",\n".join(lists) + "\n}\n")


def prepare_server(release: Release, settings: str) -> None:
    write(ROOT / "sqoop.properties", settings)
    write(ROOT / "hadoop/hive-site.xml", HIVE_SITE)
    execute(FILES / "shop.db", (HERE / "tables.sql").read_text())
    mart = """PRAGMA page_size = 512; CREATE TABLE customers (id integer, name text);
        CREATE TABLE cities (name text); INSERT INTO cities VALUES ('Oslo');
        CREATE TABLE items (name text); INSERT INTO items VALUES ('tea');"""
    execute(FILES / "mart.db", mart)
    for name, text in INPUT_FILES.items():
        write(FILES / "in" / name, text)
        os.utime(FILES / "in" / name, (FILE_TIME, FILE_TIME))
    write(ROOT / "sqoop.json", json.dumps(definitions.dump_of_sqoop()))
    release.tool("repositoryload -i sqoop.json")
    (ROOT / "sqoop.json").unlink()


def make_server(release: Release, in_postgres: bool) -> None:
    prepare_server(release, SETTINGS + (IN_POSTGRES if in_postgres else ""))
    server = release.serve()
    try:
        definitions.links_jobs_and_rights()
        for name in JOBS_THAT_HAVE_RUN.split():
            run_job(name)
        run_job("failing", "FAILED")
        rows = {"kind": "table", "table": {"name": "orders"}}
        source = {"kind": "database", "database": {"url": "jdbc:sqlite:shop.db"}, "rows": rows}
        sink = {"kind": "files", "url": "out/spec", "format": {"kind": "json_lines"}}
        run = create("api/v1/runs", {"source": source, "sink": sink})
        wait_until(lambda: call("GET", f"api/v1/runs/{run}")["ended"])
        share_saved_jobs(release)
        if not in_postgres:
            dump(release, "dump-1.json.gz")
        schedule_jobs()
        record_replies()
        if not in_postgres:
            dump(release, "dump-2.json.gz")
            release.tool("backup -o backup.db")
            shutil.move(ROOT / "backup.db", HERE / "backup.db")
    finally:
        server.terminate()
        server.wait()

    execute(FILES / "shop.db", "INSERT INTO orders VALUES (3, 'oil'), (4, 'rye')")
    server = release.serve(KILLED_IN_COMMIT)
    call("POST", "api/v1/jobs/killed-writing/runs")
    wait_until(lambda: has_staged_rows(FILES / "out"))
    call("POST", "api/v1/jobs/killed-committing/runs")
    server.wait(60)
    execute(FILES / "shop.db", "DELETE FROM visits WHERE id > 3; VACUUM")
    if in_postgres:
        line = ["pg_dump", "--schema=ladle", "--no-owner", "--inserts", POSTGRES]
        lines = subprocess.run(line, check=True, capture_output=True, text=True).stdout.splitlines(keepends=True)
        # Only some versions of psql know pg_dump's backslash commands.
        write(ROOT / "repository.sql", "".join(it for it in lines if it.strip() and not it.startswith(("--", "\\"))))
    else:
        # This moves the write-ahead log into the file, which changes no row.
        execute(ROOT / "data/repository.db", "PRAGMA wal_checkpoint(TRUNCATE)")
    keep("postgresql" if in_postgres else "sqlite")


def make_home(release: Release) -> None:
    execute(ROOT / "shop.db", (HERE / "tables.sql").read_text())
    shop = "import --connect jdbc:sqlite:shop.db"
    append = "--incremental append --check-column id"
    changed = "--incremental lastmodified --check-column changed_at --merge-key id"
    release.run(f"job --create new-events -- {shop} --table events --columns id,name {append} --target-dir new-events")
    release.run(f"job --create changed-events -- {shop} --table events {changed} --target-dir changed-events -m 1")
    release.run(f"job --create killed -- {shop} --table orders {append} --target-dir killed-job -m 2")
    for name in ["new-events", "changed-events", "killed"]:
        release.run(f"job --exec {name}")
    for flags in ["--where 'id < 3'", "--where 'id >= 3' --append"]:
        release.run(f"{shop} --table customers --format parquet --target-dir verified -m 1 {flags}")
    for folder in ["killed-appending", "killed-replacing"]:
        release.run(f"{shop} --table orders --target-dir {folder} -m 2")

    execute(ROOT / "shop.db", "INSERT INTO orders VALUES (3, 'oil'), (4, 'rye')")
    release.kill_in_commit("job --exec killed")
    release.kill_in_commit(f"{shop} --table orders --where 'id > 2' --target-dir killed-appending --append -m 2")
    release.kill_in_commit(f"{shop} --table orders --target-dir killed-replacing --delete-target-dir -m 2")
    run = release.spawn(f"{shop} --table visits --target-dir killed-writing -m 2 --max-rows-per-second 10")
    try:
        wait_until(lambda: has_staged_rows(ROOT))
    finally:
        run.kill()
        run.wait()
    execute(ROOT / "shop.db", "DELETE FROM visits WHERE id > 3; VACUUM")
    execute(ROOT / ".local/share/ladle/jobs.db", "PRAGMA wal_checkpoint(TRUNCATE)")
    keep("home")


def main() -> None:
    release = Release(Path(sys.argv[1]).resolve())
    if ROOT.exists():
        sys.exit(f"{ROOT} exists. Remove it first")
    host, port = ABSENT.split(":")
    launcher = [str(HERE / "../services/postgresql"), str(POSTGRES_PORT)]
    with (
        socket.socket() as absent,
        subprocess.Popen(launcher, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as postgres,
    ):
        absent.bind((host, int(port)))
        if not postgres.stdout or not any(line.startswith(b"ready ") for line in postgres.stdout):
            sys.exit("PostgreSQL did not start")
        make_home(release)
        make_server(release, in_postgres=False)
        make_server(release, in_postgres=True)


if __name__ == "__main__":
    main()
