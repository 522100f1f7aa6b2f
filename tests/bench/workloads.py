"""What is raced."""

from dataclasses import dataclass

DATABASES = ("pg", "my")


@dataclass(frozen=True)
class Workload:
    source: str
    target: str
    table: str = "lineitem"
    manner: str = ""

    @property
    def is_load(self) -> bool:
        return self.target in DATABASES

    @property
    def is_export(self) -> bool:
        return self.source not in DATABASES

    @property
    def database_kind(self) -> str:
        return self.target if self.is_export else self.source


MAIN = {
    f"{source}-to-{target}": Workload(source, target)
    for source, target in [
        ("pg", "parquet"),
        ("pg", "text"),
        ("my", "parquet"),
        ("my", "text"),
        ("text", "pg"),
        ("text", "my"),
    ]
}
WORKLOADS = MAIN | {
    "wide": Workload("pg", "parquet", "wide"),
    "prose": Workload("pg", "text", "prose", "quoted"),
    "blobs": Workload("pg", "parquet", "blobs"),
    "skewed": Workload("my", "parquet", "skewed"),
    "keyless": Workload("pg", "parquet", "keyless"),
    "writers-to-pg": Workload("text", "pg", manner="writers"),
    "writers-to-my": Workload("text", "my", manner="writers"),
    "parquet-to-pg": Workload("parquet", "pg"),
    "upsert-to-pg": Workload("text", "pg", "million", "upsert"),
    "upsert-to-my": Workload("text", "my", "million", "upsert"),
    "pg-to-my": Workload("pg", "my", "million"),
    "hdfs": Workload("pg", "parquet", manner="hdfs"),
    "tls": Workload("pg", "parquet", manner="tls"),
    "ten-rows": Workload("pg", "text", "ten"),
    "small-tables": Workload("pg", "text", "small", "all-tables"),
    "copy": Workload("pg", "parquet", "small", "all-tables"),
    "increment": Workload("pg", "text", manner="increment"),
    "daemon": Workload("pg", "parquet", manner="daemon"),
    "once": Workload("pg", "parquet", "once", "growth"),
    "tenfold": Workload("pg", "parquet", "tenfold", "growth"),
}
