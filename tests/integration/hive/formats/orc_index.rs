//! Readers skip rows by the statistics and the index of ORC, and find the same rows as the database does.

use super::spark;
use crate::hive::Scene;
use crate::support::pyarrow;

const ROWS: usize = 45_003;
const GROUP_ROWS: usize = 10_000;

/// Hive's type for each column, and its value in row `n`. The first stripe ends inside the fourth group.
const COLUMNS: [(&str, &str, &str); 14] = [
    ("id", "int", "n"),
    ("flag", "boolean", "CASE WHEN n % 3 > 0 AND n < 25000 THEN n % 7 = 0 AND n > 10000 END"),
    ("sparse", "bigint", "CASE WHEN n BETWEEN 10005 AND 10009 THEN n * -9876543210 END"),
    ("early", "double", "CASE WHEN n < 10 THEN n::float8 END"),
    ("dense", "smallint", "nullif(n, 22222) % 1000::int2"),
    ("f", "double", "CASE WHEN n = 15000 OR n > 45000 THEN 'NaN' WHEN n / 10001 = 2 THEN '-0' ELSE n::float8 END"),
    ("zero", "float", "CASE WHEN n BETWEEN 20001 AND 30000 THEN '-0' ELSE 1::real END"),
    ("note", "string", "lpad(n::text, 5, '0') || repeat('é', 450)"),
    ("tail", "string", "CASE WHEN n % 5000 = 0 THEN repeat('x', 2000) || n END"),
    (
        "word",
        "string",
        "CASE n WHEN 5 THEN 'ﬁ' WHEN 6 THEN '😀' WHEN 10005 THEN 'ａb'
           WHEN 20005 THEN 'w😀' WHEN 20006 THEN 'wﬁ' ELSE 'w' END",
    ),
    ("price", "decimal(9,2)", "((n - 20000) / 100.0)::numeric(9,2)"),
    ("wide", "decimal(38,10)", "(n * 1e22 + 1e-10)::numeric(38,10)"),
    ("born", "date", "CASE WHEN n <= 10000 THEN date '1000-01-01' ELSE date '1900-01-01' END + n"),
    (
        "seen",
        "timestamp",
        "CASE WHEN n <= 10000 THEN timestamp '1500-06-01' WHEN n <= 20000 THEN '1960-06-01' ELSE '2024-06-01' END
           + n * interval '1.000001 s'",
    ),
];

/// Each is valid in PostgreSQL, Spark and Hive, and has the most row groups that Spark may read for it.
const FILTERS: [(&str, usize); 28] = [
    ("id = 10000", 1),
    ("id = 10001", 1),
    ("id IN (20001, 29999, 45003)", 2),
    ("id > 45003", 0),
    ("flag = true AND id < 10020", 1),
    ("sparse IS NOT NULL", 1),
    ("sparse = -98814814816050", 1),
    ("dense IS NULL", 1),
    ("early = 7", 1),
    ("f = 14999", 4),
    ("f > 44999", 2),
    ("f < 3 AND f > 1", 5),
    ("zero = 0 AND id % 5000 = 0", 1),
    ("note > '25000' AND note < '25002'", 1),
    ("note >= '45003é'", 1),
    ("tail = concat(repeat('x', 2000), '25000')", 5),
    ("word = '😀'", 2),
    ("word = 'ﬁ'", 2),
    ("word = 'ａb'", 2),
    ("word IN ('w😀', 'wﬁ')", 3),
    ("price = -100.00", 1),
    ("price > 250.02", 1),
    ("wide = 200010000000000000000000000.0000000001", 1),
    ("born = date '1000-01-02'", 1),
    ("born = date '1027-05-20'", 1),
    ("seen = timestamp '1500-06-01 00:00:01.000001'", 1),
    ("seen = timestamp '1960-06-01 05:33:20.02'", 1),
    ("seen > timestamp '2024-06-01 12:30:03.045002'", 1),
];

/// A value of each column, so that a wrong position in any stream shows.
const SHOWN: &str = "id, flag, sparse, early > 5, dense, f > 20, zero > 0, md5(note), length(tail), word, \
    CAST(price * 100 AS int), wide > 200005000000000000000000000.5, CAST(born AS varchar(10)), substr(CAST(seen AS varchar(30)), 1, 19)";

