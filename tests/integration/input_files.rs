//! Files for an export, as people and other programs save them.

use crate::support::{Database, Outcome, Workspace, pyarrow};

const ROWS: [&str; 2] = ["1|añ b|1.50|2020-02-29", "2|NULL|NULL|NULL"];
const TEXT: &str = "1,añ b,1.5,2020-02-29\n2,null,null,null\n";
const CSV: &str = "id,name,price,day\n1,añ b,1.5,2020-02-29\n2,,,\n";
const ARROW_TABLE: &str = "import datetime, decimal
table = pa.table({'id': [1, 2], 'name': ['añ b', None], 'price': [decimal.Decimal('1.5'), None],
                  'day': [datetime.date(2020, 2, 29), None]})";

struct Target(Database);

impl Target {
    fn new() -> Self {
        let database = Database::postgres();
        database.execute("CREATE TABLE t(id int, name text, price numeric(6,2), day date)");
        Self(database)
    }

    /// Exports `in`, and gives the rows that arrived.
    fn export(&self, workspace: &Workspace, flags: &str) -> (Outcome, Vec<String>) {
        let outcome = workspace.export(&self.0, &format!("--table t --export-dir in {flags}"));
        (outcome, self.0.rows("SELECT * FROM t ORDER BY 1; TRUNCATE t"))
    }

    #[track_caller]
    fn assert_reads(&self, workspace: &Workspace, flags: &str, variant: &str) {
        let (outcome, rows) = self.export(workspace, flags);
        assert_eq!(rows, ROWS, "{variant}: {outcome}");
    }

    #[track_caller]
    fn assert_refuses(&self, workspace: &Workspace, flags: &str, cause: &str) {
        let (outcome, rows) = self.export(workspace, flags);
        outcome.fails_with(cause).says("in/data").never_says("internal error");
        assert_eq!(rows, [""; 0]);
    }
}

fn file(content: impl AsRef<[u8]>) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("in/data", content);
    workspace
}

fn written_by_python(script: &str) -> Workspace {
    let workspace = file("");
    pyarrow(
        &workspace,
        &format!(
            "import gzip\n{ARROW_TABLE}\ntext = {TEXT:?}.encode()\nout = open('in/data', 'wb')\n{script}\nout.close()"
        ),
    );
    workspace
}

#[test]
fn line_endings_marks_and_empty_lines_change_nothing() {
    let target = Target::new();
    for (text, flags) in [(TEXT, ""), (CSV, "--format csv")] {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (variant, content) in [
            ("CRLF", text.replace('\n', "\r\n").into_bytes()),
            ("CR", text.replace('\n', "\r").into()),
            ("no last line ending", text.trim_end().into()),
            ("byte order mark", format!("\u{feff}{text}").into()),
            ("empty lines", format!("\n{}", text.replace('\n', "\n\r\n")).into()),
            ("spaces around numbers", text.replace("1.5,", " 1.50 , ").into()),
            ("UTF-16", utf16),
        ] {
            target.assert_reads(&file(content), flags, variant);
        }
    }
}

#[test]
fn a_csv_header_is_matched_by_name() {
    let target = Target::new();
    for csv in [
        "DAY, Price ,Name,ID\n2020-02-29,1.5,añ b,1\n,,,2\n",
        "\"id\",\"name\",\"price\",\"day\"\n\"1\",\"añ b\",\"1.5\",\"2020-02-29\"\n\"2\",,,\n",
    ] {
        target.assert_reads(&file(csv), "--format csv", csv);
    }
    let two_orders = file("id,name,price,day\n1,añ b,1.5,2020-02-29\n");
    two_orders.write("in/more", "day,price,name,id\n,,,2\n");
    two_orders.write("in/none", "");
    target.assert_reads(&two_orders, "--format csv", "two files");
    target.assert_reads(&file(CSV.replace(',', ";")), "--format csv --fields-terminated-by ';'", "semicolons");
}

