//! The client's side of SASL: PLAIN, and GSSAPI. `digest` has DIGEST-MD5.

use crate::data::error::{Error, Result, quoted};
use crate::data::tickets::Conversation;

/// A SASL protection level. Each variant's number is its bit in GSSAPI's offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    Authentication = 1,
    Integrity = 2,
    Privacy = 4,
}

impl Protection {
    pub const ALL: [Self; 3] = [Self::Privacy, Self::Integrity, Self::Authentication];

    /// The protection level's name in SASL, and its name in Hadoop.
    pub fn names(self) -> [&'static str; 2] {
        match self {
            Self::Authentication => ["auth", "authentication"],
            Self::Integrity => ["auth-int", "integrity"],
            Self::Privacy => ["auth-conf", "privacy"],
        }
    }
}

/// The levels that a user allows, the best first, and the setting that names them.
#[derive(Clone)]
pub struct Allowed {
    levels: Vec<Protection>,
    setting: &'static str,
}

impl Allowed {
    /// The levels that a setting allows. Without a value, the strongest level that the server offers is used.
    pub fn by(setting: &'static str, value: Option<&str>) -> Result<Self> {
        let level = |word: &str| {
            let found = Protection::ALL
                .into_iter()
                .find(|level| level.names().iter().any(|name| name.eq_ignore_ascii_case(word.trim())));
            found.ok_or_else(|| {
                Error::invalid(format!(
                    "{setting} cannot be {}. Use authentication, integrity or privacy",
                    quoted(word)
                ))
            })
        };
        Ok(Self {
            levels: value.map_or(Ok(Protection::ALL.into()), |value| value.split(',').map(level).collect())?,
            setting,
        })
    }

    pub fn choose(&self, is_offered: impl Fn(Protection) -> bool) -> Result<Protection> {
        self.levels.iter().copied().find(|level| is_offered(*level)).ok_or_else(|| {
            let offered: Vec<_> =
                Protection::ALL.into_iter().filter(|level| is_offered(*level)).map(|level| level.names()[1]).collect();
            Error::connection(format!("it protects by {}, which {} does not allow", offered.join(" or "), self.setting))
        })
    }
}

pub trait Mechanism: Send {
    fn name(&self) -> &'static str;
    /// Answers a SASL challenge. `None` asks for the initial response.
    fn respond(&mut self, challenge: Option<&[u8]>) -> Result<Vec<u8>>;
    fn is_complete(&self) -> bool;

    fn wrap(&mut self, plain: Vec<u8>) -> Result<Vec<u8>> {
        Ok(plain)
    }

    fn unwrap(&mut self, wrapped: Vec<u8>) -> Result<Vec<u8>> {
        Ok(wrapped)
    }
}

pub struct Plain {
    pub user: String,
    pub password: String,
}

impl Mechanism for Plain {
    fn name(&self) -> &'static str {
        "PLAIN"
    }

    fn respond(&mut self, _challenge: Option<&[u8]>) -> Result<Vec<u8>> {
        Ok(format!("\0{}\0{}", self.user, self.password).into_bytes())
    }

    fn is_complete(&self) -> bool {
        true
    }
}

/// RFC 4752.
pub struct Gssapi {
    conversation: Box<dyn Conversation>,
    allowed: Allowed,
    chosen: Option<Protection>,
}

impl Gssapi {
    pub fn new(conversation: Box<dyn Conversation>, allowed: Allowed) -> Self {
        Self { conversation, allowed, chosen: None }
    }
}

impl Mechanism for Gssapi {
    fn name(&self) -> &'static str {
        "GSSAPI"
    }

    fn respond(&mut self, challenge: Option<&[u8]>) -> Result<Vec<u8>> {
        if !self.conversation.is_established() {
            return Ok(self.conversation.step(challenge)?.unwrap_or_default());
        }
        let offer = self.conversation.open(challenge.unwrap_or_default())?.first().copied().unwrap_or_default();
        let chosen = *self.chosen.insert(self.allowed.choose(|level| offer & level as u8 != 0)?);
        self.conversation.sign(&[chosen as u8, 0xff, 0xff, 0xff])
    }

    fn is_complete(&self) -> bool {
        self.chosen.is_some()
    }

    fn wrap(&mut self, plain: Vec<u8>) -> Result<Vec<u8>> {
        match self.chosen {
            Some(Protection::Authentication) => Ok(plain),
            Some(Protection::Integrity) => self.conversation.sign(&plain),
            _ => self.conversation.encrypt(&plain),
        }
    }

    fn unwrap(&mut self, wrapped: Vec<u8>) -> Result<Vec<u8>> {
        if self.chosen == Some(Protection::Authentication) { Ok(wrapped) } else { self.conversation.open(&wrapped) }
    }
}
