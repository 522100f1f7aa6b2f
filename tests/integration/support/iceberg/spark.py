"""Runs each line as SQL in a Spark with Iceberg's own runtime. Its argument is the folder of that jar."""

import json
import sys
from pathlib import Path

from answers import Rows, serve
from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.extraClassPath": f"{sys.argv[1]}/*",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.extraJavaOptions": f"-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.io.tmpdir={Path.cwd()}",
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
}
SPARK = SparkSession.builder.master("local[1]").config(map=SETTINGS).getOrCreate()


def delete_by_equality(name: str, file: str, ids: list[int], rows: int, partition: str) -> None:
    """Commits a Parquet file as equality deletes, as Flink would. Spark's SQL never writes those."""
    gateway = SPARK.sparkContext._gateway
    iceberg = gateway.jvm.org.apache.iceberg
    table = iceberg.spark.Spark3Util.loadIcebergTable(SPARK._jsparkSession, name)
    fields = gateway.new_array(gateway.jvm.int, len(ids))
    for index, field in enumerate(ids):
        fields[index] = field
    spec = table.spec() if partition else table.specs().get(0)
    deletes = iceberg.FileMetadata.deleteFileBuilder(spec).ofEqualityDeletes(fields).withPath(file)
    if partition:
        deletes = deletes.withPartitionPath(partition)
    deletes = deletes.withFileSizeInBytes(Path(file).stat().st_size).withRecordCount(rows)
    table.newRowDelta().addDeletes(deletes.build()).commit()


def answer(command: str) -> Rows:
    if command.startswith("DELETE BY EQUALITY"):
        delete_by_equality(*json.loads(command.removeprefix("DELETE BY EQUALITY")))
        return []
    rows = SPARK.sql(command).collect()
    return [] if command.startswith("SET ") else [list(row.asDict(recursive=True).values()) for row in rows]


serve(answer)
