//! Types that only some writers have, and columns that are not where one would look.

use super::Files;

const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";

#[test]
fn uuids_fill_uuid_text_and_binary_columns() {
    let files = Files::written_by(&format!(
        "import uuid
value = uuid.UUID('{UUID}')
avro('string', {{'u': logical('string', 'uuid')}}, [(value,)])
avro('fixed', {{'u': logical('fixed', 'uuid', name='f', size=16)}}, [(value.bytes,)])
parquet('parquet', {{'u': pa.array([value.bytes], pa.uuid())}})"
    ));
    for file in ["string", "fixed", "parquet"] {
        assert_eq!(files.rows(file, "u uuid"), [UUID], "{file}");
        assert_eq!(files.rows(file, "u text"), [UUID], "{file}");
        assert_eq!(files.rows(file, "u bytea"), [format!(r"\x{}", UUID.replace('-', ""))], "{file}");
    }
}

#[test]
fn intervals_keep_their_months_days_and_signs() {
    let files = Files::written_by(
        r"import json, struct
day = 93_784_000_000
names = {'d': 'interval day to second', 'm': 'interval year to month'}
schema = json.dumps({'fields': [{'name': name, 'type': kind} for name, kind in names.items()]})
parquet('spark.parquet', {'d': [day, -day - 500_000], 'm': pa.array([14, -14], pa.int32())},
    {'org.apache.spark.version': '3.5.1', 'org.apache.spark.sql.parquet.row.metadata': schema})
typed = lambda stored, name: {'type': stored, 'spark.sql.catalyst.type': names[name]}
avro('spark.avro', {'d': typed('long', 'd'), 'm': typed('int', 'm')}, [(day, 14), (-day - 500_000, -14)])
parts = [struct.pack('<3I', 14, 3, 14_706_007), bytes(12)]
avro('duration.avro', {'i': logical('fixed', 'duration', name='f', size=12)}, [(part,) for part in parts])
parquet('interval.parquet', {'i': pa.array(parts, pa.binary(12))})
# pyarrow cannot write INTERVAL, so the annotation is put after the column's name in the schema.
content, name = Path('interval.parquet').read_bytes(), b'\x15\x02\x18\x01i'
length = struct.unpack('<I', content[-8:-4])[0] + 2
Path('interval.parquet').write_bytes(content[:-8].replace(name, name + b'\x25\x2a') + struct.pack('<I', length) + b'PAR1')
assert pq.ParquetFile('interval.parquet').schema.column(0).converted_type == 'INTERVAL'",
    );
    for file in ["spark.parquet", "spark.avro"] {
        let rows = files.rows(file, "d interval, m interval");
        assert_eq!(rows, ["1 day 02:03:04|1 year 2 mons", "-1 days -02:03:04.5|-1 years -2 mons"], "{file}");
        assert_eq!(files.rows(file, "d bigint, m int")[0], "93784000000|14", "{file}");
    }
    for file in ["duration.avro", "interval.parquet"] {
        assert_eq!(files.rows(file, "i interval"), ["1 year 2 mons 3 days 04:05:06.007", "00:00:00"], "{file}");
        assert_eq!(files.rows(file, "i text"), ["P1Y2M3DT4H5M6.007S", "PT0S"], "{file}");
    }
}

#[test]
fn rare_types_of_parquet_arrive() {
    let files = Files::written_by(
        "wide = Decimal('-' + '9' * 58 + '.01')
parquet('rare', {'a': pa.array([Decimal('1.5'), None]).dictionary_encode(), 'b': pa.array([wide, Decimal('0.01')], pa.decimal256(60, 2)),
    'c': pa.array([2**64 - 1, 0], pa.uint64()), 'd': pa.array([2**32 - 1, 0], pa.uint32()), 'e': pa.nulls(2),
    'f': pa.array([90_000, None], pa.duration('s')), 'g': pa.array([1.5, -2.0]).cast(pa.float16())}, store_schema=True)
parquet('duckdb', {'d': pa.array([1 - 2**31, 2**31 - 1], pa.date32()), 's': stamps([1 - 2**63, 2**63 - 1])})
patch('duckdb', b'parquet-cpp', b'DuckDB v1.1')",
    );
    assert_eq!(
        files.rows("rare", "a numeric, b numeric, c numeric, d bigint, e int, f interval, g real"),
        [
            format!("1.5|-{}.01|18446744073709551615|4294967295|NULL|25:00:00|1.5", "9".repeat(58)),
            "NULL|0.01|0|0|NULL|NULL|-2".to_owned()
        ]
    );
    assert_eq!(files.rows("duckdb", "d date, s timestamp"), ["-infinity|-infinity", "infinity|infinity"]);
}

