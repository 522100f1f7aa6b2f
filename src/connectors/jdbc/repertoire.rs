//! The characters that a column can hold. SQL Server and Oracle store a look-alike or a question mark for any other.

use encoding_rs::{BIG5, EUC_KR, Encoding, GBK, SHIFT_JIS};

use super::connection::Connection;
use super::dialect::Dialect;
use super::types::Field;
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::Result;

/// The upper halves of the two code pages of DOS that SQL Server has collations for.
const CODE_PAGE_437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
    └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";
const CODE_PAGE_850: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐\
    └┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Repertoire {
    /// ASCII and these.
    Listed(&'static str),
    Latin1,
    Encoded(&'static Encoding),
}

impl Repertoire {
    /// `None` for Unicode, and for a number that is not known.
    fn of_code_page(number: &str) -> Option<Self> {
        Some(match number {
            "437" => Self::Listed(CODE_PAGE_437),
            "850" => Self::Listed(CODE_PAGE_850),
            "932" => Self::Encoded(SHIFT_JIS),
            "936" => Self::Encoded(GBK),
            "949" => Self::Encoded(EUC_KR),
            "950" => Self::Encoded(BIG5),
            _ => Self::Encoded(Encoding::for_label(format!("windows-{number}").as_bytes())?),
        })
    }

    /// From a name such as `WE8MSWIN1252` or `EE8ISO8859P2`.
    fn of_oracle(name: &str) -> Option<Self> {
        if name == "US7ASCII" {
            return Some(Self::Listed(""));
        }
        if let Some((_, number)) = name.split_once("MSWIN") {
            return Self::of_code_page(number);
        }
        match name.split_once("ISO8859P")?.1 {
            "1" => Some(Self::Latin1),
            part => Encoding::for_label(format!("iso-8859-{part}").as_bytes()).map(Self::Encoded),
        }
    }

    /// The first character of `text` that it lacks.
    pub fn first_missing(self, text: &str) -> Option<char> {
        text.chars().find(|letter| !letter.is_ascii() && !self.has(*letter))
    }

    fn has(self, letter: char) -> bool {
        match self {
            Self::Listed(letters) => letters.contains(letter),
            Self::Latin1 => letter <= '\u{ff}',
            Self::Encoded(encoding) => {
                let mut buffer = [0; 4];
                let text = &*letter.encode_utf8(&mut buffer);
                encoding.decode_without_bom_handling(&encoding.encode(text).0).0 == text
            }
        }
    }
}

/// Sets the repertoire of each field that has one.
pub fn look_up(connection: &mut Connection, table: &Table, fields: &mut [Field]) -> Result<()> {
    let mut narrow: Vec<_> = fields.iter_mut().filter(|field| field.has_narrow_text()).collect();
    if narrow.is_empty() {
        return Ok(());
    }
    if connection.is_really(Dialect::SqlServer) {
        let rows = connection.rows(&format!(
            "SELECT name, CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int) FROM sys.columns \
             WHERE object_id = OBJECT_ID({})",
            connection.quote_text(&table.sql)
        ))?;
        for field in &mut narrow {
            let row = rows.iter().find(|row| text(row, 0) == field.name);
            field.repertoire = row.and_then(|row| Repertoire::of_code_page(text(row, 1)));
        }
    }
    if connection.is_really(Dialect::Oracle) {
        let row =
            connection.first_row("SELECT value FROM nls_database_parameters WHERE parameter = 'NLS_CHARACTERSET'")?;
        for field in &mut narrow {
            field.repertoire = Repertoire::of_oracle(text(&row, 0));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oracles_character_sets_lack_the_letters_of_others() {
        for (name, missing) in [
            ("US7ASCII", 'é'),
            ("WE8ISO8859P1", '€'),
            ("WE8ISO8859P15", 'ł'),
            ("WE8MSWIN1252", 'ł'),
            ("EE8MSWIN1250", 'ж'),
        ] {
            assert_eq!(Repertoire::of_oracle(name).unwrap().first_missing("aé€łж"), Some(missing), "{name}");
        }
        assert_eq!(Repertoire::of_oracle("AL32UTF8"), None);
    }
}
