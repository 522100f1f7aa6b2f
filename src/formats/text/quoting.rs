//! Turns a rendered column into fields that can stand between delimiters.

use arrow_array::{Array, BinaryArray};
use memchr::memmem;

use super::{Dialect, Style, respell_nulls, starts_with_mark};
use crate::data::error::Result;
use crate::data::losses::{Loss, Tally};
use crate::data::schema::ColumnType;
use crate::formats::options::SQOOP2_NULL;
use crate::formats::values::fields::{Backslashes, ByteSet, push_start, rewrite, used_bytes};

pub struct Quoting {
    pub dialect: Dialect,
    special: ByteSet,
    hive_delimiters: ByteSet,
    sqoop2_escapes: Backslashes,
}

impl Quoting {
    pub fn new(dialect: Dialect) -> Self {
        let escapes =
            [(b'\\', b'\\'), (0, b'0'), (b'\n', b'n'), (b'\r', b'r'), (0x1a, b'Z'), (b'"', b'"'), (b'\'', b'\'')];
        Self {
            special: ByteSet::new(dialect.first_bytes()),
            hive_delimiters: ByteSet::new(*b"\n\r\x01"),
            sqoop2_escapes: Backslashes::new(&escapes),
            dialect,
        }
    }

    pub fn apply(&self, text: BinaryArray, kind: ColumnType, tally: &mut Tally) -> Result<BinaryArray> {
        match self.dialect.style {
            Style::Sqoop2 => self.as_sqoop2(text, kind, tally),
            Style::Mysql if self.dialect.options.is_like_mysql() => self.as_sqoop2(text, kind, tally),
            Style::Sqoop | Style::Mysql => self.as_sqoop(text, kind, tally),
            Style::Csv => self.as_csv(text, kind),
            Style::Postgres => self.as_postgres(text, kind),
        }
    }

    fn as_postgres(&self, text: BinaryArray, kind: ColumnType) -> Result<BinaryArray> {
        let Dialect { field, encloser, escape, options, .. } = &self.dialect;
        let null = self.dialect.null_token(kind);
        let escape = if escape.is_empty() { encloser } else { escape };
        let has_special = self.special.occurs_in(used_bytes(&text));
        let holds_mark =
            |value: &[u8]| [field, encloser, &b"\n"[..], b"\r"].iter().any(|mark| memmem::find(value, mark).is_some());
        rewrite(&text, |_, value, out| {
            match value {
                Some(value) if options.always_enclose || value == null || (has_special && holds_mark(value)) => {
                    out.extend(encloser);
                    for (index, byte) in value.iter().enumerate() {
                        if [encloser, escape].iter().any(|mark| starts_with_mark(&value[index..], mark)) {
                            out.extend(escape);
                        }
                        out.push(*byte);
                    }
                    out.extend(encloser);
                }
                value => out.extend_from_slice(value.unwrap_or(null)),
            }
            Ok(())
        })
    }

    fn as_csv(&self, text: BinaryArray, kind: ColumnType) -> Result<BinaryArray> {
        let has_special = self.special.occurs_in(used_bytes(&text));
        let has_empty = kind.is_string() && text.offsets().lengths().any(|length| length == 0);
        if !has_special && !has_empty && text.null_count() == 0 {
            return Ok(text);
        }
        rewrite(&text, |_, value, out| {
            match value {
                Some(value) if value.is_empty() || (has_special && self.special.count_others(value) < value.len()) => {
                    out.push(b'"');
                    self.special.replace(value, out, |rest, out| {
                        push_start(out, &[rest[0], b'"'], 1 + usize::from(rest[0] == b'"'))
                    });
                    out.push(b'"');
                }
                value => out.extend_from_slice(value.unwrap_or_default()),
            }
            Ok(())
        })
    }

    fn as_sqoop2(&self, text: BinaryArray, kind: ColumnType, tally: &mut Tally) -> Result<BinaryArray> {
        let null = self.dialect.null_token(kind);
        if kind == ColumnType::Line {
            return rewrite(&text, |_, line, out| {
                respell_nulls(line.unwrap_or_default(), SQOOP2_NULL.as_bytes(), null, out);
                Ok(())
            });
        }
        let is_bare = kind.is_number() || kind == ColumnType::Boolean;
        if is_bare {
            count_null_lookalikes(&text, null, tally)?;
        }
        self.sqoop2_escapes.apply(&text, if is_bare { b"" } else { b"'" }, null)
    }

