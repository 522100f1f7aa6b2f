//! Which principals a keytab holds. GSSAPI can only say that it lacks one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bytes::Buf;

use crate::data::error::{Error, Result};
use crate::security::keys;

pub struct Keytab {
    path: PathBuf,
    pub principals: BTreeSet<String>,
}

impl Keytab {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = keys::read_secret_file(path).map_err(|error| error.within("the keytab"))?;
        let principals = principals(&bytes)
            .ok_or_else(|| Error::invalid(format!("{path:?} is not a keytab. Export it with kadmin's ktadd")))?;
        Ok(Self { path: path.to_owned(), principals })
    }

    pub fn expect(&self, principal: &str) -> Result<()> {
        if self.principals.contains(principal) {
            return Ok(());
        }
        let held: Vec<_> = self.principals.iter().map(|name| name.escape_debug().to_string()).collect();
        Err(Error::invalid(format!(
            "the keytab {:?} has no key for {principal}. It holds {}. Correct the principal, or add it with ktadd",
            self.path,
            if held.is_empty() { "none".to_owned() } else { held.join(", ") }
        )))
    }

    /// The type is spelled out, or a colon in the path would be taken for one.
    pub fn name(&self) -> String {
        format!("FILE:{}", self.path.display())
    }
}

/// Version 2 of the format: each entry follows its length, and a negative length is a hole.
fn principals(file: &[u8]) -> Option<BTreeSet<String>> {
    let mut rest = file.strip_prefix(&[5, 2])?;
    let mut found = BTreeSet::new();
    while let Some(length) = rest.try_get_i32().ok().filter(|length| *length != 0) {
        let mut entry = rest.split_off(..length.unsigned_abs() as usize)?;
        if length > 0 {
            let components = entry.try_get_u16().ok()?;
            let mut text = || {
                let length = entry.try_get_u16().ok()?;
                Some(String::from_utf8_lossy(entry.split_off(..length.into())?).into_owned())
            };
            let realm = text()?;
            let names = (0..components).map(|_| text()).collect::<Option<Vec<_>>>()?;
            found.insert(format!("{}@{realm}", names.join("/")));
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_fuzzing() {
        crate::fuzz::bytes(&[b"\x05\x02\xff\xff\xff\xfe..\0\0\0\x0d\0\x02\0\x01R\0\x01a\0\x01bkk"], |file| {
            principals(file).is_some()
        });
    }
}
