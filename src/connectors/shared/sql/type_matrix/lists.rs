//! Each database's types, with values at the edges where drivers and servers are known to change something.

use super::Sameness::{self, Caseless, Exact, Numeric, Padded, Temporal};
use super::TypeCase;

type Values = &'static [&'static str];

const STRING: &str = "{text}";
const HEX: &str = "X'{hex}'";
const DATE: &str = "DATE '{}'";
const TIME: &str = "TIME '{}'";
const TIMESTAMP: &str = "TIMESTAMP '{}'";

const BOOLEANS: Values = &["true", "false"];
const BITS: Values = &["1", "0"];
const SMALL_INTEGERS: Values = &["-32768", "0", "32767"];
const INTEGERS: Values = &["-2147483648", "0", "2147483647"];
const BIG_INTEGERS: Values = &["-9223372036854775807", "9007199254740993", "9223372036854775807"];
const AMOUNTS: Values = &["-9999999.99", "0.01", "12.50"];
const WIDE_AMOUNTS: Values = &["-123456789012345678901.0123456789", "0.0000000001"];
const SINGLES: Values = &["-1.5", "0.1", "3.25e30"];
const DOUBLES: Values = &["-1e70", "0.1", "1.2345678901234e-70"];
const ASCII: Values = &["it's", "a,\"b\"", "a\\b\nc", " x", "null"];
const UNICODE: Values = &["é", "Ж漢", "a😀"];
/// For a column of eight characters. What it holds of the last three depends on its character set.
const ODD_TEXTS: Values = &["", "abcdefghi", "abcdefgh  ", "é", "Ж漢", "a😀"];
const BYTES: Values = &["\\x00ff0a", "\\x20"];
/// Java's old types count the first two in the Julian calendar.
const DATES: Values = &["0001-01-01", "1500-06-01", "1969-12-31", "2024-02-29", "9999-12-31"];
const SECONDS: Values = &["00:00:00", "12:30:01", "23:59:59"];
const MICROSECONDS: Values = &["00:00:00", "12:30:00.123456", "23:59:59.999999"];
/// The clocks skip the third in North America, and the fourth in Europe.
const TIMESTAMPS: Values = &[
    "1500-06-01 12:00:00",
    "1969-12-31 23:59:59.5",
    "2024-03-10 02:30:00.123456",
    "2024-03-31 02:30:00",
    "9999-12-31 23:59:59.999999",
];
/// The clocks repeat the second in New York.
const INSTANTS: Values = &["2024-03-01 10:00:00.123456+05:30", "2024-11-03 01:30:00-05:00"];
const FINE_TIMESTAMPS: Values = &["2024-01-15 10:00:00.1234567"];
/// Java's old types lack this day.
const ODD_DATES: Values = &["1582-10-10", "2024-01-15 10:00:00"];
const UUIDS: Values = &["00112233-4455-6677-8899-aabbccddeeff"];

const fn case(declared: &'static str, sameness: Sameness, literal: &'static str, values: Values) -> TypeCase {
    TypeCase { declared, sameness, literal, values, doubtful: &[], can_be_a_key: true, holds_long_text: false }
}

const fn number(declared: &'static str, values: Values) -> TypeCase {
    case(declared, Numeric, "{}", values)
}

const fn time(declared: &'static str, literal: &'static str, values: Values) -> TypeCase {
    case(declared, Temporal, literal, values)
}

const fn text(declared: &'static str, values: Values) -> TypeCase {
    case(declared, Exact, STRING, values).doubting(ODD_TEXTS)
}

const fn padded(declared: &'static str) -> TypeCase {
    case(declared, Padded, STRING, &["ab", "abcd"]).doubting(&["abcde"])
}

const fn long_text(declared: &'static str) -> TypeCase {
    TypeCase { holds_long_text: true, ..text(declared, ASCII).never_a_key() }
}

/// For a column of four bytes.
const fn bytes(declared: &'static str, literal: &'static str) -> TypeCase {
    case(declared, Exact, literal, BYTES).doubting(&["\\x", "\\x0102030405"])
}

