//! Masks values as they are decoded, so that nothing after that can keep or show them.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, StringArray, new_null_array};
use aws_lc_rs::hmac;

use super::{CodecContext, Spelling, render};
use crate::data::control::lock;
use crate::data::definition::Definition;
use crate::data::error::{Error, Result};
use crate::data::java::sql_type;
use crate::data::mask::{Mask, MaskRule};
use crate::data::schema::{Column, ColumnType};

const HASH_LENGTH: usize = 64;

#[derive(Default)]
pub struct Masks {
    /// Of two for one column, the later counts.
    rules: Vec<MaskRule>,
    key: Option<hmac::Key>,
    /// By the column's name in lower case.
    matched: Mutex<BTreeMap<String, Mask>>,
}

impl Masks {
    pub fn new(rules: Vec<MaskRule>, key: Option<&str>) -> Self {
        Self { rules, key: key.map(|key| hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())), matched: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// A mask holds for a column in any letter case.
    fn rules_for(&self, column: &str) -> impl Iterator<Item = &MaskRule> {
        self.rules.iter().filter(move |rule| rule.column.trim().to_lowercase() == column.trim().to_lowercase())
    }

    pub fn of(&self, column: &str) -> Option<Mask> {
        self.rules_for(column).last().map(|rule| rule.mask)
    }

    pub fn note_matches(&self, columns: &[Column]) {
        for column in columns {
            for rule in self.rules_for(&column.name) {
                rule.is_matched.store(true, Relaxed);
                lock(&self.matched).insert(column.name.to_lowercase(), rule.mask);
            }
        }
    }

    /// Changes with the masks that have matched, and with the key of their hashes. `None` if none has matched.
    pub fn fingerprint(&self) -> Option<String> {
        let matched = lock(&self.matched);
        if matched.is_empty() {
            return None;
        }
        let no_key = hmac::Key::new(hmac::HMAC_SHA256, b"");
        let has_hashes = matched.values().any(|mask| *mask == Mask::Hash);
        let key = self.key.as_ref().filter(|_| has_hashes).unwrap_or(&no_key);
        let signature = hmac::sign(key, serde_json::json!(*matched).to_string().as_bytes());
        Some(hex::encode(&signature.as_ref()[..8]))
    }

    /// The column as it arrives. `None` if it does not.
    pub fn column(&self, column: &Column) -> Option<Column> {
        match self.of(&column.name) {
            Some(Mask::Drop) => None,
            Some(Mask::Hash) => Some(Column::new(&column.name, ColumnType::Text)),
            Some(Mask::Null) | None => Some(column.clone()),
        }
    }

    pub fn change_definition(&self, definition: &mut Definition) {
        definition.remove_keys_with(|name| matches!(self.of(name), Some(Mask::Drop | Mask::Null)));
        for column in &mut definition.columns {
            let Some(mask) = self.of(&column.name) else { continue };
            column.is_numbered = false;
            column.is_required &= mask == Mask::Hash;
            if mask == Mask::Hash {
                column.declared = None;
                column.length = Some(HASH_LENGTH);
                column.is_hashed = true;
            }
        }
    }

    pub(super) fn apply(&self, array: ArrayRef, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
        match self.of(&column.name) {
            None => Ok(array),
            Some(Mask::Drop | Mask::Null) => Ok(new_null_array(array.data_type(), array.len())),
            Some(Mask::Hash) => {
                let key = self.key.as_ref().ok_or_else(|| Error::internal("a hash without a key"))?;
                let is_padded = column.jdbc().sql_type == sql_type::CHAR;
                let hash = |text: &[u8]| {
                    let padding =
                        if is_padded { text.iter().rev().take_while(|byte| **byte == b' ').count() } else { 0 };
                    hex::encode(hmac::sign(key, &text[..text.len() - padding]))
                };
                let texts = render(&array, column, Spelling::Exact, codec_context)?;
                Ok(Arc::new(texts.iter().map(|text| text.map(hash)).collect::<StringArray>()))
            }
        }
    }
}
