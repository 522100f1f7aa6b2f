"""What a user would pick instead of Ladle, each set up as its makers advise: peers.py NAME WORKLOAD TASK."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import lineitem
import tables
from databases import Database
from workloads import WORKLOADS, Workload

WORKERS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Task:
    workload: Workload
    database: Database
    """The source, or for an export the target."""
    mariadb: Database
    last_value: str


def own_client(task: Task) -> None:
    """The limit: the database's own bulk path on every core. What it reads is thrown away."""
    database = task.database
    if task.workload.is_export:
        commands = [database.loader("sink", part) for part in lineitem.parts()]
    else:
        if database.kind == "pg":
            size = "SELECT pg_relation_size('lineitem') / 8192"
            read = "COPY (SELECT * FROM lineitem WHERE ctid >= '({},0)' AND ctid < '({},0)') TO STDOUT BINARY"
        else:
            size = "SELECT max(l_orderkey) FROM lineitem"
            read = "SELECT * FROM lineitem WHERE l_orderkey >= {} AND l_orderkey < {}"
        step = int(database.ask(size)) // WORKERS + 1
        commands = [database.client(read.format(n * step, (n + 1) * step)) for n in range(WORKERS)]
    running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    sys.exit(max(abs(process.wait()) for process in running))


def atomic(task: Task) -> None:
    """The limit for a load that is all or nothing: the same bulk path, on one connection in one transaction."""
    with subprocess.Popen(["cat", *lineitem.parts()], stdout=subprocess.PIPE) as rows:
        subprocess.run(task.database.loader("sink"), stdin=rows.stdout, check=True)


def upsert_in_duckdb(kind: str, text: str) -> str:
    """Its own upsert does not reach into either database, so the rows pass through a table there."""
    names = [column.split()[0] for column in lineitem.COLUMNS.replace("15,2", "").split(",")]
    if kind == "pg":
        changes = ", ".join(f"{name} = excluded.{name}" for name in names)
        run, stage = "postgres_execute", "CREATE UNLOGGED TABLE stage (LIKE sink)"
        conflict = f"ON CONFLICT (l_orderkey, l_linenumber) DO UPDATE SET {changes}"
    else:
        run, stage = "mysql_execute", "CREATE TABLE stage LIKE sink"
        conflict = "ON DUPLICATE KEY UPDATE " + ", ".join(f"{name} = stage.{name}" for name in names)
    return f"""CALL {run}('d', '{stage}'); COPY d.stage FROM 'million/*' (FORMAT {text});
        CALL {run}('d', 'INSERT INTO sink SELECT * FROM stage {conflict}'); CALL {run}('d', 'DROP TABLE stage')"""


def duckdb_script(task: Task) -> str:
    workload, text = task.workload, "csv, DELIMITER '\t', HEADER false"
    match workload:
        case Workload(manner="upsert"):
            return upsert_in_duckdb(workload.target, text)
        case Workload(source="text"):
            return f"COPY d.sink FROM 'lineitem/*' (FORMAT {text})"
        case Workload(source="parquet"):
            return "INSERT INTO d.sink FROM 'parquet/*.parquet'"
        case Workload(target="my"):
            return f"ATTACH '{task.mariadb.url}' AS m (TYPE mysql); INSERT INTO m.sink FROM d.{workload.table}"
        case Workload(manner="all-tables"):
            Path("out").mkdir()
            form = "parquet" if workload.target == "parquet" else text
            return ";".join(f"COPY d.t{n} TO 'out/t{n}' (FORMAT {form})" for n in range(tables.SMALL_TABLES))
    rows, form = f"d.{workload.table}", "parquet" if workload.target == "parquet" else text
    if workload.manner == "increment":
        rows = f"(FROM postgres_query('d', 'SELECT * FROM lineitem WHERE l_orderkey > {task.last_value}'))"
    if workload.manner == "quoted":
        form += ", ESCAPE '\\', FORCE_QUOTE *"
    return f"COPY {rows} TO 'out' (FORMAT {form}, PER_THREAD_OUTPUT)"


def duckdb(task: Task) -> None:
    import duckdb as duck

    kind = "postgres" if task.database.kind == "pg" else "mysql"
    attach = f"SET preserve_insertion_order = false; ATTACH '{task.database.url}' AS d (TYPE {kind})"
    duck.connect().execute(f"{attach}; {duckdb_script(task)}")
    if task.workload.manner == "hdfs":
        put = ["java", "@hdfs/client.options", "org.apache.hadoop.fs.FsShell", "-put", "-t", str(WORKERS), "out", "out"]
        subprocess.run(put, check=True)


def connectorx(task: Task) -> None:
    import connectorx as cx
    import pyarrow.parquet as pq

    name = task.workload.table
    key = "id" if name in ("wide", "blobs") else "l_orderkey"
    query = f"SELECT * FROM {name}"
    table = cx.read_sql(task.database.url, query, return_type="arrow", partition_on=key, partition_num=WORKERS)
    Path("out").mkdir()
    pq.write_table(table, "out/part.parquet")


PEERS = {"database": own_client, "atomic": atomic, "duckdb": duckdb, "connectorx": connectorx}

if __name__ == "__main__":
    database, mariadb, last_value = json.loads(sys.argv[3])
    PEERS[sys.argv[1]](Task(WORKLOADS[sys.argv[2]], Database(*database), Database(*mariadb), last_value))
