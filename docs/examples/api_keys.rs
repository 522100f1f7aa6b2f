//! Ladle with one more authentication handler: an API key in the header `X-Api-Key`.
//!
//! ```properties
//! org.apache.sqoop.security.authentication.handler=com.example.ApiKeys
//! # Each line is the SHA-256 of a key in Base64, a user, and that user's groups.
//! ladle.authentication.custom.file=/etc/ladle/api-keys
//! ```

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use ladle::auth::{AuthenticationHandler, CustomHandlers, Identity, LoginError, Options, Refusal, Request};

struct ApiKeys {
    by_digest: HashMap<String, Identity>,
}

impl ApiKeys {
    fn load(options: &Options) -> Result<Self, LoginError> {
        let file = options.get("file").ok_or("set ladle.authentication.custom.file")?;
        let mut by_digest = HashMap::new();
        for line in std::fs::read_to_string(file)?.lines() {
            let mut words = line.split_whitespace();
            if let Some((digest, user)) = words.next().zip(words.next()) {
                by_digest.insert(digest.to_owned(), Identity::user(user)?.with_groups(words));
            }
        }
        Ok(Self { by_digest })
    }
}

impl AuthenticationHandler for ApiKeys {
    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        let key = request.header("X-Api-Key").ok_or_else(|| Refusal::pass("there is no X-Api-Key"))?;
        let known = self.by_digest.get(&BASE64_STANDARD.encode(digest(&SHA256, key.as_bytes())));
        known.cloned().ok_or_else(|| Refusal::forbidden("the API key is unknown"))
    }
}

fn main() {
    ladle::main_with(&CustomHandlers::default().with("com.example.ApiKeys", ApiKeys::load))
}
