//! Large values: a batch is bounded in bytes, and a row past the limit is refused before it takes memory.

use super::Files;
use crate::support::{Invocation, Outcome};

/// Far less than 1024 of the large values below, or the one that is past the limit.
const MEMORY_KIB: u64 = 200 << 10;

/// Reads every row, and asserts how much memory that took at most.
#[track_caller]
fn scan(files: &Files, file: &str) -> Outcome {
    let measure = "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], stdout=sys.stderr); \
                   print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)";
    let line = format!(
        "-c '{measure}' {} export {} --table t --export-dir {file} --dry-run --scan",
        env!("CARGO_BIN_EXE_ladle"),
        files.database.login()
    );
    let run = Invocation::new("python3", &line, &files.workspace.path("")).run();
    let peak: u64 = run.stdout.trim().parse().unwrap();
    assert!(peak < MEMORY_KIB, "{file} took {peak} KiB");
    run
}

#[test]
fn many_large_values_after_small_ones_take_little_memory() {
    let files = Files::written_by(
        "values = [b''] * 9000 + [bytes(256 << 10)] * 1024
parquet('plain', {'v': values}, compression='zstd', use_dictionary=False, write_batch_size=8, write_statistics=False)
parquet('dictionary', {'v': values}, compression='zstd', write_statistics=False)
parquet('prefixes', {'v': values}, use_dictionary=False, column_encoding='DELTA_BYTE_ARRAY', write_statistics=False)
orc('orc', {'v': values}, compression='zstd')
avro('avro', {'v': 'bytes'}, [(value,) for value in values], codec='snappy')",
    );
    files.database.execute("CREATE TABLE t(v bytea)");
    for file in ["plain", "dictionary", "prefixes", "orc", "avro"] {
        scan(&files, file).succeeds();
    }
}

#[test]
fn a_row_past_the_limit_is_refused_before_it_is_unpacked() {
    let files = Files::written_by(
        "offsets = pa.array([0, 520 << 20], pa.int32()).buffers()[1]
column = {'v': pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(bytes(520 << 20))])}
parquet('parquet', column, compression='zstd', use_dictionary=False, write_statistics=False)
orc('orc', column, compression='zstd')",
    );
    files.database.execute("CREATE TABLE t(v bytea)");
    for file in ["parquet", "orc"] {
        scan(&files, file).fails_with("is larger than 512 MiB").says(&format!("/{file}: "));
    }
}
