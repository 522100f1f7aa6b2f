"""Runs seeded cases through Ladle and the real Sqoop 1.4.7: compare.py LADLE FOLDER [FIRST-LAST].

FOLDER keeps what Sqoop did, which is slow to find out. A difference fails the run unless it is a deliberate one.
"""

import hashlib
import json
import os
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import databases
import random_cases
from databases import Database
from random_cases import Case

HERE = Path(__file__).resolve().parent
READ_FOLDER = runpy.run_path(str(HERE.parent / "integration/support/dataset.py"))["read_folder"]
Facts = dict[str, Any]
# With these accepted, Ladle's bytes are Sqoop's.
LOSSES = "delimiter,null,time-precision,time-zone,zero-date,boolean,rounding,spaces,unmatched-rows,unread-rows"
SITE = f"<configuration><property><name>ladle.accept</name><value>{LOSSES}</value></property></configuration>"


def differing(sqoop: Facts, ladle: Facts) -> set[str]:
    return {key for key in sqoop if key != "log" and sqoop[key] != ladle[key]}


def is_empty_alike(sqoop: Facts, ladle: Facts) -> bool:
    return differing(sqoop, ladle) <= {"names", "schema"} and not sqoop["records"]


def failed_with(pattern: str) -> Callable[[Case, Facts, Facts], bool]:
    return lambda _, sqoop, ladle: (
        any(sqoop["exit"]) and not any(ladle["exit"]) and bool(re.search(pattern, sqoop["log"]))
    )


# Each is on the list in docs/from-sqoop-1.md.
DELIBERATE: dict[str, Callable[[Case, Facts, Facts], bool]] = {
    "a merged SequenceFile keeps its keys": lambda _, sqoop, ladle: (
        differing(sqoop, ladle) == {"schema"} and sqoop["schema"][-1:] == ["org.apache.hadoop.io.NullWritable"]
    ),
    "an increment of an empty table adds no file": lambda case, sqoop, ladle: (
        "--incremental" in case.steps[0] and is_empty_alike(sqoop, ladle)
    ),
    "an empty table gets a Parquet file": lambda case, sqoop, ladle: (
        "--as-parquetfile" in case.steps[0] and is_empty_alike(sqoop, ladle)
    ),
    "a YEAR column can be exported": failed_with("Data truncated for column"),
    "a YEAR column can go to Avro": failed_with(r'Not in union \["null","int"\]'),
    "an export to MariaDB keeps microseconds": lambda case, sqoop, ladle: (
        case.kind == "my"
        and differing(sqoop, ladle) == {"rows"}
        and len({re.sub(r"(:\d\d)\.\d{6}", r"\1", str(facts["rows"])) for facts in (sqoop, ladle)}) == 1
    ),
}


def run(program: Path, case: Case, server: Database) -> Facts:
    database = replace(server, name="compared")
    server.ask(f"CREATE DATABASE {database.name}")
    names = "SET NAMES utf8mb4;" if case.kind == "my" else ""
    database.ask(names + case.sql)
    login = f"--connect {database.jdbc_url.split('?')[0]} --username ladle --password ladle"
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {
            "XDG_CACHE_HOME": os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "HOME": home,
            "TZ": case.zone,
            "LC_ALL": "C.UTF-8",
            "HADOOP_CLASSPATH": "gen/Row.jar",
            "SQOOP_JAVA_OPTION": "-XX:TieredStopAtLevel=1",
        }
        if program.name == "ladle":
            Path(home, "sqoop-site.xml").write_text(SITE)
            environment["SQOOP_CONF_DIR"] = home
        facts: Facts = {"exit": [], "log": ""}
        for step in case.steps:
            if step.startswith("sql:"):
                database.ask(step.removeprefix("sql:"))
                continue
            arguments = [str(program), *shlex.split(step.replace("{db}", login))]
            done = subprocess.run(arguments, cwd=home, env=environment, capture_output=True, timeout=300, check=False)
            facts["exit"].append(done.returncode)
            facts["log"] += done.stderr.decode(errors="replace")
            facts["stdout"] = done.stdout.decode(errors="replace").split("\n") if step.startswith("eval") else []
        facts |= READ_FOLDER(Path(home) / "out")
    # How rows are spread over files is free, and so is a mark of success.
    shown = {re.sub(r".*\.parquet$|-\d{5}", "-N", name) for name in facts["names"]}
    facts["names"] = sorted(shown - {"_SUCCESS"})
    rows = subprocess.check_output(database.client(names + case.select)) if case.select else b""
    server.ask(f"DROP DATABASE {database.name}")
    return facts | {"rows": rows.decode(errors="backslashreplace").split("\n")}


def sqoops_facts(case: Case, server: Database, folder: Path) -> Facts:
    kept = folder / f"{hashlib.sha256(repr(case).encode()).hexdigest()}.json"
    if not kept.exists():
        kept.write_text(json.dumps(run(HERE / "sqoop1/sqoop", case, server)))
    return dict(json.loads(kept.read_text()))


def describe(case: Case, sqoop: Facts, ladle: Facts) -> str:
    lines = [f"{case.kind} {case.zone} {case.sql.split(';')[0]}", *case.steps]
    for name, facts, other in ("Sqoop", sqoop, ladle), ("Ladle", ladle, sqoop):
        for key in sorted(facts.keys() - {"log"}):
            own = [item for item in facts[key] if item not in other[key]]
            lines += [f"{name} {key}: {(own or facts[key])[:3]}"] if facts[key] != other[key] else []
        faults = re.findall(r".*(?:ERROR|Exception|error:).*", facts["log"]) if any(facts["exit"]) else []
        lines += [f"{name}: {fault}" for fault in faults[:3]]
    return "\n".join(f"    {line}" for line in lines)


def main() -> int:
    ladle, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    first, _, last = (sys.argv[3] if len(sys.argv) > 3 else "1-240").partition("-")
    folder.mkdir(parents=True, exist_ok=True)
    verdicts: Counter[str] = Counter()
    with databases.start("pg") as postgres, databases.start("my") as mariadb:
        for seed in range(int(first), int(last or first) + 1):
            case = random_cases.make(seed)
            server = postgres if case.kind == "pg" else mariadb
            theirs, ours = sqoops_facts(case, server, folder), run(ladle, case, server)
            reasons = (reason for reason, applies in DELIBERATE.items() if applies(case, theirs, ours))
            verdict = next(reasons, "UNEXPLAINED") if differing(theirs, ours) else "the same"
            verdicts[verdict] += 1
            if verdict == "UNEXPLAINED":
                print(f"seed {seed}\n{describe(case, theirs, ours)}", flush=True)
    print(*(f"{count:4} {verdict}" for verdict, count in verdicts.most_common()), sep="\n")
    return int("UNEXPLAINED" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