impl TypeCase {
    const fn doubting(self, doubtful: Values) -> Self {
        Self { doubtful, ..self }
    }

    const fn never_a_key(self) -> Self {
        Self { can_be_a_key: false, ..self }
    }
}

const SMALLINT: TypeCase = number("SMALLINT", SMALL_INTEGERS).doubting(&["32768", "1.5"]);
const INTEGER: TypeCase = number("INTEGER", INTEGERS).doubting(&["2147483648"]);
const BIGINT: TypeCase = number("BIGINT", BIG_INTEGERS).doubting(&["9223372036854775808"]);
const DECIMAL: TypeCase = number("DECIMAL(9,2)", AMOUNTS).doubting(&["0.125", "10000000"]);
const WIDE_DECIMAL: TypeCase = number("DECIMAL(31,10)", WIDE_AMOUNTS);
/// Its literal is a double in most databases, so it need not equal the stored value.
const REAL: TypeCase = number("REAL", SINGLES).doubting(&["16777217", "NaN"]).never_a_key();
const DOUBLE: TypeCase = number("DOUBLE PRECISION", DOUBLES).doubting(&["9007199254740993", "NaN", "Infinity"]);
const DECFLOAT: TypeCase = number("DECFLOAT(16)", AMOUNTS).doubting(&["1.2345678901234567891"]);
const BOOLEAN: TypeCase = number("BOOLEAN", BOOLEANS);
const CHAR: TypeCase = padded("CHAR(4)");
const VARCHAR: TypeCase = text("VARCHAR(8)", ASCII);

pub const STANDARD: &[TypeCase] = &[
    BOOLEAN,
    SMALLINT,
    INTEGER,
    BIGINT,
    DECIMAL,
    WIDE_DECIMAL,
    DECFLOAT,
    REAL,
    DOUBLE,
    CHAR,
    VARCHAR,
    long_text("CLOB"),
    bytes("VARBINARY(4)", HEX),
    bytes("BLOB", "CAST(X'{hex}' AS BLOB)").never_a_key(),
    time("DATE", "CAST({text} AS DATE)", DATES).doubting(ODD_DATES),
    time("TIME", "CAST({text} AS TIME)", SECONDS).doubting(&["12:30:00.5"]),
    time("TIMESTAMP", "CAST({text} AS TIMESTAMP)", TIMESTAMPS).doubting(FINE_TIMESTAMPS),
    time("TIMESTAMP WITH TIME ZONE", "CAST({text} AS TIMESTAMP WITH TIME ZONE)", INSTANTS),
];

