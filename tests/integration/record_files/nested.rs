//! Lists, maps and structs, which fill columns of JSON and arrays.

use serde_json::Value;

use super::Files;

/// Writes 3,000 random rows in each format, in small pages, and prints each as JSON.
const RANDOM_ROWS: &str = "import json, random
random.seed(5)
def maybe(make):
    return None if random.random() < 0.2 else make()
def some(make):
    return [maybe(make) for _ in range(random.choice([0, 1, 2, 3, 40]))]
def point():
    return {'x': maybe(lambda: random.randrange(-9, 9)), 'tags': maybe(lambda: some(lambda: random.choice(['a', 'é\"', ''])))}
rows = [(n, maybe(lambda: some(lambda: some(lambda: random.random() < 0.5))) if n % 9 == 0 else None, maybe(point),
         maybe(lambda: {f'k{index}': value for index, value in enumerate(some(point)[:3])})) for n in range(3000)]
of_point = pa.struct([('x', pa.int32()), ('tags', pa.list_(pa.string()))])
types = {'id': pa.int32(), 'grid': pa.list_(pa.list_(pa.bool_())), 'point': of_point, 'named': pa.map_(pa.string(), of_point)}
columns = {name: pa.array([row[index] for row in rows], kind) for index, (name, kind) in enumerate(types.items())}
parquet('v1', columns, data_page_size=200, write_batch_size=7, row_group_size=1700)
parquet('v2', columns, data_page_version='2.0', use_dictionary=False, data_page_size=200, use_compliant_nested_type=False)
orc('orc', columns, stripe_size=1024)
def array(items):
    return ['null', {'type': 'array', 'items': items}]
record = {'type': 'record', 'name': 'p', 'fields': [{'name': 'x', 'type': ['null', 'int']}, {'name': 'tags', 'type': array(['null', 'string'])}]}
avro('avro', {'id': 'int', 'grid': array(array(['null', 'boolean'])), 'point': ['null', record],
    'named': ['null', {'type': 'map', 'values': ['null', 'p']}]}, rows)
print('\\n'.join(json.dumps(row) for row in rows))";

fn parsed(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Value> {
    lines.into_iter().map(|line| serde_json::from_str(line.as_ref()).unwrap()).collect()
}

#[test]
fn nested_values_of_each_format_arrive_as_json() {
    let files = Files::written_by("");
    let wanted = parsed(files.python(RANDOM_ROWS).lines());
    for file in ["v1", "v2", "orc", "avro"] {
        files.export(file, "id int, grid jsonb, point json, named text").succeeds();
        let rows = files.database.rows("SELECT jsonb_build_array(id, grid, point, named::jsonb) FROM t ORDER BY id");
        assert!(parsed(rows) == wanted, "{file}");
        let nulls = wanted.iter().filter(|row| row[2].is_null()).count();
        assert_eq!(files.database.rows("SELECT count(*) FROM t WHERE point IS NULL"), [nulls.to_string()]);
    }
}

#[test]
fn lists_fill_arrays_of_any_type() {
    let files = Files::written_by(
        r#"columns = {'words': [['a', 'b "c\\', 'NULL', None]], 'grid': [[[1, 2], [3, 4]]], 'none': pa.array([[]], pa.list_(pa.int32())),
    'bytes': [[b'\x00\xff']], 'prices': [[Decimal('1.50')]], 'at': [[datetime(2024, 7, 1, 12)]], 'docs': [[{'a': 1}]], 'moods': [['ok']]}
parquet('parquet', columns)
orc('orc', columns)
Path('rows.jsonl').write_text('''{"words": ["a", "b \\"c\\\\", "NULL", null], "grid": [[1, 2], [3, 4]], "none": [], "bytes": ["AP8="], '''
    '''"prices": [1.50], "at": ["2024-07-01T12:00:00"], "docs": [{"a":1}], "moods": ["ok"]}''')
parquet('crossed', {'bytes': [['abcd']], 'words': [[b'abcd']], 'ids': [[bytes(16)]]})
parquet('cents', {'prices': [[1.0], [2.0, 1.005]]})
parquet('by-number', {'m': pa.array([[(1, 2.5), (2, float('nan'))]], pa.map_(pa.int8(), pa.float64()))})"#,
    );
    files.database.execute("CREATE TYPE mood AS ENUM ('ok')");
    let columns = "words text[], grid int[], none int[], bytes bytea[], prices numeric(4,2)[], at timestamp[], docs jsonb[], moods mood[]";
    for file in ["parquet", "orc", "rows.jsonl --format jsonl"] {
        assert_eq!(
            files.rows(file, columns),
            [
                r#"{a,"b \"c\\","NULL",NULL}|{{1,2},{3,4}}|{}|{"\\x00ff"}|{1.50}|{"2024-07-01 12:00:00"}|{"{\"a\": 1}"}|{ok}"#
            ],
            "{file}"
        );
    }
    assert_eq!(
        files.rows("crossed", "bytes bytea[], words text[], ids uuid[]"),
        [r#"{"\\x61626364"}|{abcd}|{00000000-0000-0000-0000-000000000000}"#]
    );
    files.refuses("cents", "prices numeric(4,2)[]", "row 2");
    assert_eq!(files.rows("by-number", "m json"), [r#"{"1":2.5,"2":"NaN"}"#]);
}

#[test]
fn a_merge_of_files_keeps_a_list_and_does_not_turn_a_struct_into_text() {
    let files = Files::written_by(
        "for folder in 'old', 'new':
    Path(folder).mkdir()
    parquet(f'{folder}/part-0.parquet', {'id': [ord(folder[0])], 'tags': [[['a'], None, [], [None, 'NULL']]]})
Path('structs').mkdir()
parquet('structs/part-0.parquet', {'id': [1], 'point': [{'x': 1}]})",
    );
    files.workspace.run("merge --new-data new --onto old --target-dir out --merge-key id").succeeds();
    let merged = files.python("import pyarrow.parquet\nprint(*pyarrow.parquet.read_table('out')['tags'].to_pylist())");
    assert_eq!(merged.trim(), ["[['a'], None, [], [None, 'NULL']]"; 2].join(" "));
    files
        .workspace
        .run("merge --new-data structs --onto structs --target-dir no --merge-key id")
        .fails_with("is a struct");
}
