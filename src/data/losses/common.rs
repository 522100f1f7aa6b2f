//! The losses that several codecs find. One that a single connector finds is defined beside its code.

use super::Loss;
use super::LossKind::{Boolean, Delimiter, Null, Rounding, SkippedRows, TimePrecision, TimeZone, ZeroDate};

impl Loss {
    pub const BARE_DELIMITER: Self = Self::new(
        Delimiter,
        "a delimiter or line break inside the value is written without quotes or escapes, so readers will split it",
    )
    .hint(
        "Use {target.format.escape}, {target.format.encloser}, {target.format.hive_delimiter_replacement} \
             or {target.format=csv}",
    );
    pub const BARE_ENCLOSER: Self = Self::new(
        Delimiter,
        "the enclosing character inside the value is written without quotes or escapes, so readers will end the value there",
    )
    .hint("Use {target.format.escape} or {target.format=csv}");
    pub const HIVE_DELIMITER: Self =
        Self::new(Delimiter, "Hive will split the value at a delimiter or a line break inside it")
            .hint("Use {target.sqoop_text.hive_delimiter_replacement}, or a table in ORC or Parquet");
    pub const LOOKS_LIKE_NULL: Self =
        Self::new(Null, "the value is spelled like NULL, and readers will read it as NULL").hint(
            "Choose another {target.format.null_string} or {target.format.null_non_string}, or use {target.format=csv}",
        );
    pub const EMPTY_BYTES: Self = Self::new(Null, "an empty field of a binary column becomes NULL, as in Sqoop")
        .hint("Use {source.format=csv} to tell the two apart");
    pub const NULL_AS_TEXT: Self = Self::new(Null, "Hive reads the word for NULL as text")
        .hint("Leave out {target.sqoop_text.null_string} and {target.sqoop_text.null_non_string}");
    pub const HIVE_NULL: Self =
        Self::new(Null, "Hive reads the value as NULL in this place. Use ORC or Parquet, and no empty partition value");
    pub const TIME_FRACTION: Self =
        Self::new(TimePrecision, "Sqoop's text drops a time's fraction of a second").hint("Use {target.format=csv}");
    pub const MICROSECONDS: Self =
        Self::new(TimePrecision, "Sqoop's types cut a time to milliseconds").hint("Use {target.format=parquet}");
    pub const NANOSECONDS: Self =
        Self::new(TimePrecision, "digits of a second past the sixth are dropped. Load them into a text column");
    pub const TARGET_FRACTION: Self =
        Self::new(TimePrecision, "the target column keeps fewer digits of a second. Raise its precision");
    pub const TIME_OF_DAY: Self =
        Self::new(TimePrecision, "the target is a date, so the time of day is dropped. Use a timestamp column");
    pub const HIVE_MILLISECONDS: Self =
        Self::new(TimePrecision, "Hive's Avro cuts a time to milliseconds. Use ORC or Parquet");
    pub const ORC_LAST_SECOND: Self =
        Self::new(TimePrecision, "ORC lacks the last second of 1969, so the time is a second later. Use Parquet");
    pub const REPEATED_HOUR: Self = Self::new(
        TimeZone,
        "the time falls in the hour that this time zone has twice, and has no offset to tell which",
    )
    .hint("Set {time_zone=UTC}, or use files that have offsets, as {target.format=csv} writes them");
    pub const SKIPPED_HOUR: Self =
        Self::new(TimeZone, "the time falls in the hour that this time zone skips, so it moves forward")
            .hint("Set {time_zone=UTC}, or use {target.format=parquet}");
    pub const HIVE_SKIPPED_HOUR: Self =
        Self::new(TimeZone, "the time falls in the hour that this time zone skips, so it moves forward")
            .hint("Set {time_zone=UTC}, or use ORC");
    pub const DROPPED_OFFSET: Self =
        Self::new(TimeZone, "Sqoop's types drop a time's zone offset").hint("Use {target.format}");
    pub const ZERO_DATE: Self = Self::new(ZeroDate, "a zero date is not a valid date, and becomes NULL")
        .hint("To keep it, cast it to CHAR in a {query}");
    pub const NUMBER_AS_BOOLEAN: Self = Self::new(Boolean, "a tinyint(1) other than 0 or 1 becomes true, as in Sqoop")
        .hint("Add tinyInt1isBit=false to the URL, or use {target.format}");
    pub const ROUNDED_DECIMAL: Self = Self::new(
        Rounding,
        "the target column has fewer decimal places, so the value is rounded. Raise its scale, as `types` in a job file does",
    );
    pub const ROUNDED_FLOAT: Self = Self::new(Rounding, "the value is rounded to the nearest floating-point number")
        .hint("Use {target.format} for an import, or a decimal or text column for an export");
    pub const DROPPED_FRACTION: Self = Self::new(
        Rounding,
        "the Java type is a whole number, so the fraction is dropped. Map the column to another Java type",
    );
    pub const NO_CELLS: Self =
        Self::new(SkippedRows, "every value beside this key is NULL, so the row gets no cell and cannot be seen")
            .hint("For HBase, give {target.keeps_key_columns=true}");
}
