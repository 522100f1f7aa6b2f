//! Who did something, and when.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    /// `None` is an anonymous caller.
    pub user: Option<String>,
    pub epoch_ms: i64,
}

impl Stamp {
    pub fn now(user: Option<&str>) -> Self {
        Self { user: user.map(str::to_owned), epoch_ms: jiff::Timestamp::now().as_millisecond() }
    }
}

pub fn rfc_3339(epoch_ms: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(epoch_ms).unwrap_or_default())
}
