"""Times a load into Iceberg against one into Parquet, a merge against Spark's, and a scan after many small merges.

DuckDB checks the values of each result against the source.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path

import checks
import databases
import duckdb
import lineitem
from databases import Database
from duckdb_extensions import import_extension
from pyspark.sql import SparkSession
from race import measure
from report import Cost

MODES = ("copy-on-write", "merge-on-read")
ON_KEY = "t.l_orderkey = s.l_orderkey AND t.l_linenumber = s.l_linenumber"
# Compaction comes every few merges, so the slowest of this many states in a row counts.
STATES = 8


def seconds(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def median_cost(costs: list[Cost]) -> Cost:
    return Cost._make(map(statistics.median, zip(*costs, strict=True)))


def scan_seconds(table: str) -> float:
    query = f"SELECT sum(hash(COLUMNS(*))) FROM iceberg_scan('lake/{table}')"
    return statistics.median(seconds(lambda: duckdb.connect().execute(query).fetchall()) for _ in range(5))


def start_spark(postgres: Database) -> SparkSession:
    tests = databases.SERVICES.parent
    jars = subprocess.check_output([tests / "setup/jars", tests / "services/spark/pom.xml"], text=True).strip()
    settings: dict[str, str | int | float | bool | None] = {
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": 2 * (os.cpu_count() or 1),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "hadoop",
        "spark.sql.catalog.lake.cache-enabled": False,
        "spark.sql.catalog.lake.warehouse": Path("lake").absolute().as_uri(),
    }
    spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    login = {"user": "ladle", "password": "ladle", "driver": "org.postgresql.Driver"}
    spark.read.jdbc(postgres.jdbc_url, "changes", properties=login).createOrReplaceTempView("changes")
    return spark


@dataclass
class Bench:
    ladle: Path
    postgres: Database
    rounds: int

    def run(self, table: str, source: str, mode: str, target: str = "format: iceberg") -> Cost:
        url = self.postgres.url.replace("ladle:ladle", "ladle")
        tables = f"tables: {{{table}: {{from: {source}, mode: {mode}}}}}"
        Path("job.yaml").write_text(f"source: {{url: '{url}'}}\ntarget: {{url: lake, {target}}}\n{tables}\n")
        return measure([str(self.ladle), "run", "job.yaml"], {"PGPASSWORD": "ladle"})

    def load(self, table: str, source: str, target: str) -> Cost:
        shutil.rmtree(f"lake/{table}", ignore_errors=True)
        return self.run(table, source, "replace", target)

    def load_for_merges(self, table: str, source: str, mode: str) -> None:
        self.load(table, source, f"format: iceberg, table_properties: {{write.merge.mode: {mode}}}")

    def check(self, table: str, query: str) -> None:
        types, wanted = checks.in_source(self.postgres, query)
        if checks.fingerprint(duckdb.connect().sql(f"FROM iceberg_scan('lake/{table}')"), types) != wanted:
            raise SystemExit(f"lake/{table} has other values than the source")

    def loads(self) -> None:
        costs: dict[str, list[Cost]] = {"iceberg": [], "parquet": []}
        for _ in range(self.rounds):
            for form, runs in costs.items():
                runs.append(self.load(form, "lineitem", f"format: {form}"))
        self.check("iceberg", "FROM lineitem")
        print_row("Load, against a Parquet folder", median_cost(costs["iceberg"]), median_cost(costs["parquet"])[0])

    def merges(self) -> None:
        """The changes are spread over all files. Spark is timed in a running session, without its start."""
        lineitem.create(self.postgres, "changes", has_key=True)
        self.postgres.ask(
            """INSERT INTO changes SELECT * FROM lineitem TABLESAMPLE BERNOULLI (1) REPEATABLE (1);
               UPDATE changes SET l_quantity = l_quantity + 1;
               CREATE VIEW merged AS TABLE changes UNION ALL SELECT * FROM lineitem t
                 WHERE NOT EXISTS (SELECT FROM changes s WHERE """
            + f"{ON_KEY})"
        )
        lineitem.settle(self.postgres, "changes")
        spark = start_spark(self.postgres)
        merge = f"MERGE INTO lake.theirs t USING changes s ON {ON_KEY}"
        merge += " WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        for mode in MODES:
            ours, theirs = [], []
            for _ in range(self.rounds):
                self.load_for_merges("ours", "lineitem", mode)
                ours.append(self.run("ours", "changes", "upsert"))
                self.load_for_merges("theirs", "lineitem", mode)
                theirs.append(seconds(lambda: spark.sql(merge)))
            self.check("ours", "FROM merged")
            self.check("theirs", "FROM merged")
            print_row(f"Merge of 1%, {mode}, against Spark", median_cost(ours), statistics.median(theirs))
        spark.stop()

    def scans(self, mode: str, merges: int) -> None:
        """On a tenth of the rows. Each merge changes one order and adds another."""
        self.postgres.ask("DROP TABLE IF EXISTS tenth, few")
        last = int(self.postgres.ask("SELECT max(l_orderkey) / 10 FROM lineitem"))
        for table in ("tenth", "few"):
            lineitem.create(self.postgres, table, has_key=True)
        self.postgres.ask(f"INSERT INTO tenth SELECT * FROM lineitem WHERE l_orderkey <= {last}")
        self.load_for_merges("worn", "tenth", mode)
        chance, slowest = random.Random(1), 0.0
        for number in range(merges):
            order = f"(SELECT min(l_orderkey) FROM tenth WHERE l_orderkey >= {chance.randrange(last)})"
            self.postgres.ask(
                f"""TRUNCATE few; INSERT INTO few SELECT * FROM tenth WHERE l_orderkey = {order};
                    UPDATE few SET l_orderkey = {last + 1 + number}; INSERT INTO tenth TABLE few;
                    UPDATE tenth SET l_quantity = l_quantity + 1 WHERE l_orderkey = {order};
                    INSERT INTO few SELECT * FROM tenth WHERE l_orderkey = {order}"""
            )
            self.run("worn", "few", "upsert")
            if number >= merges - STATES:
                slowest = max(slowest, scan_seconds("worn"))
        self.check("worn", "FROM tenth")
        self.load_for_merges("fresh", "tenth", mode)
        title = f"DuckDB's scan after {merges:,} merges, {mode}, against a fresh table"
        print_row(title, Cost(slowest, 0, 0), scan_seconds("fresh"))


def print_row(title: str, ours: Cost, other_seconds: float) -> None:
    peak = f"{ours.peak_mib:.0f}" if ours.peak_mib else ""
    ratio = ours.wall_seconds / other_seconds
    print(f"| {title} | {ours.wall_seconds:.2f} | {other_seconds:.2f} | {ratio:.2f} | {peak} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladle", type=Path, help="the binary")
    parser.add_argument("--scale", type=float, default=1, help="1 is 6,001,215 rows")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--merges", type=int, default=1000)
    parser.add_argument("--workloads", nargs="+", default=["loads", "merges", "scans"])
    options = parser.parse_args()
    ladle = options.ladle.absolute()
    for extension in ("postgres_scanner", "avro", "iceberg"):
        import_extension(extension)
    with ExitStack() as stack:
        scratch = stack.enter_context(databases.service("scratch"))
        stack.enter_context(chdir(scratch))
        os.environ.update(XDG_STATE_HOME=str(scratch), TZ="UTC", SPARK_LOCAL_IP="127.0.0.1")
        bench = Bench(ladle, stack.enter_context(databases.start("pg")), options.rounds)
        lineitem.generate(options.scale)
        lineitem.load(bench.postgres)
        print("| Workload | Seconds | The other's seconds | Ratio | Ladle's peak MiB |\n|---|---|---|---|---|")
        if "loads" in options.workloads:
            bench.loads()
        if "merges" in options.workloads:
            bench.merges()
        if "scans" in options.workloads:
            for mode in MODES:
                bench.scans(mode, options.merges)


if __name__ == "__main__":
    main()
