//! A delegation token: a password that stands for a user for a limited time.

#[derive(Debug, Clone)]
pub struct Token {
    /// Only a digest is kept, so a copy of the repository holds no usable token.
    pub digest: Vec<u8>,
    pub owner: String,
    pub real_user: String,
    pub groups: Vec<String>,
    pub renewer: String,
    /// Whether the owner proved the name, as nobody does under SIMPLE.
    pub is_proved: bool,
    pub expires_ms: i64,
    /// No renewal goes past this.
    pub limit_ms: i64,
}
