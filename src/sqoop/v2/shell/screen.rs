//! What the shell prints.

use std::io::{self, Write};

use comfy_table::{CellAlignment, ContentLineStyle, LineStyle, Table, TableStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;

macro_rules! say {
    ($($argument:tt)*) => { $crate::sqoop::v2::shell::screen::print_line(&format!($($argument)*)) };
}
pub(super) use say;

/// A reader that has gone away is no reason to stop a script half-way.
pub fn print_line(text: &str) {
    let _ = writeln!(io::stdout(), "{}", harmless(text));
}

/// Text from a server must not drive the terminal.
fn harmless(text: &str) -> String {
    let is_plain = |letter: char| !letter.is_control() || matches!(letter, '\n' | '\t');
    text.chars()
        .map(|letter| if is_plain(letter) { letter.to_string() } else { letter.escape_debug().to_string() })
        .collect()
}

pub fn print_table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let rule = LineStyle::new('+', '-', '+', '+');
    let bars = ContentLineStyle::new('|', '|', '|');
    let style = TableStyle::new().top_border(rule).header_lines(bars).header_separator(rule).content_lines(bars);
    let mut table = Table::new();
    table.load_style(style.bottom_border(rule));
    table.set_header(header.map(|title| comfy_table::Cell::new(title).set_alignment(CellAlignment::Center)));
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| harmless(&cell))));
    say!("{table}");
}

pub fn time(epoch_ms: i64) -> String {
    let time = Timestamp::from_millisecond(epoch_ms).unwrap_or_default().to_zoned_datetime(TimeZone::system());
    time.strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}
