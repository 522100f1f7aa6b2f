"""The links, jobs, schedules and rights of each repository, by the API through which they are made."""

import json
from typing import Any

from release import Inputs, call, configs, create

POSTGRES_PORT = 21201
# Stands for every server that no test needs. `make.py` holds the port and accepts no connection on it.
ABSENT = "127.0.0.1:21202"
HDFS = 1
JDBC = 2

End = tuple[int, Inputs]


def source(**inputs: object) -> Inputs:
    return {f"fromJobConfig.{name}": value for name, value in inputs.items()}


def target(**inputs: object) -> Inputs:
    return {f"toJobConfig.{name}": value for name, value in inputs.items()}


def login(**inputs: object) -> Inputs:
    return {f"linkConfig.{name}": value for name, value in inputs.items()}


def increment(**inputs: object) -> Inputs:
    return {f"incrementalRead.{name}": value for name, value in inputs.items()}


def driver(extractors: int = 1, safeguards: Inputs | None = None, changes: Inputs | None = None) -> Inputs:
    inputs: Inputs = {"throttlingConfig.numExtractors": extractors}
    for name, values in [("safeguardConfig.options", safeguards), ("specConfig.changes", changes)]:
        if values:
            inputs[name] = {key: it if isinstance(it, str) else json.dumps(it) for key, it in values.items()}
    return inputs


def link_body(name: str, connector: int, inputs: Inputs) -> dict[str, Any]:
    return {"name": name, "connector-id": connector, "link-config-values": configs(inputs)}


def job_body(name: str | None, start: End, end: End, driver_inputs: Inputs) -> dict[str, Any]:
    return {
        "name": name,
        "from-link-id": start[0],
        "from-config-values": configs(start[1]),
        "to-link-id": end[0],
        "to-config-values": configs(end[1]),
        "driver-config-values": configs(driver_inputs),
    }


def dump_of_sqoop() -> dict[str, Any]:
    """What Sqoop 1.99.6 would dump for a job between two connectors that Ladle lacks."""
    ftp = link_body("ftp", 51, login(server="ftp.example.com", username="ann", password="ftp-secret"))
    kafka = link_body("kafka", 52, login(brokerList="broker.example.com:9092"))
    job = job_body("moved-in", (1, source(path="/orders")), (2, target(topic="orders")), driver())
    owned = {"creation-user": "carol", "enabled": True}
    links = [
        ftp | owned | {"id": 1, "connector-name": "ftp-connector"},
        kafka | owned | {"id": 2, "connector-name": "kafka-connector"},
    ]
    return {
        "metadata": {"version": "1.99.6"},
        "links": {"links": links},
        "jobs": {"jobs": [job | owned | {"id": 1, "connector-name": "kafka-connector"}]},
        "submissions": {"submissions": []},
    }


def through_1_99_3() -> None:
    def save(noun: str, name: str, connector: Inputs, framework: Inputs, more: dict[str, Any]) -> int:
        body = {"id": -1, "name": name, "enabled": True, "connector-id": 1}
        body |= {"connector": configs(connector), "framework": configs(framework)} | more
        return create(f"sqoop-1.99.3/v1/{noun}", {"all": [body]})

    url = {"connection.jdbcDriver": "org.sqlite.JDBC", "connection.connectionString": "jdbc:sqlite:shop.db"}
    shop = save("connection", "shop-3", url, {"security.maxConnections": 2}, {})
    table = {"table.tableName": "customers", "table.columns": "id,name", "table.partitionColumn": "id"}
    output = {"output.storageType": "HDFS", "output.outputFormat": "TEXT_FILE", "output.compression": "GZIP"}
    output |= {"output.outputDirectory": "out/import-3"}
    throttling = {"throttling.extractors": 2, "throttling.loaders": 1}
    save("job", "import-3", table, output | throttling, {"connection-id": shop, "type": "IMPORT"})
    files = {"input.inputDirectory": "in/people"}
    save("job", "export-3", {"table.tableName": "people_3"}, files, {"connection-id": shop, "type": "EXPORT"})


