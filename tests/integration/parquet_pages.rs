//! The pages that Ladle encodes itself, as pyarrow reads them.

use crate::support::{Database, Workspace, pyarrow};

/// Each with its value in row `n`, as SQL and as Python.
const COLUMNS: [(&str, &str); 10] = [
    ("n", "n"),
    ("(n % 7 - 3)::int2", "n % 7 - 3"),
    // Runs, and then single values.
    ("CASE WHEN n < 50000 THEN n / 1000 ELSE n % 300 END", "n // 1000 if n < 50000 else n % 300"),
    // A dictionary that has paid, and then overflows.
    ("CASE WHEN n < 40000 THEN 1 ELSE n * -9876543210 END", "1 if n < 40000 else n * -9876543210"),
    // A page of NULLs before the first value.
    ("CASE WHEN n > 60000 THEN 'é' || n END", "f'é{n}' if n > 60000 else None"),
    ("NULL::text", "None"),
    ("CASE WHEN n % 3 > 0 THEN repeat('ab', n % 9) END", "'ab' * (n % 9) if n % 3 else None"),
    ("((n - 500) / 100.0)::numeric(9, 2)", "Decimal(n - 500) / 100"),
    ("decode(repeat('ff00', n % 4), 'hex')", "bytes([255, 0]) * (n % 4)"),
    // The crate's writer has this one.
    ("n / 2.0::float8", "n / 2"),
];
const ROWS: usize = 80_000;

#[test]
fn values_and_bounds_are_right_under_each_codec() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    let list: Vec<_> = COLUMNS.iter().enumerate().map(|(index, (sql, _))| format!("{sql} AS c{index}")).collect();
    database.execute(&format!("CREATE TABLE t AS SELECT {} FROM generate_series(1, {ROWS}) n", list.join(", ")));
    for codec in ["none", "snappy", "gzip", "zstd", "lz4"] {
        let flags = format!("--table t -m 1 --format parquet --compression-codec {codec} --target-dir out/{codec}");
        workspace.import(&database, &flags).succeeds();
    }
    let values = COLUMNS.map(|(_, python)| python).join(", ");
    let checked = pyarrow(
        &workspace,
        &format!(
            "from decimal import Decimal
from pathlib import Path
wanted = list(zip(*(({values}) for n in range(1, {ROWS} + 1))))
for path in sorted(Path('out').glob('*/*.parquet')):
    file = pq.ParquetFile(path, page_checksum_verification=True)
    for index, (column, values) in enumerate(zip(file.read().columns, wanted, strict=True)):
        assert column.equals(pa.chunked_array([values], column.type)), (path, index)
        facts, present = file.metadata.row_group(0).column(index).statistics, [v for v in values if v is not None]
        assert facts.null_count == len(values) - len(present), (path, index)
        assert (facts.min, facts.max) == (min(present, default=None), max(present, default=None)), (path, index)
    chunks = [file.metadata.row_group(0).column(index) for index in range(len(wanted))]
    print(path.parent.name, *sorted({{encoding for chunk in chunks for encoding in chunk.encodings}}))"
        ),
    );
    // Impala 3 refuses a file that names any other encoding.
    let wanted = ["gzip", "lz4", "none", "snappy", "zstd"].map(|codec| format!("{codec} PLAIN PLAIN_DICTIONARY RLE"));
    assert_eq!(checked.lines().collect::<Vec<_>>(), wanted);
}
