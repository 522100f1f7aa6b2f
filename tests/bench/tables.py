"""The tables of the race. PostgreSQL has each of them, and MariaDB a copy where a workload needs one."""

import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import lineitem
from databases import Database

SMALL_TABLES = 1000
NEW_ROWS = 100
FIRST = "SELECT * FROM lineitem ORDER BY l_orderkey, l_linenumber LIMIT {:.0f}"
KINDS = ["(id::bigint * 7919 + {0})", "md5((id + {0})::text)::varchar(12)", "((id + {0}) / 7.0)::numeric(12,2)"]


def wide(rows: float) -> str:
    """One value in twenty is set."""
    value = "CASE WHEN random() < 0.05 THEN {} END AS c{}"
    columns = (value.format(KINDS[number % len(KINDS)].format(number), number) for number in range(1, 300))
    return f"SELECT id, {', '.join(columns)} FROM generate_series(1, {rows:.0f}) id"


def definition(table: str, scale: float) -> str:
    match table:
        case "wide":
            return wide(500_000 * scale)
        case "prose":
            return r"""SELECT l_orderkey / 64 AS id, string_agg(l_comment, E'", \\ said:\n\t') AS body,
                json_agg(json_build_object('mode', l_shipmode, 'note', l_comment || '"')) AS document
                FROM lineitem GROUP BY 1"""
        case "blobs":
            noise = "SELECT string_agg(sha512((id || ' ' || n)::bytea), '') FROM generate_series(1, 16384) n"
            return f"SELECT id, ({noise}) AS content FROM generate_series(1, {400 * scale:.0f}) id"
        case _:
            return FIRST.format({"ten": 10, "million": 1e6 * scale}.get(table, 2e6 * scale))


def of_small_tables(database: Database) -> Database:
    return replace(database, name="small")


def make_small_tables(postgres: Database) -> None:
    """`small` has all their rows."""
    postgres.ask(
        f"CREATE TABLE small AS SELECT id, md5(id::text) AS note FROM generate_series(0, {SMALL_TABLES}00 - 1) id"
    )
    postgres.ask("CREATE DATABASE small")
    create = (
        "CREATE TABLE t{0} (id int PRIMARY KEY, note text);"
        "INSERT INTO t{0} SELECT id, md5(id::text) FROM generate_series({0} * 100, {0} * 100 + 99) id;"
    )
    script = "".join(map(create.format, range(SMALL_TABLES))) + "VACUUM (FREEZE, ANALYZE)"
    subprocess.run(["psql", "-Xq", of_small_tables(postgres).url], input=script, text=True, check=True)


@cache
def make(table: str, postgres: Database, scale: float) -> None:
    if table == "lineitem":
        lineitem.generate(scale)
        lineitem.load(postgres)
        return
    make("lineitem", postgres, scale)
    if table == "small":
        make_small_tables(postgres)
    elif table in ("once", "tenfold"):
        copies = ["SELECT * FROM lineitem"] * (1 if table == "once" else 10)
        postgres.ask(f"CREATE VIEW {table} AS {' UNION ALL '.join(copies)}")
    else:
        postgres.ask(f"SELECT setseed(0); CREATE TABLE {table} AS {definition(table, scale)}")
        if table == "skewed":
            postgres.ask("UPDATE skewed SET l_orderkey = l_orderkey * 1000000 WHERE l_orderkey % 101 = 0")
        if table != "keyless":
            key = "PRIMARY KEY (id)" if table in ("wide", "prose", "blobs") else lineitem.KEY
            postgres.ask(f"ALTER TABLE {table} ADD {key}")
        lineitem.settle(postgres, table)


@cache
def as_text(table: str, postgres: Database) -> list[Path]:
    """Its files, in a folder of its name."""
    if table != "lineitem":
        Path(table).mkdir()
        postgres.ask(f"\\copy (SELECT * FROM {table} ORDER BY l_orderkey, l_linenumber) TO '{table}/part-m-00000'")
    return sorted(Path(table).iterdir())


@cache
def copy_to_mariadb(table: str, postgres: Database, mariadb: Database) -> None:
    lineitem.create(mariadb, table)
    for part in as_text(table, postgres):
        subprocess.run(mariadb.loader(table, part), check=True)
    lineitem.settle(mariadb, table)


def last_value(database: Database) -> str:
    """About NEW_ROWS rows of lineitem have a higher key."""
    return database.ask(f"SELECT l_orderkey FROM lineitem ORDER BY 1 DESC OFFSET {NEW_ROWS} LIMIT 1")


def empty_sink(database: Database, upserted: str | None) -> None:
    """For an upsert, it has every other order, with an older comment."""
    database.ask("DROP TABLE IF EXISTS sink")
    lineitem.create(database, "sink", has_key=upserted is not None)
    if upserted:
        database.ask(f"INSERT INTO sink SELECT * FROM {upserted} WHERE l_orderkey % 2 = 0")
        database.ask("UPDATE sink SET l_comment = 'older'")
        lineitem.settle(database, "sink")
    if database.kind == "pg":
        database.ask("ALTER TABLE sink SET (autovacuum_enabled = off); CHECKPOINT")
