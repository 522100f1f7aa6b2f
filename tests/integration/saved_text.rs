//! CSV and JSON Lines as people and other programs save them.

use crate::support::{Database, Outcome, Workspace};

struct Table(Database);

impl Table {
    fn new(columns: &str) -> Self {
        let database = Database::postgres();
        database.execute(&format!("CREATE TABLE t({columns})"));
        Self(database)
    }

    fn export(&self, content: impl AsRef<[u8]>, flags: &str) -> (Outcome, Vec<String>) {
        let workspace = Workspace::new();
        workspace.write("data", content);
        let outcome = workspace.export(&self.0, &format!("--table t --export-dir data {flags}"));
        (outcome, self.0.rows("SELECT * FROM t ORDER BY 1; TRUNCATE t"))
    }

    #[track_caller]
    fn gives(&self, content: impl AsRef<[u8]>, flags: &str, wanted: &[&str]) {
        let (outcome, rows) = self.export(&content, flags);
        outcome.succeeds();
        assert_eq!(rows, wanted, "{:?}", String::from_utf8_lossy(content.as_ref()));
    }

    #[track_caller]
    fn refuses(&self, content: impl AsRef<[u8]>, flags: &str, place: &str, advice: &str) {
        let (outcome, rows) = self.export(content, flags);
        outcome.fails_with(place).says(advice);
        assert_eq!(rows, [""; 0]);
    }
}

const CSV: &str = "--format csv";

#[test]
fn the_tables_columns_show_the_header_and_its_separator() {
    let table = Table::new("k int PRIMARY KEY, s text");
    for content in [
        "k;s\n1;a b\n",
        "k\ts\n1\ta b\n",
        "K|S\r1|a b\r",
        "sep=:\r\nk:s\r\n1:a b\r\n",
        "\"Big\" report, May\nExported on,2024-05-01\nk,s\n1,a b\n",
        "Report;;\n;;\n;k;s;\n;1;a b;\n;;;\n",
        "k, s\n1, \"a b\"\n",
        "k,s\n,\n1,a b\n\u{feff}k,s\n,\n",
    ] {
        table.gives(content, CSV, &["1|a b"]);
    }
    for row in ["2,b", "2,", "2,b,", "2,b\n"] {
        table.refuses(format!("{row}\nk,s\n1,a\n"), CSV, "line 1", "--skip-lines");
    }
    Table::new("k int, s text, n int").refuses("k,s\n1,a\nk,s,n\n2,b,3\n", CSV, "line 4", "the header has 2 fields");
    table.gives("2,b\nk,s\n1,a\n", "--format csv --skip-lines 1", &["1|a"]);
    table.refuses("1,a\n2,b\n", CSV, "line 1", "leave out --format csv");
    table.refuses(",k,s\n0,1,a\n", CSV, "line 2", "--accept dropped-column:field-1");
    table.gives(",k,s\n0,1,a\n", "--format csv --columns k,s", &["1|a"]);
}

#[test]
fn a_header_or_an_empty_row_that_the_table_could_hold_stops_the_run() {
    let table = Table::new("a text, b text");
    for content in ["a,b\np,q\n", "B;A\nq;p\n", "a,c\n", "A.,(B)\n", "Title\na,b\np,q\n"] {
        table.refuses(content, "", "looks like a header", "--format csv");
    }
    table.gives("a,b\np,q\na,b\n", "--header-rows skip", &["p|q"]);
    table.gives("a,b\np,q\n", "--header-rows load", &["a|b", "p|q"]);
    table.refuses("b,a\nq,p\n", "--header-rows skip", "line 1", "another order");
    table.refuses("a,b\np,q\nb,a\nq,p\n", "--format csv --header-rows skip", "line 3", "another order");
    table.refuses("x,y\n\na,b\np,q\n", CSV, "line 1", "--skip-lines 2");
    table.refuses("a,b\np,q\na,b\n", CSV, "line 3", "--header-rows skip");
    table.gives("a,b\np,q\na,b\n", "--format csv --header-rows skip", &["p|q"]);
    table.refuses("a,b\np,q\n,\n", CSV, "line 3", "--empty-rows skip or --empty-rows load");
    table.gives("a,b\np,q\n,\n", "--format csv --empty-rows skip", &["p|q"]);
    table.gives("a,b\np,q\n,\n", "--format csv --empty-rows load", &["p|q", "NULL|NULL"]);
    Table::new("a text").refuses("a\np\n\n", CSV, "line 3", "--empty-rows");
}