def through_1_99_5() -> tuple[int, int]:
    """Returns the ids of the links `shop` and `disk`."""

    def job(name: str | None, start: End, end: End) -> None:
        create("sqoop-1.99.5/v1/job", {"job": job_body(name, start, end, driver(2))})

    shop = create(
        "sqoop-1.99.5/v1/link", {"link": link_body("shop", JDBC, login(connectionString="jdbc:sqlite:shop.db"))}
    )
    disk = create("sqoop-1.99.5/v1/link", {"link": link_body("disk", HDFS, login(uri="file:///"))})
    query = source(
        sql="SELECT id, upper(name) AS name FROM customers WHERE city = 'Oslo' AND ${CONDITIONS}",
        partitionColumn="id",
        boundaryQuery="SELECT min(id), max(id) FROM customers",
        allowNullValueInPartitionColumn=True,
    )
    job("query-5", (shop, query), (disk, target(outputDirectory="out/query-5")))
    staged = target(tableName="people_5", columns="id,name", stageTableName="people_stage", shouldClearStageTable=True)
    job("export-5", (disk, source(inputDirectory="in/people")), (shop, staged))
    new_rows = source(tableName="events", columns="id,name") | increment(checkColumn="id", lastValue="0")
    job("append-5", (shop, new_rows), (disk, target(outputDirectory="out/append-5")))
    job(None, (shop, source(tableName="orders")), (disk, target(outputDirectory="out/nameless")))
    return shop, disk


def through_1_99_7(shop: int, disk: int) -> int:
    """Returns the id of the link `warehouse`."""

    def link(name: str, connector: int, inputs: Inputs) -> int:
        return create("sqoop-1.99.7/v1/link", {"links": [link_body(name, connector, inputs)]})

    def job(name: str, start: End, end: End, more: Inputs | None = None) -> None:
        create("sqoop-1.99.7/v1/job", {"jobs": [job_body(name, start, end, driver() | (more or {}))]})

    def folder(name: str, start: End, more: Inputs | None = None, **inputs: object) -> None:
        job(name, start, (disk, target(outputDirectory=f"out/{name}", **inputs)), more)

    postgres = login(
        jdbcDriver="org.postgresql.Driver",
        connectionString=f"jdbc:postgresql://127.0.0.1:{POSTGRES_PORT}/postgres",
        username="ladle_md5",
        password="ladle",
        jdbcProperties={"ApplicationName": "nightly loads"},
        fetchSize=500,
        maxConnections=4,
    )
    warehouse = link("warehouse", JDBC, postgres | {"dialect.identifierEnclose": '"'})
    mart = link("mart", JDBC, login(connectionString="jdbc:sqlite:mart.db"))
    overrides = {"dfs.replication": "2"}
    cluster = link(
        "cluster", HDFS, login(uri=f"hdfs://{ABSENT}", confDir="/etc/hadoop/other", configOverrides=overrides)
    )
    keys = {"fs.s3a.endpoint": f"http://{ABSENT}", "fs.s3a.access.key": "ann", "fs.s3a.secret.key": "s3-secret"}
    bucket = link("bucket", HDFS, login(uri="s3a://lake", configOverrides=keys | {"fs.s3a.path.style.access": "true"}))

    customers = (shop, source(tableName="customers"))
    columns = (shop, source(schemaName="main", tableName="customers", columnList=["name", "id"]))
    jars = {"jarConfig.extraJars": ["/opt/a.jar", "/opt/b.jar"], "throttlingConfig.numLoaders": 1}
    folder("parquet-7", columns, jars, outputFormat="PARQUET_FILE", compression="SNAPPY")
    folder("sequence-7", customers, outputFormat="SEQUENCE_FILE", compression="NONE")
    codec = "org.apache.hadoop.io.compress.GzipCodec"
    folder(
        "null-word-7", customers, compression="CUSTOM", customCompression=codec, overrideNullValue=True, nullValue="N/A"
    )
    folder("folder-to-folder", (disk, source(inputDirectory="in/dashes", overrideNullValue=True, nullValue="-")))
    copy = target(schemaName="main", tableName="customers", columnList=["id", "name"])
    job("database-to-database", columns, (mart, copy))
    new_files = source(inputDirectory="in/arriving") | {"incremental.incrementalType": "NEW_FILES"}
    folder("new-files", (disk, new_files), appendMode=True)
    events = source(tableName="events", columnList=["id", "name"])
    folder("append-7", (shop, events | increment(checkColumn="id", mode="APPEND")), appendMode=True)
    changed = source(tableName="events") | increment(checkColumn="changed_at", mode="LAST_MODIFIED")
    folder("last-modified", (shop, changed), appendMode=True)
    on_yarn = driver(4, {"executor": "yarn", "waive_snapshot": True})
    job("to-hdfs", (warehouse, source(tableName="orders")), (cluster, target(outputDirectory="/lake/orders")), on_yarn)
    job("to-s3", customers, (bucket, target(outputDirectory="/customers", format="PARQUET")))
    return warehouse


