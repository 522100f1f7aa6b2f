"""Compares what a contender delivered with its source, by a sum over the hashes of all rows."""

from functools import cache
from pathlib import Path

import duckdb
from databases import Database

QUOTED = "quote = '\"', escape = '\\'"


def data_files(folder: Path) -> list[Path]:
    def is_hidden(file: Path) -> bool:
        return any(name[0] in "._" for name in file.relative_to(folder).parts)

    return [file for file in folder.rglob("*") if file.is_file() and file.stat().st_size and not is_hidden(file)]


def fingerprint(rows: duckdb.DuckDBPyRelation, types: dict[str, str]) -> object:
    def value(name: str, found: object) -> str:
        # Sqoop stores a date as milliseconds.
        source = f"epoch_ms({name})" if types[name] == "DATE" and str(found) == "BIGINT" else name
        return f"{source}::{types[name]}"

    values = ", ".join(map(value, rows.columns, rows.types))
    return rows.aggregate(f"count(*), sum(hash({values}))").fetchone()


@cache
def in_source(postgres: Database, query: str) -> tuple[dict[str, str], object]:
    with duckdb.connect() as reader:
        reader.execute(f"ATTACH '{postgres.url}' AS d (TYPE postgres); USE d")
        rows = reader.sql(query)
        types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        return types, fingerprint(rows, types)


def files_hold(files: list[Path], form: str, postgres: Database, query: str) -> bool:
    """`form` is parquet, text or quoted."""
    types, wanted = in_source(postgres, query)
    names = list(map(str, files))
    if form == "parquet":
        read = f"read_parquet({names})"
    else:
        quoting = QUOTED if form == "quoted" else "quote = ''"
        layout = f"delim = '\t', columns = {types}, {quoting}"
        read = f"read_csv({names}, auto_detect = false, {layout}, parallel = {form == 'text'})"
    with duckdb.connect() as reader:
        return fingerprint(reader.sql(f"FROM {read}"), types) == wanted


def in_table(database: Database, table: str) -> str:
    if database.kind == "pg":
        return database.ask(f"SELECT count(*), sum(hash_record_extended(t, 0)) FROM {table} t")
    return database.ask(f"CHECKSUM TABLE {table}; SELECT count(*) FROM {table}").partition("\t")[2]


in_original = cache(in_table)


def sink_holds(database: Database, table: str) -> bool:
    """The database's own client has loaded that table."""
    return in_table(database, "sink") == in_original(database, table)