#[test]
fn text_that_would_be_misread_is_refused() {
    let target = Target::new();
    target.assert_refuses(&file(TEXT.replace(',', "\t")), "", "--input-fields-terminated-by");
    target.assert_refuses(&file(CSV), "", "line 1");
    target.assert_refuses(&file(CSV.replace("añ", "\"añ")), "--format csv", "line 2");
    target.assert_refuses(&file(CSV.replace("2020-02-29", "01/02/2020")), "--format csv", "01/02/2020");
    target.assert_refuses(&file(b"1,a\xf1,1,null\n"), "", "UTF-8");
    target.assert_refuses(&file(TEXT), "--format parquet", "it is text");
}

#[test]
fn gzip_is_known_by_its_content() {
    let target = Target::new();
    for script in ["out.write(gzip.compress(text))", "out.write(gzip.compress(text[:9]) + gzip.compress(text[9:]))"] {
        target.assert_reads(&written_by_python(script), "", script);
    }
    target.assert_refuses(&written_by_python("out.write(gzip.compress(text)[:-6])"), "", "gzip");
}

#[test]
fn parquet_of_other_writers_is_read() {
    let target = Target::new();
    for script in [
        "pq.write_table(table, out)",
        "pq.write_table(table, out, compression='zstd', row_group_size=1, data_page_version='2.0')",
        "pq.write_table(table.select([3, 2, 1, 0]).rename_columns(['DAY', 'Price', 'name', 'id']), out, compression='gzip')",
        "types = [pa.uint8(), pa.dictionary(pa.int32(), pa.string()), pa.float64(), pa.timestamp('ns')]
pq.write_table(table.cast(pa.schema(zip(table.column_names, types))), out, use_deprecated_int96_timestamps=True)",
        "pq.write_table(table.cast(pa.schema((name, pa.large_string()) for name in table.column_names)), out)",
    ] {
        target.assert_reads(&written_by_python(script), "", script);
    }
}

#[test]
fn parquet_that_is_broken_or_does_not_fit_is_refused() {
    let target = Target::new();
    for (script, cause) in [
        ("pq.write_table(table, out); out.truncate(200)", "Parquet"),
        ("pq.write_table(table, out); out.seek(4); out.write(b'\\xff' * 99)", "Parquet"),
        ("pq.write_table(table.set_column(0, 'id', [[1, 2**40]]), out)", "row 2: column id"),
    ] {
        target.assert_refuses(&written_by_python(script), "", cause);
    }
    let (outcome, rows) =
        target.export(&written_by_python("pq.write_table(table.append_column('more', [[1, 2]]), out)"), "");
    outcome.fails_with("more").says("--columns");
    assert_eq!(rows, [""; 0]);
}

#[test]
fn no_row_of_a_subfolder_is_passed_over_in_silence() {
    let (target, workspace) = (Target::new(), file(TEXT));
    workspace.write("in/_logs/history", "junk\n");
    target.assert_reads(&workspace, "", "a hidden folder");
    workspace.write("in/more/data", TEXT);
    let (outcome, rows) = target.export(&workspace, "");
    outcome.fails_with("in/more is a folder inside the input");
    assert_eq!(rows, [""; 0]);
}

#[test]
fn a_word_for_null_that_was_not_named_points_to_its_flag() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(price numeric(10,2), born date)");
    for (line, advice) in
        [("\\N,2020-01-01", r"--input-null-non-string '\\N'"), ("1,NULL", "--input-null-non-string NULL")]
    {
        workspace.write("rows", format!("{line}\n"));
        workspace.export(&database, "--table t --export-dir rows").fails_with(advice);
        workspace.export(&database, &format!("--table t --export-dir rows {advice}")).succeeds();
    }
    assert_eq!(database.rows("TABLE t"), ["NULL|2020-01-01", "1.00|NULL"]);
}
