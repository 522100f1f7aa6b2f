"""Times a backlog of changes into Iceberg against the databases' own log readers and Debezium, and watches --follow.

DuckDB checks the values of each result against the source.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import threading
import time
from contextlib import ExitStack, chdir
from dataclasses import dataclass
from pathlib import Path

import checks
import databases
import duckdb
import lineitem
from databases import Database
from duckdb_extensions import import_extension
from race import measure
from report import Cost

HERE = Path(__file__).resolve().parent
PASSWORDS = {"PGPASSWORD": "ladle", "MYSQL_PWD": "ladle"}
LOGS = {"pg": ["--wal_level=logical"], "my": ["--log-bin=binlog", "--server-id=1", "--binlog-format=ROW"]}
TRANSACTIONS = 100
DEBEZIUM = """name=bench
connector.class=io.debezium.connector.postgresql.PostgresConnector
offset.storage=org.apache.kafka.connect.storage.MemoryOffsetBackingStore
database.hostname=127.0.0.1
database.port={port}
database.user=ladle
database.password=ladle
database.dbname=bench
database.sslmode=disable
topic.prefix=bench
plugin.name=pgoutput
slot.name=peer
publication.name={publication}
publication.autocreate.mode=disabled
snapshot.mode=no_data
tombstones.on.delete=false
"""


def write_job(source: Database, table: str) -> None:
    url = source.url.replace("ladle:ladle", "ladle")
    ends = f"source: {{url: '{url}'}}\ntarget: {{url: lake, format: iceberg}}"
    Path("job.yaml").write_text(f"name: bench\n{ends}\nmode: changes\ntables: {{{table}: }}\n")


def median_cost(costs: list[Cost]) -> Cost:
    return Cost._make(map(statistics.median, zip(*costs, strict=True)))


def check(source: Database, table: str) -> None:
    """MariaDB's own client gives its rows, since DuckDB reads only PostgreSQL here."""
    found = duckdb.connect().sql(f"FROM iceberg_scan('lake/{table}')")
    if source.kind == "pg":
        types, wanted = checks.in_source(source, f"FROM {table}")
    else:
        with Path("rows.tsv").open("w") as rows:
            subprocess.run(source.client(f"SELECT * FROM {table}"), stdout=rows, check=True)
        types = dict(zip(found.columns, map(str, found.types), strict=True))
        rows_in_file = duckdb.connect().sql(f"FROM read_csv('rows.tsv', delim = '\t', quote = '', columns = {types})")
        wanted = checks.fingerprint(rows_in_file, types)
    if checks.fingerprint(found, types) != wanted:
        raise SystemExit(f"lake/{table} has other values than the source")


