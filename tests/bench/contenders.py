"""Who takes part in a workload, with which command. Ladle gets no flag for speed, unless that is the workload."""

import json
import shlex
import subprocess
import sys
from dataclasses import astuple, replace
from pathlib import Path

from databases import Database
from peers import PEERS, Task
from workloads import MAIN, WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
SQOOP = HERE / "sqoop1/sqoop"
CONTENDERS = ["ladle", "daemon", "bridge", *PEERS, "sqoop"]
OURS = {"ladle", "daemon", "bridge"}
# These show what the database itself can do. They convert nothing, so they are not peers.
LIMITS = {"database", "atomic"}
WRITERS = 4
SERVER_URL = Path("daemon/url")


def takes_part(contender: str, workload: Workload) -> bool:
    is_main = workload in MAIN.values()
    # The peers run these no differently from a main workload.
    is_new_to_peers = workload.manner not in ("writers", "daemon", "growth")
    is_parquet = workload.target == "parquet"
    return {
        "ladle": True,
        "daemon": workload.manner == "daemon",
        "bridge": workload == MAIN["pg-to-text"],
        "database": is_main or workload.manner == "writers",
        "atomic": is_main and workload.is_export,
        "duckdb": is_new_to_peers,
        "connectorx": is_new_to_peers and is_parquet and workload.manner not in ("hdfs", "all-tables"),
        # It has no upsert for PostgreSQL, and among the small tables it lost its password at the 34th.
        "sqoop": is_new_to_peers and workload.manner != "all-tables" and workload != WORKLOADS["upsert-to-pg"],
    }[contender]


def sqoops_drivers() -> str:
    jars = subprocess.check_output([HERE.parent / "setup/jars", SQOOP.with_name("pom.xml")], text=True).strip()
    return ",".join(str(jar) for name in ("postgresql", "mysql") for jar in Path(jars).glob(f"{name}-*.jar"))


def login(database: Database) -> list[str]:
    return ["--connect", database.jdbc_url, "--username", "ladle", "--password", "ladle"]


def tool(task: Task, *, is_sqoop: bool) -> list[str]:
    """Sqoop's arguments, which are Ladle's too."""
    workload, tabs = task.workload, r"--fields-terminated-by '\t'"
    if workload == WORKLOADS["copy"]:
        return ["copy", task.database.url, "./out"]
    if workload.is_export:
        # Sqoop exports only the Parquet that it writes.
        folder = f"{workload.table} {tabs}" if workload.source == "text" else "kite" if is_sqoop else "parquet"
        name, flags = "export", f"--table sink --export-dir {folder}"
    else:
        form = tabs if workload.target != "parquet" else "--as-parquetfile" if is_sqoop else "--format parquet"
        name, flags = "import", f"--table {workload.table} --target-dir out {form}"
    if workload.manner == "all-tables":
        name, flags = "import-all-tables", f"--warehouse-dir out {tabs}"
    more = {
        "quoted": r"""--enclosed-by '\"' --escaped-by '\\' --map-column-java document=String""",
        "writers": f"--writers {WRITERS} --two-phase-commit",
        "upsert": "--update-key l_orderkey,l_linenumber --update-mode allowinsert",
        "increment": f"--incremental append --check-column l_orderkey --last-value {task.last_value}",
        "growth": "--split-by l_orderkey",
    }.get(workload.manner, "--split-by l_orderkey" if is_sqoop and workload.table == "keyless" else "")
    return [name, *login(task.database), *shlex.split(f"{flags} {more}")]


def between_databases(task: Task, ladle: Path, *, is_sqoop: bool) -> list[str]:
    if is_sqoop:
        export = replace(task, database=task.mariadb, workload=Workload("text", "my", "out"))
        steps = (shlex.join([str(SQOOP), *tool(step, is_sqoop=True)]) for step in (task, export))
        return ["sh", "-c", " && ".join(steps)]

    def end(database: Database) -> dict[str, object]:
        properties = {"user": "ladle", "password": "ladle"}
        return {"kind": "database", "database": {"url": database.jdbc_url, "properties": properties}}

    source = end(task.database) | {"rows": {"kind": "table", "table": {"name": task.workload.table}}}
    Path("spec.json").write_text(
        json.dumps({"source": source, "sink": end(task.mariadb) | {"table": {"name": "sink"}}})
    )
    return [str(ladle), "run", "spec.json"]


def command(contender: str, name: str, task: Task, ladle: Path) -> list[str]:
    if contender in PEERS:
        described = json.dumps([astuple(task.database), astuple(task.mariadb), task.last_value])
        return [sys.executable, str(HERE / "peers.py"), contender, name, described]
    is_sqoop = contender == "sqoop"
    if task.workload.is_load and not task.workload.is_export:
        return between_databases(task, ladle, is_sqoop=is_sqoop)
    arguments = [str(SQOOP if is_sqoop else ladle), *tool(task, is_sqoop=is_sqoop)]
    if contender == "bridge":
        arguments += ["--bridge", "-libjars", sqoops_drivers()]
    if contender == "daemon":
        arguments += ["--server", SERVER_URL.read_text()]
    if is_sqoop and task.workload.manner == "hdfs":
        arguments[2:2] = ["-conf", "hdfs/conf/hdfs-site.xml", "-D", "yarn.resourcemanager.principal=yarn@LADLE.TEST"]
    return arguments
