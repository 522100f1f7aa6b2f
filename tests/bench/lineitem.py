"""TPC-H's lineitem, as tab-separated files and as a table."""

import subprocess
import sys
from pathlib import Path

from databases import Database

FOLDER = Path("lineitem")
COLUMNS = """l_orderkey bigint NOT NULL, l_partkey int, l_suppkey int, l_linenumber int NOT NULL,
  l_quantity decimal(15,2), l_extendedprice decimal(15,2), l_discount decimal(15,2), l_tax decimal(15,2),
  l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate date,
  l_shipinstruct varchar(25), l_shipmode varchar(10), l_comment varchar(44)"""
KEY = "PRIMARY KEY (l_orderkey, l_linenumber)"


def parts() -> list[Path]:
    return sorted(FOLDER.iterdir())


def generate(scale: float) -> None:
    """Writes four files of about the same size into FOLDER."""
    script = r"""
        set -euo pipefail
        "$1" -s "$2" --tables lineitem --stdout | sed 's/|$//' | tr '|' '\t' >all
        split -d -a 5 -n l/4 all "$3/part-m-"
        rm all
    """
    FOLDER.mkdir()
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run(["bash", "-c", script, "generate", generator, f"{scale:g}", FOLDER], check=True)


def create(database: Database, table: str, *, has_key: bool = False) -> None:
    """InnoDB keeps its rows in the key, so there it always has one."""
    database.ask(f"CREATE TABLE {table} ({COLUMNS}{f', {KEY}' if has_key or database.kind == 'my' else ''})")


def load(database: Database) -> None:
    create(database, "lineitem")
    for part in parts():
        subprocess.run(database.loader("lineitem", part), check=True)
    if database.kind == "pg":
        database.ask(f"ALTER TABLE lineitem ADD {KEY}")
    settle(database, "lineitem")


def settle(database: Database, table: str) -> None:
    """Does now what the server would do in the background, during a race."""
    database.ask(f"VACUUM (FREEZE, ANALYZE) {table}" if database.kind == "pg" else f"ANALYZE TABLE {table}")