@dataclass
class Backlog:
    """Half of the changes are inserts, four tenths updates and one tenth deletes, in a table of as many rows."""

    ladle: Path
    source: Database

    def write(self) -> int:
        """Gives the number of changes."""
        last = int(self.source.ask("SELECT max(l_orderkey) FROM lineitem"))
        others = ", ".join(column.split()[0] for column in lineitem.COLUMNS.replace(",2)", ")").split(",")[1:])
        step = last // TRANSACTIONS + 1
        script = []
        for start in range(0, last, step):
            part = f"l_orderkey >= {start} AND l_orderkey < {start + step} AND l_partkey % 10"
            script += [
                f"INSERT INTO lineitem SELECT l_orderkey + {last + 1}, {others} FROM lineitem WHERE {part} < 5",
                f"UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE {part} BETWEEN 5 AND 8",
                f"DELETE FROM lineitem WHERE {part} = 9",
            ]
        changes = int(self.source.ask("SELECT count(*) FROM lineitem"))
        for statement in script:
            self.source.ask(statement)
        return changes

    def peer(self, command: list[str], slot: str) -> Cost:
        self.source.ask(f"SELECT pg_copy_logical_replication_slot('{slot}', 'peer')")
        cost = measure(command, PASSWORDS)
        while self.source.ask("SELECT 1 FROM pg_replication_slots WHERE active"):
            time.sleep(0.1)
        self.source.ask("SELECT pg_drop_replication_slot('peer')")
        return cost

    def rewind(self, slot: str) -> None:
        shutil.rmtree("lake")
        shutil.copytree("copied", "lake")
        if slot:
            self.source.ask(f"SELECT pg_drop_replication_slot('{slot}')")
            self.source.ask(f"SELECT pg_copy_logical_replication_slot('start', '{slot}')")

    def race(self, rounds: int) -> None:
        source = self.source
        run = [str(self.ladle), "run", "job.yaml"]
        write_job(source, "lineitem")
        measure(run, PASSWORDS)
        shutil.copytree("lake", "copied")
        slot = source.ask("SELECT slot_name FROM pg_replication_slots") if source.kind == "pg" else ""
        if slot:
            source.ask(f"SELECT pg_copy_logical_replication_slot('{slot}', 'start')")
        else:
            file, offset = source.ask("SHOW MASTER STATUS").split()[:2]
        changes = self.write()
        lineitem.settle(source, "lineitem")
        costs: dict[str, list[Cost]] = {}
        for _ in range(rounds):
            if slot:
                end = source.ask("SELECT pg_current_wal_lsn()")
                reader = ["pg_recvlogical", "-d", source.url, "-S", "peer", "--start", "-E", end, "-f", "/dev/null"]
                reader += ["-F", "0", "-o", "proto_version=1", "-o", f"publication_names={slot}"]
                costs.setdefault("pg_recvlogical", []).append(self.peer(reader, "start"))
                for form in ("JSON", "Connect"):
                    cost = self.peer(debezium(source, slot, changes, form), "start")
                    costs.setdefault(f"Debezium, {form} records", []).append(cost)
            else:
                reader = ["mariadb-binlog", "--no-defaults", "-R", "-h127.0.0.1", f"-P{source.port}", "-uladle"]
                reader += ["--to-last-log", f"--start-position={offset}", "--result-file=/dev/null", file]
                costs.setdefault("mariadb-binlog", []).append(measure(reader, PASSWORDS))
                costs.setdefault("mariadb-binlog --verbose", []).append(measure([*reader, "--verbose"], PASSWORDS))
            self.rewind(slot)
            costs.setdefault("Ladle", []).append(measure(run, PASSWORDS))
        check(source, "lineitem")
        ours = median_cost(costs.pop("Ladle"))
        for name, theirs in ((name, median_cost(runs)) for name, runs in costs.items()):
            print(
                f"| {changes:,} changes against {name} | {ours.wall_seconds:.1f} | {theirs.wall_seconds:.1f} "
                f"| {ours.wall_seconds / theirs.wall_seconds:.2f} | {ours.peak_mib:.0f} | {theirs.peak_mib:.0f} |",
                flush=True,
            )

    def one_transaction(self, rows: int) -> None:
        self.source.ask("CREATE TABLE huge(id bigint PRIMARY KEY, v bigint)")
        run = [str(self.ladle), "run", "job.yaml"]
        measure([*run, "--drop-state"], PASSWORDS)
        write_job(self.source, "huge")
        measure(run, PASSWORDS)
        numbers = f"generate_series(1, {rows}) seq" if self.source.kind == "pg" else f"seq_1_to_{rows}"
        self.source.ask(
            f"BEGIN; INSERT INTO huge SELECT seq, 0 FROM {numbers}; UPDATE huge SET v = 1 WHERE id % 10 = 0; COMMIT"
        )
        cost = measure(run, PASSWORDS)
        check(self.source, "huge")
        title = f"One transaction of {rows:,} rows, {databases.LAUNCHERS[self.source.kind][0]}"
        print(f"| {title} | {cost.wall_seconds:.1f} | | | {cost.peak_mib:.0f} | |", flush=True)


def debezium(source: Database, publication: str, changes: int, form: str) -> list[str]:
    folder = HERE / "debezium"
    jars = subprocess.check_output([HERE.parent / "setup/jars", folder / "pom.xml"], text=True).strip()
    subprocess.check_call(["javac", "-cp", f"{jars}/*", "-d", "classes", folder / "Discard.java"])
    properties = DEBEZIUM.format(port=source.port, publication=publication)
    return ["java", "-cp", f"classes:{jars}/*", "Discard", str(changes), form, properties]