pub const POSTGRES: &[TypeCase] = &[
    BOOLEAN,
    SMALLINT,
    INTEGER,
    BIGINT,
    DECIMAL,
    case("NUMERIC", Numeric, STRING, &["-1234567890123456789012345678901234567890.5", "0.000001", "NaN"]),
    REAL,
    DOUBLE,
    CHAR,
    VARCHAR,
    long_text("TEXT"),
    bytes("BYTEA", STRING),
    time("DATE", STRING, DATES).doubting(&["1582-10-10", "0044-03-15 BC", "infinity", "2024-01-15 10:00:00"]),
    time("TIME", STRING, MICROSECONDS).doubting(&["24:00:00"]),
    time("TIMESTAMP", STRING, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
    time("TIMESTAMP(0)", STRING, &["2024-01-15 10:00:00"]).doubting(&["2024-01-15 10:00:00.5"]),
    time("TIMESTAMPTZ", STRING, INSTANTS),
    case("UUID", Caseless, STRING, UUIDS),
    case("JSONB", Exact, STRING, &["{\"a\": [1, null]}"]).doubting(&["{\"a\": 1, \"a\": 2}"]),
    case("INTEGER[]", Exact, STRING, &["{1,NULL}", "{}"]),
    case("BIT(3)", Numeric, "B'{}'", &["101"]),
];

pub const MYSQL: &[TypeCase] = &[
    number("TINYINT(1)", &["0", "1", "-7"]).doubting(&["128"]),
    SMALLINT,
    INTEGER,
    number("INTEGER UNSIGNED", &["0", "4294967295"]).doubting(&["-1"]),
    BIGINT,
    number("BIGINT UNSIGNED", &["0", "18446744073709551615"]),
    DECIMAL,
    number("DECIMAL(65,10)", &["-1234567890123456789012345678901234567890.5", "0.0000000001"]),
    TypeCase { declared: "FLOAT", ..REAL },
    DOUBLE,
    CHAR,
    VARCHAR,
    text("VARCHAR(8) CHARACTER SET utf8mb4", UNICODE),
    text("VARCHAR(8) CHARACTER SET latin1", ASCII),
    long_text("MEDIUMTEXT"),
    case("ENUM('a', 'b')", Exact, STRING, &["a", "b"]).doubting(&["A", "1", "c"]),
    bytes("VARBINARY(4)", HEX),
    case("BINARY(3)", Exact, HEX, &["\\x00ff0a"]).doubting(&["\\x01"]),
    bytes("BLOB", HEX).never_a_key(),
    time("DATE", STRING, &["1000-01-01", "1500-06-01", "2024-02-29", "9999-12-31"]).doubting(ODD_DATES),
    time("TIME(6)", STRING, &["-838:59:58.5", "12:30:00.123456", "100:00:00"]),
    time("DATETIME(6)", STRING, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
    time("DATETIME", STRING, &["2024-01-15 10:00:00"]).doubting(&["2024-01-15 10:00:00.5"]),
    // What a literal of it means depends on the session's zone.
    time("TIMESTAMP(6) NULL", STRING, &[]).doubting(&["2024-01-15 10:00:00.123456", "1960-01-15 10:00:00"]),
    number("YEAR", &["1901", "2155"]).doubting(&["70"]),
];

pub const SQLITE: &[TypeCase] = &[
    number("BOOLEAN", BITS),
    number("INTEGER", BIG_INTEGERS).doubting(&["9223372036854775808", "1.5"]),
    number("DECIMAL(9,2)", AMOUNTS).doubting(&["0.125"]),
    number("NUMERIC", AMOUNTS).doubting(WIDE_AMOUNTS),
    TypeCase { declared: "REAL", ..DOUBLE },
    VARCHAR,
    long_text("TEXT"),
    bytes("BLOB", HEX),
    time("DATE", STRING, DATES).doubting(ODD_DATES),
    time("DATETIME", STRING, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
];

pub const SQL_SERVER: &[TypeCase] = &[
    number("BIT", BITS).doubting(&["2"]),
    number("TINYINT", &["0", "255"]).doubting(&["-1"]),
    SMALLINT,
    INTEGER,
    BIGINT,
    DECIMAL,
    WIDE_DECIMAL,
    number("MONEY", &["-922337203685477.5807", "0.0001"]).doubting(&["0.00005"]),
    REAL,
    DOUBLE,
    CHAR,
    VARCHAR,
    text("NVARCHAR(8)", UNICODE),
    long_text("VARCHAR(MAX)"),
    long_text("NVARCHAR(MAX)"),
    bytes("VARBINARY(4)", "0x{hex}"),
    case("BINARY(3)", Exact, "0x{hex}", &["\\x00ff0a"]).doubting(&["\\x01"]),
    bytes("VARBINARY(MAX)", "0x{hex}").never_a_key(),
    time("DATE", STRING, DATES).doubting(ODD_DATES),
    time("TIME", STRING, MICROSECONDS),
    // With a space, these two may take the day for the month.
    time("SMALLDATETIME", STRING, &["2024-01-02T10:01:00"]).doubting(&["2024-01-02 10:01:45"]),
    time("DATETIME", STRING, &["1753-01-01T00:00:00", "2024-01-02T12:00:01.003", "2024-03-10T02:30:00.997"])
        .doubting(&["2024-01-02 12:00:01.001", "2024-01-02 23:59:59.999"]),
    time("DATETIME2", STRING, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
    time("DATETIMEOFFSET", STRING, INSTANTS).doubting(&["1500-06-01 12:00:00+00:00"]),
    case("UNIQUEIDENTIFIER", Caseless, STRING, UUIDS),
    case("XML", Exact, STRING, &["<a>b</a>"]).never_a_key(),
];

pub const ORACLE: &[TypeCase] = &[
    number("NUMBER(10)", INTEGERS).doubting(&["1.5", "10000000000"]),
    TypeCase { declared: "NUMBER(9,2)", ..DECIMAL },
    number("NUMBER(5,-2)", &["1200"]).doubting(&["1250"]),
    number("NUMBER", WIDE_AMOUNTS),
    number("BINARY_FLOAT", SINGLES).doubting(&["16777217", "NaN"]).never_a_key(),
    TypeCase { declared: "BINARY_DOUBLE", ..DOUBLE },
    // It compares a CHAR with a bound value by its padding too.
    CHAR.never_a_key(),
    text("VARCHAR2(8)", ASCII),
    text("NVARCHAR2(8)", ASCII),
    long_text("CLOB"),
    long_text("NCLOB"),
    bytes("RAW(4)", "HEXTORAW('{hex}')"),
    bytes("BLOB", "HEXTORAW('{hex}')").never_a_key(),
    time("DATE", "TO_DATE('{}', 'YYYY-MM-DD HH24:MI:SS')", &["1500-06-01 12:00:00", "2024-03-10 02:30:00"])
        .doubting(&["2024-01-15 10:00:00.5", "1582-10-10 00:00:00"]),
    time("TIMESTAMP", TIMESTAMP, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
    time("TIMESTAMP WITH TIME ZONE", TIMESTAMP, ORACLE_INSTANTS),
    time("TIMESTAMP WITH LOCAL TIME ZONE", TIMESTAMP, ORACLE_INSTANTS),
];
const ORACLE_INSTANTS: Values = &["2024-03-01 10:00:00.123456 +05:30", "2024-11-03 01:30:00 -05:00"];

pub const DB2: &[TypeCase] = &[
    BOOLEAN,
    SMALLINT,
    INTEGER,
    BIGINT,
    DECIMAL,
    WIDE_DECIMAL,
    DECFLOAT,
    REAL,
    DOUBLE,
    CHAR,
    VARCHAR,
    text("VARGRAPHIC(8)", ASCII),
    long_text("CLOB"),
    bytes("VARCHAR(4) FOR BIT DATA", HEX),
    bytes("VARBINARY(4)", "BX'{hex}'"),
    bytes("BLOB", "BLOB(X'{hex}')").never_a_key(),
    time("DATE", STRING, DATES).doubting(ODD_DATES),
    time("TIME", STRING, SECONDS).doubting(&["12:30:00.5"]),
    time("TIMESTAMP", STRING, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
];

pub const TERADATA: &[TypeCase] = &[
    number("BYTEINT", &["-128", "127"]).doubting(&["128"]),
    SMALLINT,
    INTEGER,
    BIGINT,
    DECIMAL,
    WIDE_DECIMAL,
    number("NUMBER", WIDE_AMOUNTS),
    DOUBLE,
    CHAR,
    text("VARCHAR(8) CHARACTER SET LATIN", ASCII),
    text("VARCHAR(8) CHARACTER SET UNICODE", ASCII),
    long_text("CLOB"),
    bytes("VARBYTE(4)", "'{hex}'XB"),
    case("BYTE(3)", Exact, "'{hex}'XB", &["\\x00ff0a"]).doubting(&["\\x01"]),
    bytes("BLOB", "'{hex}'XB").never_a_key(),
    time("DATE", DATE, DATES).doubting(ODD_DATES),
    time("TIME(6)", TIME, MICROSECONDS),
    time("TIMESTAMP(6)", TIMESTAMP, TIMESTAMPS).doubting(FINE_TIMESTAMPS),
    time("TIMESTAMP(6) WITH TIME ZONE", TIMESTAMP, INSTANTS),
];