#[test]
fn rare_types_of_avro_arrive_and_nested_ones_can_be_passed_over() {
    let files = Files::written_by(
        "tree = {'type': 'record', 'name': 'tree', 'fields': [{'name': 'kids', 'type': {'type': 'map', 'values': {'type': 'array', 'items': 'tree'}}}]}
types = {'one': ['long'], 'last': ['string', 'null'], 'tree': tree, 'either': ['int', 'string'],
    'suit': {'type': 'enum', 'name': 'e', 'symbols': ['x', 'y']}, 'again': ['null', 'e'],
    'wide': logical('bytes', 'decimal', precision=90, scale=3), 'at': {'type': 'long', 'connect.name': 'io.debezium.time.MicroTimestamp'}}
avro('rare', types, [(7, None, {'kids': {'a': [{'kids': {}}]}}, 'z', 'y', 'x', Decimal('-1' + '0' * 80 + '.5'), micros(2024, 7, 1, 12))])",
    );
    let columns = "one int, last text, suit text, again text, wide numeric, at timestamp";
    files.refuses("rare", columns, "the source has a column \"tree\"");
    assert_eq!(
        files.rows("rare --columns one,last,suit,again,wide,at", columns),
        [format!("7|NULL|y|x|-1{}.500|2024-07-01 12:00:00", "0".repeat(80))]
    );
    assert_eq!(
        files.rows("rare --columns tree,either", "tree json, either json"),
        [r#"{"kids":{"a":[{"kids":{}}]}}|"z""#]
    );
}

#[test]
fn each_encoding_of_orc_and_parquet_gives_the_values_that_were_written() {
    let files = Files::written_by(
        "import csv, random
random.seed(3)
count = 6000
def numbers(n):
    # Repeats, steps, falling runs, rare outliers and the widest values: ORC has an encoding for each.
    return [7, n * 3, -n * n, random.randrange(-50, 50) if n % 40 else 2**40, random.randrange(-2**63, 2**63), n // 5][n // 500 % 6]
columns = {'n': [numbers(n) if n % 1009 else None for n in range(count)],
    'b': [n % 3 == 0 if n % 7 else None for n in range(count)], 'tiny': pa.array([n // 9 % 256 - 128 for n in range(count)], pa.int8()),
    'few': [f'é{n % 11}' if n % 5 else None for n in range(count)], 'many': [f'key {n:05}' * (n % 4 + 1) for n in range(count)],
    'price': pa.array([Decimal(n * n - 999) / 100 for n in range(count)], pa.decimal128(20, 2)), 'f': [n / 4 + 0.125 for n in range(count)]}
orc('v11', columns, file_version='0.11', compression='zlib', stripe_size=20_000, batch_size=700)
orc('v12', columns, compression='lz4', dictionary_key_size_threshold=0.5)
parquet('pages', columns, data_page_size=500, write_batch_size=37, row_group_size=2500)
encodings = {'n': 'DELTA_BINARY_PACKED', 'few': 'DELTA_LENGTH_BYTE_ARRAY', 'many': 'DELTA_BYTE_ARRAY', 'f': 'BYTE_STREAM_SPLIT'}
for version in '1.0', '2.0':
    parquet(version, columns, use_dictionary=False, column_encoding=encodings, data_page_version=version, data_page_size=2000)
shown = lambda value: 'NULL' if value is None else 'ft'[value] if isinstance(value, bool) else str(value)
Path('wanted').write_text('\\n'.join('|'.join(map(shown, row.values())) for row in pa.table(columns).to_pylist()))",
    );
    let wanted = std::fs::read_to_string(files.workspace.path("wanted")).unwrap();
    let mut wanted: Vec<_> = wanted.lines().collect();
    wanted.sort_unstable();
    for file in ["v11", "v12", "pages", "1.0", "2.0"] {
        let mut rows = files.rows(file, "n bigint, b bool, tiny int, few text, many text, price numeric, f float8");
        rows.sort_unstable();
        assert!(rows == wanted, "{file}");
    }
}

#[test]
fn a_named_range_index_of_pandas_is_a_column() {
    let files = Files::written_by(
        "import json
for name in 'id', None:
    index = {'kind': 'range', 'name': name, 'start': 10, 'stop': 5, 'step': -2}
    parquet(str(name), {'v': ['a', 'b', 'c']}, {'pandas': json.dumps({'index_columns': [index]})}, row_group_size=2)",
    );
    assert_eq!(files.rows("id", "id int, v text"), ["10|a", "8|b", "6|c"]);
    assert_eq!(files.rows("None", "v text"), ["a", "b", "c"]);
}

#[test]
fn orc_without_names_fills_columns_by_position() {
    let files = Files::written_by("orc('000000_0', {'_col0': [1], '_col1': ['a']})");
    assert_eq!(files.rows("000000_0", "id int, v text"), ["1|a"]);
    files.refuses("000000_0", "more int, v text, id int", "its 2 columns have no names");
    assert_eq!(files.rows("000000_0 --columns id,v", "more int, v text, id int"), ["NULL|a|1"]);
}

#[test]
fn names_that_avro_would_spell_alike_stay_apart() {
    const COLUMNS: &str = r#""a b" int, a_b int, "a-b" int, "名" int, "字" int"#;
    let files = Files::written_by("");
    files.database.execute(&format!("CREATE TABLE s({COLUMNS}); INSERT INTO s VALUES (1, 2, 3, 4, 5)"));
    files.workspace.import(&files.database, "--table s -m 1 --format avro --target-dir out").succeeds();
    assert_eq!(
        files.python("print(*fastavro.reader(open('out/part-m-00000.avro', 'rb')))"),
        "{'a_b_2': 1, 'a_b': 2, 'a_b_3': 3, '_': 4, '__2': 5}\n"
    );
    assert_eq!(files.rows("out", COLUMNS), ["1|2|3|4|5"]);
}