def write_steadily(source: Database, rate: int, is_done: threading.Event) -> None:
    """Ten transactions a second, on random rows. The table keeps its size, and each row has the time of its change."""
    chance, rows, each = random.Random(1), 1_000_000, rate // 10
    with subprocess.Popen(["psql", "-Xq", source.url], stdin=subprocess.PIPE, text=True) as client:
        assert client.stdin is not None
        began = time.monotonic()
        for number in range(2**31):
            updated = ",".join(str(chance.randrange(rows)) for _ in range(each * 8 // 10))
            again = ",".join(str(chance.randrange(rows)) for _ in range(each // 10))
            client.stdin.write(
                f"""BEGIN; UPDATE live SET v = v + 1, changed = now() WHERE id IN ({updated});
                    DELETE FROM live WHERE id IN ({again});
                    INSERT INTO live SELECT DISTINCT n, 0, md5(n::text), now() FROM unnest(ARRAY[{again}]) n;
                    COMMIT;\n"""
            )
            client.stdin.flush()
            if is_done.wait(max(0, began + (number + 1) / 10 - time.monotonic())):
                return


def follow(ladle: Path, source: Database, minutes: float, rate: int) -> None:
    """A change counts as readable once DuckDB has seen it, or one of a later transaction."""
    source.ask("CREATE TABLE live(id int PRIMARY KEY, v int, note text, changed timestamptz)")
    source.ask("INSERT INTO live SELECT n, 0, md5(n::text), now() FROM generate_series(0, 999999) n")
    write_job(source, "live")
    run = [str(ladle), "run", "job.yaml"]
    measure(run, PASSWORDS)
    is_done = threading.Event()
    writer = threading.Thread(target=write_steadily, args=(source, rate, is_done))
    print("\n| Minutes | 99% readable within, s | Resident MiB | Files | Log held back, MiB |\n|---|---|---|---|---|")
    with ExitStack() as stack:
        follower = subprocess.Popen([*run, "--follow"], env=os.environ | PASSWORDS, stdout=subprocess.DEVNULL)
        stack.enter_context(follower)
        writer.start()
        for end in (follower.terminate, writer.join, is_done.set):
            stack.callback(end)
        began = seen = time.time()
        hint, version = Path("lake/live/metadata/version-hint.text"), ""
        for sixth in range(1, 7):
            delays: list[float] = []
            while time.time() < began + minutes * 10 * sixth and follower.poll() is None:
                time.sleep(0.1)
                if (now := hint.read_text()) == version:
                    continue
                version = now
                query = "SELECT epoch(max(changed)) FROM iceberg_scan('lake/live')"
                [(newest,)] = duckdb.connect().execute(query).fetchall()
                delays += [time.time() - seen - step / 10 for step in range(int((newest - seen) * 10))]
                seen = max(seen, newest)
            resident = int(Path(f"/proc/{follower.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
            files = sum(len(names) for _, _, names in os.walk("lake/live"))
            held = source.ask("SELECT (pg_current_wal_lsn() - restart_lsn)::int8 >> 20 FROM pg_replication_slots")
            slowest = statistics.quantiles(delays, n=100)[98]
            print(f"| {minutes * sixth / 6:g} | {slowest:.1f} | {resident >> 20} | {files:,} | {held} |", flush=True)
    measure(run, PASSWORDS)
    check(source, "live")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladle", type=Path, help="the binary")
    parser.add_argument("--changes", type=int, default=2_000_000)
    parser.add_argument("--transaction-rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=5000, help="changes a second")
    parser.add_argument("--workloads", nargs="+", default=["pg", "my", "follow"])
    options = parser.parse_args()
    ladle = options.ladle.absolute()
    for extension in ("postgres_scanner", "avro", "iceberg"):
        import_extension(extension)
    print("| Workload | Seconds | The other's | Ratio | Peak MiB | The other's |\n|---|---|---|---|---|---|")
    for workload in options.workloads:
        kind = "pg" if workload == "follow" else workload
        with ExitStack() as stack:
            scratch = stack.enter_context(databases.service("scratch"))
            stack.enter_context(chdir(scratch))
            os.environ.update(XDG_STATE_HOME=str(scratch), TZ="UTC")
            source = stack.enter_context(databases.start(kind, *LOGS[kind]))
            if workload == "follow":
                follow(ladle, source, options.minutes, options.rate)
                continue
            lineitem.generate(options.changes / 6_000_000)
            lineitem.load(source)
            backlog = Backlog(ladle, source)
            backlog.race(options.rounds)
            if options.transaction_rows:
                backlog.one_transaction(options.transaction_rows)


if __name__ == "__main__":
    main()