#[test]
fn null_quotes_and_encodings_of_other_writers_are_named_by_flags() {
    let table = Table::new("k int, s text, n int");
    let nulls = "k,s,n\n1,NULL,NULL\n2,\"NULL\",\n3,,3\n";
    table.gives(nulls, "--format csv --input-null-string NULL", &["1|NULL|NULL", "2|NULL|NULL", "3||3"]);
    let is_null = Table::new("k int, s text CHECK ((s IS NULL) = (k = 1)), n int");
    is_null.export(nulls, "--format csv --input-null-string NULL").0.succeeds();

    let sparks = "k,s,n\n1,\"a \\\"big\\\" c:\\\\\",1\n2,c:\\d,2\n";
    table.refuses(sparks, CSV, "line 2", "--input-escaped-by");
    table.gives(sparks, r"--format csv --input-escaped-by '\\'", &[r#"1|a "big" c:\|1"#, r"2|c:\d|2"]);

    let western = b"k,s,n\n1,Gr\xf6\xdfe \x80,1\n";
    table.refuses(western, CSV, "line 2: column s", "--encoding");
    table.gives(western, "--format csv --encoding cp1252", &["1|Größe €|1"]);
    table.gives(b"{\"k\":1,\"s\":\"\x93\xfa\"}\n", "--format jsonl --encoding Shift_JIS", &["1|日|NULL"]);
    table.refuses(b"1,a,1\n2,\x93 ,2\n", "--encoding Shift_JIS", "line 2", "is not Shift_JIS");
    table.refuses("", "--encoding klingon", "is unknown", "windows-1252");
}

#[test]
fn a_date_is_read_where_it_or_its_file_has_only_one_reading() {
    let table = Table::new("day date, at timestamp");
    let wanted = ["2024-02-01|2024-02-13 13:05:00"];
    for row in ["1 Feb 2024,2024/02/13 13:05", "01.02.2024,13.02.2024 13:05:00", "2/1/2024,2/13/2024 1:05 PM"] {
        table.gives(format!("day,at\n{row}\n"), CSV, &wanted);
    }
    let (outcome, rows) = table.export(format!("{}25/12/2024,null\n", "01/02/2024,null\n".repeat(30_000)), "");
    assert_eq!((rows.len(), rows[0].as_str()), (30_001, "2024-02-01|NULL"), "{outcome}");

    table.refuses("day\n01/02/2024\n", CSV, "line 2: column day", "--date-format dd/MM/yyyy");
    table.refuses("day\n13/02/2024\n01/02/2024\n02/13/2024\n", CSV, "line 3", "--date-format");
    table.refuses("day,at\n13.02.2024,03/04/2024\n", CSV, "column at", "--date-format");
    table.refuses("day\n13/02/24\n", CSV, "line 2", "--date-format");
    table.gives("day,at\n01/02/24,13/02/24 13:05\n", "--format csv --date-format dd/MM/yy", &wanted);
    table.refuses("day\n02/13/2024\n", "--format csv --date-format dd/MM/yyyy", "line 2", "--date-format");
}

#[test]
fn a_number_is_read_where_its_file_has_only_one_decimal_separator() {
    let table = Table::new("a numeric(9,3), b int");
    table.gives("a;b\n1,250;1 000\n2.000,5;7\n", CSV, &["1.250|1000", "2000.500|7"]);
    table.gives("a,b\n1.5,\"1,000\"\n", CSV, &["1.500|1000"]);
    table.gives("a,b\n1.250,7\n", CSV, &["1.250|7"]);
    table.gives("a;b\n1.250;7\n0.125;7\n", CSV, &["0.125|7", "1.250|7"]);
    table.gives("a;b\n1,5;1.000\n", CSV, &["1.500|1000"]);
    table.gives(r#"{"a": 1.234, "b": "1.000"}"#, "--format jsonl --decimal-separator ,", &["1.234|1000"]);
    table.refuses("a;b\n1.250;7\n", CSV, "line 2: column a", "--decimal-separator");
    table.refuses("a;b\n1,250;7\n", CSV, "line 2: column a", "--decimal-separator");
    table.refuses("a|b\n1,5|1.000\n", "--format csv --reject-dir bad", "line 2: column b", "--decimal-separator");
    table.gives("a|b\n1,5|1.000\n", "--format csv --decimal-separator ,", &["1.500|1000"]);
    table.refuses("a;b\n1.5;1\n", "--format csv --decimal-separator ,", "line 2", "--decimal-separator");
}

#[test]
fn a_key_that_a_json_line_lacks_is_a_column_left_out() {
    for database in Database::of_each_kind() {
        let workspace = Workspace::new();
        database.execute("CREATE TABLE t(k int PRIMARY KEY, state varchar(9) DEFAULT 'new', v int)");
        let export = |lines: &str, flags: &str| {
            workspace.write("data", lines);
            workspace.export(&database, &format!("--table t --export-dir data --format jsonl {flags}"))
        };
        export("{\"k\":1,\"v\":10}\n{\"k\":2}\n", "").succeeds();
        export("{\"k\":1,\"state\":\"paid\"}\n{\"k\":2,\"state\":null}\n", "--update-key k").succeeds();
        let wanted = ["1|paid|10", "2|NULL|NULL"];
        assert_eq!(database.rows("SELECT * FROM t ORDER BY 1"), wanted);

        export("{\"k\":3,\"more\":1}\n", "").fails_with("--accept dropped-column:more");
        assert_eq!(database.rows("SELECT * FROM t ORDER BY 1"), wanted);
    }
}