    fn as_sqoop(&self, mut text: BinaryArray, kind: ColumnType, tally: &mut Tally) -> Result<BinaryArray> {
        let null = self.dialect.null_token(kind);
        if let Some(replacement) = self.dialect.options.hive_delimiter_replacement.as_ref()
            && kind.is_string()
        {
            text = self.replace_hive_delimiters(text, replacement.as_bytes())?;
        }
        // Beside a bare NULL, a value that has to be escaped cannot be taken for one.
        let escape = &self.dialect.escape;
        if !self.dialect.has_bare_nulls || escape.is_empty() || memmem::find(null, escape).is_none() {
            count_null_lookalikes(&text, null, tally)?;
        }
        // The second spelling that LOAD DATA has for NULL.
        if self.dialect.style == Style::Mysql && escape.is_empty() {
            count_null_lookalikes(&text, br"\N", tally)?;
        }
        let is_plain = !self.dialect.options.always_enclose && !self.special.occurs_in(used_bytes(&text));
        if is_plain && text.null_count() == 0 {
            return Ok(text);
        }
        rewrite(&text, |row, value, out| {
            let loss = match value {
                Some(value) if is_plain => {
                    out.extend_from_slice(value);
                    None
                }
                None if self.dialect.has_bare_nulls => {
                    out.extend_from_slice(null);
                    None
                }
                value => self.push_sqoop_field(value.unwrap_or(null), out),
            };
            loss.map_or(Ok(()), |loss| tally.note(row, loss))
        })
    }

    fn replace_hive_delimiters(&self, text: BinaryArray, replacement: &[u8]) -> Result<BinaryArray> {
        if !self.hive_delimiters.occurs_in(used_bytes(&text)) {
            return Ok(text);
        }
        let replaced = rewrite(&text, |_, value, out| {
            for (index, piece) in value.unwrap_or_default().split(|byte| self.hive_delimiters.has(*byte)).enumerate() {
                out.extend_from_slice(if index > 0 { replacement } else { b"" });
                out.extend_from_slice(piece);
            }
            Ok(())
        });
        let (offsets, bytes, _) = replaced?.into_parts();
        Ok(BinaryArray::new(offsets, bytes, text.nulls().cloned()))
    }

    /// Sqoop's bytes, and what keeps a reader from getting the value back.
    fn push_sqoop_field(&self, value: &[u8], out: &mut Vec<u8>) -> Option<Loss> {
        let Dialect { field, record, encloser, escape, options, .. } = &self.dialect;
        let is_plain = self.special.count_others(value) == value.len();
        let holds = |mark: &[u8]| !is_plain && !mark.is_empty() && memmem::find(value, mark).is_some();
        let has_delimiter = (encloser.is_empty() || !options.always_enclose) && (holds(field) || holds(record));
        // Doubled quotes are only read as one inside quotes.
        let needs_enclosing = has_delimiter || (escape == encloser && holds(encloser));
        let is_enclosed = !encloser.is_empty() && (options.always_enclose || needs_enclosing);
        let wrapping = if is_enclosed { &encloser[..] } else { b"" };
        out.extend(wrapping);
        if is_plain || escape.is_empty() {
            out.extend_from_slice(value);
        } else {
            let escaped = if encloser.is_empty() { [escape, field, record] } else { [escape, encloser, encloser] };
            self.special.replace(value, out, |rest, out| {
                if escaped.iter().any(|mark| starts_with_mark(rest, mark)) {
                    for byte in escape {
                        out.push(*byte);
                    }
                }
                out.push(rest[0]);
            });
        }
        out.extend(wrapping);
        let has_other_line_end = || {
            self.dialect.has_lines() && [b"\n", b"\r"].iter().any(|end| record != end && field != end && holds(*end))
        };
        if !is_enclosed && (has_other_line_end() || (has_delimiter && escape.is_empty())) {
            Some(Loss::BARE_DELIMITER)
        } else {
            let ends_early = || if is_enclosed { holds(encloser) } else { starts_with_mark(value, encloser) };
            if escape.is_empty() && ends_early() { Some(Loss::BARE_ENCLOSER) } else { None }
        }
    }
}

fn count_null_lookalikes(text: &BinaryArray, null: &[u8], tally: &mut Tally) -> Result<()> {
    if !null.is_empty() && memmem::find(used_bytes(text), null).is_none() {
        return Ok(());
    }
    for (row, value) in text.iter().enumerate() {
        if value == Some(null) {
            tally.note(row, Loss::LOOKS_LIKE_NULL)?;
        }
    }
    Ok(())
}
