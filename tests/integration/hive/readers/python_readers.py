"""Prints "FOLDER|a|b" for each row of each folder: python_readers.py duckdb|pyarrow FOLDER...

A folder is named TABLE-FORMAT-CODEC. The values of text formats are printed as the reader has cut them.
"""

import sys
from collections.abc import Iterable
from decimal import Decimal
from importlib.resources import files
from pathlib import Path

import duckdb
import pyarrow
import pyarrow.csv
import pyarrow.json
import pyarrow.orc
import pyarrow.parquet

# JSON has no decimals, and both readers would guess floats for them and cut times.
JSON_DECIMALS = {"digit": (1, 0), "price": (9, 2), "amount": (18, 4), "wide": (38, 10), "huge": (20, 0)}


def with_duckdb(path: Path, kind: str) -> pyarrow.Table:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    if kind.endswith("avro"):
        extension = next(Path(str(files("duckdb_extension_avro"))).rglob("avro.duckdb_extension"))
        connection.load_extension(str(extension))
        return connection.execute("FROM read_avro(?)", [str(path)]).to_arrow_table()
    if kind == "jsonl":
        names = connection.execute("SELECT json_keys(json) FROM read_ndjson_objects(?)", [str(path)]).fetchall()[0][0]
        columns = dict.fromkeys(names, "VARCHAR")
        return connection.execute("FROM read_json(?, columns = ?)", [str(path), columns]).to_arrow_table()
    reader = {
        "csv": "read_csv(?, all_varchar = true)",
        "sqoop_text": "read_csv(?, all_varchar = true, header = false, delim = '\t', quote = '', nullstr = 'null')",
    }.get(kind, "read_parquet(?)")
    return connection.execute(f"FROM {reader}", [str(path)]).to_arrow_table()


def with_pyarrow(path: Path, kind: str) -> pyarrow.Table:
    if kind.endswith("parquet"):
        return pyarrow.parquet.ParquetFile(path, page_checksum_verification=True).read()
    if kind.endswith("orc"):
        return pyarrow.orc.read_table(path)
    if kind == "jsonl":
        names = pyarrow.json.read_json(path).column_names
        decimals = [(name, pyarrow.decimal128(*JSON_DECIMALS[name])) for name in names if name in JSON_DECIMALS]
        options = pyarrow.json.ParseOptions(explicit_schema=pyarrow.schema(decimals))
        return pyarrow.json.read_json(path, parse_options=options).select(names)
    is_csv = kind == "csv"
    reading = pyarrow.csv.ReadOptions(autogenerate_column_names=not is_csv)
    parsing = pyarrow.csv.ParseOptions() if is_csv else pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False)
    names = pyarrow.csv.read_csv(path, reading, parsing).column_names
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pyarrow.string()),
        null_values=["" if is_csv else "null"],
        strings_can_be_null=True,
    )
    return pyarrow.csv.read_csv(path, reading, parsing, converting)


def spell(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "NULL" if value is None else str(value)


def values_of(column: pyarrow.ChunkedArray) -> Iterable[str]:
    if pyarrow.types.is_duration(column.type):
        column = column.cast(pyarrow.int64())
    return map(spell, column.to_pylist())


def main(reader: str, *folders: str) -> None:
    read = {"duckdb": with_duckdb, "pyarrow": with_pyarrow}[reader]
    for folder in folders:
        print(folder, file=sys.stderr)
        (path,) = (path for path in Path(folder).iterdir() if path.name[0] not in "._")
        table = read(path, folder.split("-")[1])
        for row in zip(*map(values_of, table.columns), strict=True):
            print(folder, *row, sep="|")


if __name__ == "__main__":
    main(*sys.argv[1:])
