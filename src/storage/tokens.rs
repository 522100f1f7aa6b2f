//! The file of tokens and secrets that Hadoop gives a task, and Oozie an action.

use std::collections::BTreeMap;
use std::{env, fs};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use prost::Message;

use crate::data::error::{Error, Result};
use crate::data::writable::{push_field, read_number, take_field};

pub const VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

/// The numbers are those of Hadoop's `Security.proto`.
#[derive(Clone, Message)]
struct Token {
    #[prost(bytes, tag = 1)]
    identifier: Vec<u8>,
    #[prost(bytes, tag = 2)]
    password: Vec<u8>,
    #[prost(bytes, tag = 3)]
    kind: Vec<u8>,
    #[prost(bytes, tag = 4)]
    service: Vec<u8>,
}

#[derive(Clone, Message)]
struct Named {
    #[prost(bytes, tag = 1)]
    alias: Vec<u8>,
    #[prost(message, tag = 2)]
    token: Option<Token>,
    #[prost(bytes, tag = 3)]
    secret: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct TokenFile {
    #[prost(message, repeated, tag = 1)]
    tokens: Vec<Named>,
    #[prost(message, repeated, tag = 2)]
    secrets: Vec<Named>,
}

impl TokenFile {
    /// `None` where this process was given none.
    pub fn own() -> Result<Option<Self>> {
        let read = |path| {
            let failed =
                |cause: &dyn std::fmt::Display| Error::invalid(format!("cannot read {path:?} of {VARIABLE}: {cause}"));
            Self::parse(&fs::read(&path).map_err(|error| failed(&error))?).ok_or_else(|| failed(&"it holds no tokens"))
        };
        env::var_os(VARIABLE).map(read).transpose()
    }

    fn parse(file: &[u8]) -> Option<Self> {
        let (format, mut rest) = file.strip_prefix(b"HDTS")?.split_first()?;
        if *format == 1 {
            return Self::decode_length_delimited(rest).ok();
        }
        let mut entries = |has_tokens: bool| {
            let count = read_number(|| rest.split_off_first().copied())?;
            let mut field = || take_field(&mut rest).map(<[u8]>::to_vec);
            let mut entry = |_| match (field()?, field()?) {
                (alias, secret) if !has_tokens => Some(Named { alias, token: None, secret }),
                (alias, identifier) => {
                    let token = Token { identifier, password: field()?, kind: field()?, service: field()? };
                    Some(Named { alias, token: Some(token), secret: Vec::new() })
                }
            };
            (0..count).map(&mut entry).collect::<Option<Vec<_>>>()
        };
        Some(Self { tokens: entries(true)?, secrets: entries(false)? })
    }

    pub fn secrets(&self) -> BTreeMap<String, String> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        self.secrets.iter().map(|named| (text(&named.alias), text(&named.secret))).collect()
    }

    /// The tokens of one kind, as HTTP carries them.
    pub fn for_http(&self, kind: &str) -> Vec<String> {
        let spelled = |Token { identifier, password, kind, service }: &Token| {
            let mut bytes = Vec::new();
            for field in [identifier, password, kind, service] {
                push_field(&mut bytes, field);
            }
            BASE64_URL_SAFE_NO_PAD.encode(bytes)
        };
        self.tokens
            .iter()
            .filter_map(|named| named.token.as_ref())
            .filter(|it| it.kind == kind.as_bytes())
            .map(spelled)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_hadoops_forms_are_read_and_survive_fuzzing() {
        let plain = b"HDTS\0\x01\x01a\x01i\x01p\x06kms-dt\x01s\x01\x01n\x04hush";
        let file = TokenFile::parse(plain).unwrap();
        let packed = [&b"HDTS\x01"[..], &file.encode_length_delimited_to_vec()].concat();
        for file in [file, TokenFile::parse(&packed).unwrap()] {
            assert_eq!((&*file.secrets()["n"], &*file.for_http("kms-dt")[0]), ("hush", "AWkBcAZrbXMtZHQBcw"));
        }
        crate::fuzz::bytes(&[&plain[..], &packed], |bytes| TokenFile::parse(bytes).is_some());
    }
}
