//! Input that would take all memory meets a stated limit, and so does the pace of a run.

use nix::sys::signal::Signal;

use super::{lines, start};
use crate::support::{Database, Invocation, Outcome, Workspace, pyarrow, wait_until};

/// With 5 GiB of address space for data, where each input unpacks to more.
fn export_in_bounded_memory(workspace: &Workspace, flags: &str) -> Outcome {
    let database = Database::sqlite();
    database.execute("CREATE TABLE t(s text)");
    let export = format!("'{}' export {} --table t {flags}", env!("CARGO_BIN_EXE_ladle"), database.login());
    Invocation::new("prlimit", &format!("--data={} {export}", 5_u64 << 30), &workspace.path("")).run()
}

#[test]
#[ignore = "slow"]
fn a_packed_line_without_an_end_is_refused_at_the_limit_of_a_row() {
    let workspace = Workspace::new();
    pyarrow(
        &workspace,
        r#"import cramjam
frame = lambda data: bytes(cramjam.zstd.compress(data))
for name, start, unit in ('line', b'', b'a'), ('fields', b'', b','), ('json', b'{"s": "', b'a'):
    open(name + '.zst', 'wb').write(frame(start) + frame(unit * 2**24) * 400)"#,
    );
    export_in_bounded_memory(&workspace, "--export-dir line.zst").fails_with("line 1").says("512 MiB");
    export_in_bounded_memory(&workspace, "--export-dir fields.zst").fails_with("line 1").says("field 32769");
    export_in_bounded_memory(&workspace, "--export-dir json.zst --format jsonl").fails_with("line 1").says("512 MiB");
}

#[test]
fn a_block_that_unpacks_to_gigabytes_is_refused() {
    let workspace = Workspace::new();
    pyarrow(
        &workspace,
        r#"import cramjam, fastavro, io, struct
bomb = bytes(cramjam.zstd.compress(bytes(2**24))) * 400
def long(number):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, 'long', number)
    return out.getvalue()
text = lambda data: long(len(data)) + data
schema = b'{"type": "record", "name": "r", "fields": [{"name": "s", "type": "string"}]}'
header = b'Obj\1' + long(2) + text(b'avro.schema') + text(schema) + text(b'avro.codec') + text(b'zstandard') + long(0)
open('bomb.avro', 'wb').write(header + bytes(16) + long(1) + text(bomb) + bytes(16))
name = lambda data: bytes([len(data)]) + data
classes = name(b'org.apache.hadoop.io.LongWritable') + name(b't')
header = b'SEQ\6' + classes + b'\1\0' + name(b'org.apache.hadoop.io.compress.ZStandardCodec') + bytes(4 + 16)
open('bomb.seq', 'wb').write(header + struct.pack('>iiq', 8 + len(bomb), 8, 0) + bomb)
import pyarrow.orc
pyarrow.orc.write_table(pa.table({'s': [cramjam.__name__ + str(n * n) for n in range(10**5)]}), 'bomb.orc', compression='zstd')
orc = bytearray(open('bomb.orc', 'rb').read())
chunk = bytes(cramjam.zstd.compress(bytes(2**24)))
is_large = lambda at: int.from_bytes(orc[at - 3:at], 'little') > 4000 and orc[at:at + 4] == chunk[:4]
at = next(filter(is_large, range(3, len(orc))))
orc[at:at + len(chunk)] = chunk
open('bomb.orc', 'wb').write(orc)"#,
    );
    for name in ["bomb.avro", "bomb.seq", "bomb.orc"] {
        export_in_bounded_memory(&workspace, &format!("--export-dir {name}")).fails_with(name).says(" MiB");
    }
}

#[test]
fn a_field_past_the_limit_fails_an_import_by_name() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    let query = "SELECT repeat(repeat($$a$$, 1 << 20), 513) WHERE $CONDITIONS";
    workspace.import(&database, &format!("--query '{query}' -m 1 --target-dir out")).fails_with("longer than 512 MiB");
    assert_eq!(workspace.tree(""), [""; 0]);
}

#[test]
fn a_slow_pace_holds_a_run_back_and_does_not_hold_up_its_stop() {
    let database = Database::postgres().with_rows(5000);
    for limit in ["--max-rows-per-second", "--max-bytes-per-second"] {
        let workspace = Workspace::new();
        let run = start(&workspace, "import", &database.login(), &format!("--table t -m 1 {limit} 1"));
        wait_until("a file is staged", || workspace.tree("").iter().any(|path| path.contains("part-")));
        workspace.import(&database, &format!("--table t --target-dir quick {limit} 100000")).succeeds();
        workspace.dataset("quick").has_lines(lines(5000));
        run.signal(Signal::SIGTERM);
        run.wait().fails_with("the run was stopped");
    }
}