fn sorted<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let in_one_spelling = |line: &str| {
        let values = line.split('|').map(|value| match value {
            "t" => "true",
            "f" => "false",
            "null" => "NULL",
            value => value,
        });
        values.collect::<Vec<_>>().join("|")
    };
    let mut lines: Vec<_> = lines.into_iter().map(in_one_spelling).collect();
    lines.sort();
    lines
}

#[test]
#[ignore = "run by `make test-stores`"]
fn readers_skip_row_groups_and_lose_no_row() {
    let values = COLUMNS.map(|(name, _, value)| format!("{value} AS {name}")).join(", ");
    let scene = Scene::new(&format!(
        r#"CREATE TABLE t AS SELECT {values} FROM generate_series(1, {ROWS}) n;
           ALTER TABLE t ALTER note TYPE text COLLATE "C", ALTER dense TYPE int2; CREATE VIEW v AS TABLE t ORDER BY id"#
    ));
    let mut statements = Vec::new();
    // The codec changes only the positions, which the first filters test.
    for (codec, filters) in [("snappy", &FILTERS[..]), ("none", &FILTERS[..4])] {
        let flags = format!("--table v -m 1 --format orc --compression-codec {codec} --target-dir {codec}");
        scene.ladle("import", &flags).run().succeeds();
        statements.push(format!("CREATE TEMPORARY VIEW in_{codec} USING orc OPTIONS (path '{codec}')"));
        statements.extend(filters.iter().map(|(filter, _)| format!("SELECT {SHOWN} FROM in_{codec} WHERE {filter}")));
    }
    let wanted = FILTERS.map(|(filter, _)| {
        sorted(scene.database.rows(&format!("SELECT {SHOWN} FROM t WHERE {filter}")).iter().map(String::as_str))
    });

    let printed = spark(&scene.workspace, &statements);
    let mut lines = printed.lines();
    for ((filter, groups), wanted) in FILTERS.iter().zip(&wanted).cycle().take(FILTERS.len() + 4) {
        let found = sorted(lines.by_ref().take(wanted.len()).map(|line| line.trim_start_matches("row ")));
        assert_eq!(&found, wanted, "Spark: {filter}");
        assert_eq!(wanted.is_empty(), *groups == 0, "{filter}");
        let scanned: usize = lines.next().unwrap().strip_prefix("scanned ").expect(filter).parse().unwrap();
        assert!(scanned <= groups * GROUP_ROWS, "Spark has read {scanned} rows for {filter}");
    }

    let columns = COLUMNS.map(|(name, kind, _)| format!("{name} {kind}")).join(", ");
    let folder = scene.workspace.path("snappy");
    scene
        .rows(&format!("CREATE EXTERNAL TABLE {{h}} ({columns}) STORED AS ORC LOCATION 'file://{}'", folder.display()));
    for ((filter, _), wanted) in FILTERS.iter().zip(&wanted) {
        let found = scene.rows(&format!("SELECT {SHOWN} FROM {{h}} WHERE {filter}"));
        assert_eq!(&sorted(found.iter().map(String::as_str)), wanted, "Hive: {filter}");
    }

    // ORC's library for C++, which Impala uses, gives the row groups that it cannot rule out. Of those, this prints
    // the number of the first, and the last row.
    let groups = pyarrow(
        &scene.workspace,
        "import pyorc
from decimal import Decimal
from pyorc import PredicateColumn as Column, TypeKind as Kind
for codec in ['snappy', 'none']:
    path = f'{codec}/part-m-00000.orc'
    whole = pyorc.Reader(open(path, 'rb'))
    rows = [repr(row) for row in whole]
    print(whole.num_of_stripes, whole[1].statistics['maximum'], end='')
    for predicate in [
        Column(Kind.INT, 'id') == 10001,
        Column(Kind.STRING, 'word') == 'w😀',
        Column(Kind.DECIMAL, 'price', precision=9, scale=2) > Decimal('250.02'),
    ]:
        found = list(pyorc.Reader(open(path, 'rb'), predicate=predicate))
        assert all(repr(row) == rows[row[0] - 1] for row in found)
        print('', found[0][0] // 10000, found[-1][0], end='')
    print()",
    );
    assert_eq!(groups, "2 45003 1 20000 0 30000 3 45003\n".repeat(2));
}
