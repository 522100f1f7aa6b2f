"""Times Ladle and its peers on the same work, in turns, checks the values that each delivered, and prints a table.

CPU and memory are the contender's own, without the database's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import AbstractContextManager, ExitStack, chdir, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import checks
import contenders
import databases
import duckdb
import places
import report
import tables
from contenders import CONTENDERS, LIMITS, OURS, SQOOP
from databases import Database
from duckdb_extensions import import_extension
from peers import WORKERS, Task
from report import FAILURE, Cost
from workloads import MAIN, WORKLOADS, Workload

# A peer that is this much slower than Ladle runs once, unless it is quick all the same.
FAR_BEHIND, QUICK_SECONDS = 3, 3
LIMIT_SECONDS, TIMED_OUT = 150, 124


def measure(arguments: list[str], settings: dict[str, str], *, may_fail: bool = False) -> Cost:
    # GNU time measures, because a child of ours would inherit our peak memory.
    timed = ["time", "-o", "usage", "-f", "%U %S %M", "timeout", str(LIMIT_SECONDS), *arguments]
    # A Hadoop that is set up on this machine would send `out` to its cluster.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HADOOP_")} | settings
    os.sync()
    started = time.monotonic()
    done = subprocess.run(timed, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    wall = time.monotonic() - started
    if done.returncode not in (0, TIMED_OUT):
        message = f"{' '.join(arguments)} failed:\n{done.stdout.decode(errors='replace')[-8000:]}"
        if not may_fail:
            raise SystemExit(message)
        print(message, file=sys.stderr)
        return FAILURE
    user, system, peak_kib = map(float, Path("usage").read_text().split()[-3:])
    return Cost(wall, user + system, peak_kib / 1024, was_cut_off=done.returncode == TIMED_OUT)


@dataclass
class Race:
    options: argparse.Namespace
    postgres: Database
    mariadb: Database

    def prepare(self, workload: Workload) -> Task:
        tables.make(workload.table, self.postgres, self.options.scale)
        if workload.source == "text":
            tables.as_text(workload.table, self.postgres)
        if "my" in (workload.source, workload.target):
            tables.copy_to_mariadb(workload.table, self.postgres, self.mariadb)
        if workload.source == "parquet":
            self.write_parquet()
        database = self.postgres if workload.database_kind == "pg" else self.mariadb
        database = tables.of_small_tables(database) if workload.manner == "all-tables" else database
        last_value = tables.last_value(self.postgres)
        return Task(workload, replace(database, has_tls=workload.manner == "tls"), self.mariadb, last_value)

    def write_parquet(self) -> None:
        attach = f"ATTACH '{self.postgres.url}' AS d (TYPE postgres)"
        duckdb.connect().execute(f"{attach}; COPY d.lineitem TO 'parquet' (FORMAT parquet, PER_THREAD_OUTPUT)")
        if "sqoop" in self.options.contenders:
            # Sqoop exports only with its own description. Ladle writes the same rows sooner.
            flags = ["import", *contenders.login(self.postgres), "--table", "lineitem", "--as-parquetfile"]
            measure([str(SQOOP), *flags, "--target-dir", "kite", "--where", "false"], {})
            measure([str(self.options.ladle), *flags, "--target-dir", "kite", "--append"], {})

    def place(self, workload: Workload) -> AbstractContextManager[places.Disk]:
        if workload.manner == "daemon":
            return places.daemon(self.options.ladle)
        return places.hdfs() if workload.manner == "hdfs" else nullcontext(places.Disk())

    def run(self, contender: str, name: str, task: Task, place: places.Disk) -> Cost:
        workload, target = task.workload, self.postgres if task.workload.target == "pg" else self.mariadb
        place.clear()
        if workload.is_load:
            tables.empty_sink(target, workload.table if workload.manner == "upsert" else None)
        command = contenders.command(contender, name, task, self.options.ladle)
        cost = measure(command, place.environment, may_fail=contender not in OURS | LIMITS)
        if cost.was_cut_off or cost == FAILURE or (contender in LIMITS and not workload.is_load):
            return cost
        if workload.is_load:
            is_right = checks.sink_holds(target, workload.table)
        else:
            files = checks.data_files(place.fetch())
            cost = cost._replace(files_mb=sum(file.stat().st_size for file in files) / 1e6)
            condition = f" WHERE l_orderkey > {task.last_value}" if workload.manner == "increment" else ""
            form = "quoted" if workload.manner == "quoted" else workload.target
            is_right = checks.files_hold(files, form, self.postgres, f"FROM {workload.table}{condition}")
        if not is_right:
            raise SystemExit(f"{contender} delivered other values than the source has, in {name}")
        return cost

    def costs(self, name: str) -> dict[str, Cost]:
        """Each contender's median."""
        task = self.prepare(WORKLOADS[name])
        entrants = [who for who in self.options.contenders if contenders.takes_part(who, task.workload)]
        runs: dict[str, list[Cost]] = {contender: [] for contender in entrants}
        with self.place(task.workload) as place:
            for _ in range(self.options.rounds):
                for contender in entrants:
                    runs[contender].append(self.run(contender, name, task, place))
                if ours := [runs[who][0].wall_seconds for who in entrants if who in OURS]:
                    limit = max(max(ours) * FAR_BEHIND, QUICK_SECONDS)
                    entrants = [who for who in entrants if runs[who][0].wall_seconds < limit]
        return {who: Cost._make(map(statistics.median, zip(*costs, strict=True))) for who, costs in runs.items()}


def parse_options() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ladle", type=absolute, help="the binary")
    parser.add_argument("--scale", type=float, default=1, help="1 is 6,001,215 rows")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--chart", type=absolute, help="an SVG file for the main workloads")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    for kind in ("postgres", "mysql"):
        import_extension(f"{kind}_scanner")
    with ExitStack() as stack:
        scratch = stack.enter_context(databases.service("scratch"))
        # Sqoop wants a plain name for the folder above its Parquet.
        (scratch / "race").mkdir()
        stack.enter_context(chdir(scratch / "race"))
        os.environ.update(XDG_STATE_HOME=str(scratch), TZ="UTC")
        if "sqoop" in options.contenders:  # Its first run fetches it, which must not be timed.
            subprocess.run([SQOOP, "version"], stdout=subprocess.DEVNULL, check=True)
        certificates = str(stack.enter_context(databases.service("certificates")))
        postgres = stack.enter_context(databases.start("pg", CERTIFICATES=certificates))
        race, races = Race(options, postgres, stack.enter_context(databases.start("my"))), {}

        print(f"Scale: {options.scale:g}; cores: {WORKERS}; rounds: {options.rounds}.")
        print("Medians of wall seconds / CPU seconds / peak MiB / MB of files.\n")
        header = ["Workload", *(report.TITLES[who] for who in options.contenders), "Ladle's time"]
        report.print_row(header)
        report.print_row(["---"] * len(header))
        for name in options.workloads:
            costs = races[name] = race.costs(name)
            cells = (report.cost_cell(costs.get(contender)) for contender in options.contenders)
            report.print_row([name, *cells, report.ratio_cell(costs)])
            if options.chart and name in MAIN:
                report.draw({name: races[name] for name in MAIN if name in races}, options.chart)


if __name__ == "__main__":
    main()
