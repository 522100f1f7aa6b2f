//! lzop, and the properties with which Hadoop chooses a codec.

use crate::support::{Database, Invocation, Outcome, Workspace};

#[track_caller]
fn lzop(workspace: &Workspace, line: &str) -> Outcome {
    Invocation::new("lzop", line, &workspace.path("")).run()
}

#[test]
fn lzop_reads_what_ladle_writes() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t AS SELECT n, md5(n::text) FROM generate_series(1, 5000) n");
    let class = "com.hadoop.compression.lzo.LzopCodec";
    // One row is too short to pack, and so is stored as it is.
    for (rows, codec) in [(5000, "lzop"), (1, class), (0, "lzop")] {
        let flags = format!("--table t -m 1 --where 'n <= {rows}' -z --compression-codec {codec} --target-dir {rows}");
        workspace.import(&database, &flags).succeeds();
        let unpacked = lzop(&workspace, &format!("-dc {rows}/part-m-00000.lzo"));
        let wanted = database.rows(&format!("SELECT n || ',' || md5 FROM t WHERE n <= {rows} ORDER BY n"));
        assert_eq!(unpacked.succeeds().stdout.lines().collect::<Vec<_>>(), wanted);
        assert_eq!(unpacked.stderr, "");
    }
    workspace
        .import(&database, "--table t -m 1 --as-sequencefile --compression-codec lzop")
        .fails_with("A SequenceFile cannot be compressed with lzop");
}

#[test]
fn ladle_reads_what_lzop_writes_and_notices_damage() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(n int, square bigint)");
    workspace.write("rows", (1..=40_000_u64).map(|n| format!("{n},{}\n", n * n)).collect::<String>());
    let export = |file: &str| workspace.export(&database, &format!("--table t --export-dir {file}"));
    let loaded = || database.rows("SELECT count(*), sum(n) FROM t WHERE square = n::int8 * n; TRUNCATE t");
    for (index, options) in ["", "-1 --crc32", "-9 -CC", "--crc32 -CC", "--no-checksum"].into_iter().enumerate() {
        lzop(&workspace, &format!("{options} -o {index}.lzo rows")).succeeds();
        export(&format!("{index}.lzo")).succeeds();
        assert_eq!(loaded(), ["40000|800020000"], "{options}");
    }

    let packed = std::fs::read(workspace.path("0.lzo")).unwrap();
    workspace.write("joined", packed.repeat(2));
    export("joined").succeeds();
    assert_eq!(loaded(), ["80000|1600040000"]);

    workspace.write("cut.lzo", &packed[..packed.len() - 4]);
    export("cut.lzo").fails_with("while decompressing its lzop");
    let mut changed = packed;
    let first_row = changed.windows(4).position(|bytes| bytes == b"1,1\n").unwrap();
    changed[first_row] = b'7';
    workspace.write("changed.lzo", changed);
    export("changed.lzo").fails_with("a block fails its checksum");
    lzop(&workspace, "--filter=1 -o filtered.lzo rows").succeeds();
    export("filtered.lzo").fails_with("Unpack it with lzop -d");
    assert_eq!(loaded(), ["0|NULL"]);
}

#[test]
fn hadoops_properties_choose_the_codec() {
    let (database, workspace) = (Database::sqlite(), Workspace::new());
    database.execute("CREATE TABLE t(n int); INSERT INTO t VALUES (1)");
    let on = "-D mapreduce.output.fileoutputformat.compress=true";
    let bzip2 = "-D mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.BZip2Codec";
    let old =
        "-D mapred.output.compress=true -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec";
    let import = |settings: &str, flags: &str| {
        workspace.run(&format!("import {settings} {} --table t -m 1 --delete-target-dir {flags}", database.login()))
    };
    for (settings, flags, extension, remark) in [
        (format!("{on} {bzip2}"), "", ".bz2", None),
        (old.to_owned(), "", ".gz", None),
        (on.to_owned(), "", ".deflate", None),
        (on.to_owned(), "-z", ".gz", None),
        (bzip2.to_owned(), "-z", ".bz2", None),
        (bzip2.to_owned(), "", "", Some("To compress, give --compression-codec")),
        (format!("{on} {bzip2}"), "--compression-codec gzip", ".gz", Some("no effect beside --compression-codec")),
    ] {
        let run = import(&settings, flags);
        match remark {
            Some(remark) => run.succeeds().says(remark),
            None => run.succeeds().never_says("no effect"),
        };
        let written = workspace.dataset("t");
        assert_eq!(written.names, ["_SUCCESS".to_owned(), format!("part-m-00000{extension}")], "{settings} {flags}");
        written.has_lines(["1"]);
    }
    import(bzip2, "-z --as-parquetfile").fails_with("Parquet cannot be compressed with bzip2");
    import("-D mapred.output.compression.codec=a.Codec", "-z").fails_with("compress.codec: there is no codec");
    let export = workspace.run(&format!("export {on} {} --table t --export-dir t", database.login()));
    export.succeeds().says("compress has no effect outside an import");
}