def through_api(shop: int, disk: int, warehouse: int) -> None:
    def link(name: str, connector: str, inputs: Inputs) -> int:
        return create("api/v1/links", {"name": name, "connector": f"{connector}-connector", "inputs": inputs})

    def job(name: str, start: End, end: End, more: Inputs | None = None, user: str = "alice") -> None:
        ends = {"from": {"link": start[0], "inputs": start[1]}, "to": {"link": end[0], "inputs": end[1]}}
        create("api/v1/jobs", {"name": name, "driver": more or driver()} | ends, user)

    def folder(name: str, start: End, more: Inputs | None = None, **inputs: object) -> None:
        job(name, start, (disk, target(outputDirectory=f"out/{name}", **inputs)), more)

    customers = (shop, source(tableName="customers"))
    prices = (shop, source(tableName="prices"))
    people = (disk, source(inputDirectory="in/people"))
    folder("typed-parquet", customers, format="PARQUET")
    job("csv-export", (disk, source(inputDirectory="in/csv", format="CSV")), (shop, target(tableName="people_csv")))
    folder("disabled", customers)
    call("PUT", "sqoop-1.99.7/v1/job/disabled/disable")
    job("failing", (disk, source(inputDirectory="in/bad")), (shop, target(tableName="people_checked")))
    folder("scheduled", prices, appendMode=True)

    hive = link("hive", "hive", {})
    server = link(
        "hive-server", "hive", login(server=f"jdbc:hive2://{ABSENT}/", username="ann", password="hive-secret")
    )
    table = target(tableName="lake.customers", partition="day=2020-01-01,city", overwrite=True, create="IF_MISSING")
    job("to-hive", customers, (hive, table | target(storage="STORED AS ORC", types="HCATALOG")))
    job("to-hive-server", customers, (server, target(tableName="customers", create="NEVER")))
    partition = source(tableName="lake.customers", partition="day=2020-01-01")
    job("from-hive", (hive, partition), (shop, target(tableName="customers")))
    cells = target(tableName="customers", columnFamily="f", rowKey="id", create=True)
    hbase = link("hbase", "hbase", {})
    job("to-hbase", customers, (hbase, cells | target(addRowKey=True, nulls="DELETE")))
    job("to-hbase-in-bulk", customers, (hbase, cells | target(bulkLoad=True)))
    instance = login(zookeepers=ABSENT, instance="lake", username="ann", password="accumulo-secret")
    accumulo = link("accumulo", "accumulo", instance)
    job("to-accumulo", customers, (accumulo, cells | target(visibility="staff", batchSize=4096, maxLatency=250)))

    pace = {"retries": 2, "resume": True, "max_rows_per_second": 50000, "max_bytes_per_second": 9000000}
    folder("paced", customers, driver(2, pace | {"manifest": False, "executor": "local"}))
    waiting = {"wait_for_writers_seconds": 7, "ignore_open_transactions": True, "allow_schema_change": True}
    new_events = (shop, source(tableName="events", columns="id,name") | increment(checkColumn="id", mode="APPEND"))
    folder("guarded-increment", new_events, driver(1, waiting | {"manifest_root": "manifests"}), appendMode=True)
    rejects = driver(1, {"rejects.url": "rejects", "rejects.limit": 1})
    job("rejecting", (disk, source(inputDirectory="in/bad")), (shop, target(tableName="people_checked")), rejects)
    two_phases = driver(2, {"writers": 2, "two_phase_commit": True})
    job("two-writers", people, (warehouse, target(schemaName="public", tableName="people")), two_phases)

    replace = {"sink.existing": "replace"}
    merge = {"sink.merge": {"key": ["id"]}, "safeguards.overlap_seconds": 60}
    folder("patch-filter", customers, driver(changes={"source.rows.filter": "city = 'Oslo'"}))
    folder("patch-replace", prices, driver(changes=replace))
    folder("append-mode-replaced", prices, driver(changes=replace), appendMode=True)
    folder("increment-replaced", new_events, driver(changes=replace), appendMode=True)
    changed = (shop, source(tableName="events") | increment(checkColumn="changed_at", mode="LAST_MODIFIED"))
    folder("patch-merge", changed, driver(changes=merge), appendMode=True, format="CSV")
    upsert = driver(changes={"sink.mode": {"kind": "upsert", "key": ["id"]}})
    job("patch-upsert", people, (shop, target(tableName="people_upserted")), upsert)
    text = {"kind": "sqoop_text", "field_delimiter": "|", "encloser": '"', "always_enclose": True, "null_string": "nil"}
    folder("patch-text", customers, driver(changes={"sink.format": text}))
    as_text = driver(changes={"java_types": {"id": "String"}})
    folder("patch-java-types", prices, as_text, outputFormat="PARQUET_FILE")
    in_tokyo = driver(changes={"time_zone": "Asia/Tokyo"})
    folder("patch-time-zone", (shop, source(tableName="events")), in_tokyo, outputFormat="PARQUET_FILE")

    visits = (shop, source(tableName="visits"))
    folder("killed-writing", visits, driver(2, {"max_rows_per_second": 10}))
    new_orders = (shop, source(tableName="orders") | increment(checkColumn="id", mode="APPEND"))
    folder("killed-committing", new_orders, driver(2), appendMode=True)

    for name in ["shop", "disk"]:
        grant("USER", "bob", "LINK", name, "READ")
    job("bobs", prices, (disk, target(outputDirectory="out/bobs")), user="bob")


