"""Reads an Iceberg table with PyIceberg or DuckDB. A command is JSON: a reader, a location, a filter, properties."""

import json
import os
from pathlib import Path

import duckdb
import duckdb_extension_avro
import duckdb_extension_iceberg
from answers import Rows, serve
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
from pyiceberg.table import StaticTable
from pyiceberg.table.snapshots import Snapshot

DUCKDB = duckdb.connect(config={"autoinstall_known_extensions": False})
for package in (duckdb_extension_avro, duckdb_extension_iceberg):
    DUCKDB.load_extension(str(next(Path(package.__path__[0]).rglob("*.duckdb_extension"))))


class Copy(PyArrowFileIO):
    """Finds the files of the folder `original` in the local folder `copy`."""

    def new_input(self, location: str) -> PyArrowFile:
        return super().new_input(location.replace(self.properties["original"], self.properties["copy"]))


def in_one_line(table: StaticTable, snapshot: Snapshot) -> str:
    """Its number, by which the lines sort, and then its rows."""
    rows = table.scan(snapshot_id=snapshot.snapshot_id).to_arrow().to_pylist()
    return " ".join([f"{snapshot.sequence_number:09}", *("|".join(map(str, row.values())) for row in rows)])


def answer(command: str) -> Rows:
    reader, location, condition, properties = json.loads(command)
    if reader == "duckdb":
        query = f"SELECT * FROM iceberg_scan(?) WHERE {condition}"
        found = DUCKDB.execute(query, [location]).to_arrow_table()
    else:
        table = StaticTable.from_metadata(location, properties)
        if reader == "snapshots":
            return [[in_one_line(table, snapshot)] for snapshot in table.snapshots()]
        scan = table.scan(row_filter=condition)
        if reader == "files":
            return [[task.file.file_path, len(task.delete_files)] for task in scan.plan_files()]
        found = scan.to_arrow()
    return [list(row.values()) for row in found.to_pylist(maps_as_pydicts="strict")]


os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
serve(answer)