def through_pasting() -> None:
    imports = {
        "pasted-text": r"--table customers --where 'id > 1' --fields-terminated-by '\t' --null-string '\\N' -m 2",
        "pasted-query": "--query 'SELECT name, id FROM customers WHERE id < 3 AND $CONDITIONS' --split-by id",
        "pasted-replace": "--table prices --delete-target-dir -m 1",
        "pasted-avro": "--table prices --as-avrodatafile --map-column-java id=String -m 1",
        "pasted-append": "--table events --columns id,name --incremental append --check-column id -m 1",
        "pasted-merge": "--table events --incremental lastmodified --check-column changed_at --merge-key id -m 1",
    }
    exports = {
        "pasted-upsert": "--table people_pasted --update-key id --update-mode allowinsert",
        "pasted-update": "--table people_updated --update-key id --update-mode updateonly",
    }
    lines = {name: f"import {flags} --target-dir out/{name}" for name, flags in imports.items()}
    for name, flags in exports.items():
        lines[name] = f"export {flags} --export-dir in/semicolons --input-fields-terminated-by ';'"
    lines["pasted-hive"] = "import --table customers --hive-import --hive-table lake.pasted --hive-overwrite"
    for name, line in lines.items():
        create("api/v1/pasted-jobs", {"name": name, "line": f"sqoop {line} --connect jdbc:sqlite:shop.db"})


def grant(kind: str, name: str, resource_kind: str, resource: str, action: str, may_grant: bool = False) -> None:
    privilege = {"resource-type": resource_kind, "resource-name": resource, "action": action}
    body = {"principals": [{"type": kind, "name": name}], "privileges": [privilege | {"with-grant-option": may_grant}]}
    call("PUT", "sqoop-1.99.7/v1/authorization/privileges/grant", body)


def rights() -> None:
    roles = [{"name": "operators"}]
    call("POST", "sqoop-1.99.7/v1/authorization/roles/create", {"roles": roles})
    members = [{"type": "USER", "name": "dave"}, {"type": "GROUP", "name": "oncall"}]
    call("PUT", "sqoop-1.99.7/v1/authorization/roles/grant", {"roles": roles, "principals": members})
    grant("ROLE", "operators", "JOB", "patch-filter", "ALL")
    grant("ROLE", "operators", "JOB", "typed-parquet", "READ", may_grant=True)
    grant("GROUP", "oncall", "JOB", "all", "READ")
    grant("USER", "erin", "SERVER", "SqoopServer1", "READ")


def links_jobs_and_rights() -> None:
    through_1_99_3()
    shop, disk = through_1_99_5()
    through_api(shop, disk, through_1_99_7(shop, disk))
    through_pasting()
    rights()
