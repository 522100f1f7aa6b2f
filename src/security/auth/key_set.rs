//! The public keys that sign JWTs, from a file or from their issuer.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde_json::Value;
use tracing::warn;

use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::security::keys::{self, Watched, is_loopback_url, read_file, trusted_certificates};
use crate::settings::KeySetPlace;

const MAX_BYTES: u64 = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a withdrawn key may still count.
const MAX_AGE: Duration = Duration::from_secs(300);
/// Keeps tokens with made-up key ids from flooding the issuer.
const MIN_AGE: Duration = Duration::from_secs(10);

pub struct Key {
    pub id: Option<String>,
    pub key: DecodingKey,
}

pub enum KeySet {
    File(Watched<[Key]>),
    Url { url: String, agent: ureq::Agent, fetched: Mutex<(Instant, Arc<[Key]>)> },
}

impl KeySet {
    pub fn open(place: &KeySetPlace, authorities: Option<&Path>) -> Result<Self> {
        match place {
            KeySetPlace::File(path) => {
                let file = path.clone();
                let load = move || parse(&read_file(&file)?).map_err(|error| error.within(file.display()));
                Watched::new(vec![path.clone()], load).map(Self::File)
            }
            KeySetPlace::Url(url) if url.starts_with("https://") || is_loopback_url(url) => {
                let agent = agent(authorities)?;
                let fetched = Mutex::new((Instant::now(), fetch(&agent, url)?));
                Ok(Self::Url { url: url.clone(), agent, fetched })
            }
            KeySetPlace::Url(url) => Err(Error::invalid(format!("{url} could be forged in transit. Use https://"))),
        }
    }

    /// The keys, fetched again if they are old or lack `wanted`.
    pub fn current(&self, wanted: Option<&str>) -> Arc<[Key]> {
        let (url, agent, fetched) = match self {
            Self::File(file) => return file.get(),
            Self::Url { url, agent, fetched } => (url, agent, fetched),
        };
        {
            let (time, keys) = &mut *lock(fetched);
            let is_known = wanted.is_none() || keys.iter().any(|key| key.id.as_deref() == wanted);
            if time.elapsed() < if is_known { MAX_AGE } else { MIN_AGE } {
                return Arc::clone(keys);
            }
            // Other requests go on with the old keys meanwhile.
            *time = Instant::now();
        }
        match fetch(agent, url) {
            Ok(keys) => lock(fetched).1 = keys,
            Err(error) => warn!("The previous JWT keys stay in use: {error}"),
        }
        Arc::clone(&lock(fetched).1)
    }
}

fn agent(authorities: Option<&Path>) -> Result<ureq::Agent> {
    let tls = keys::trusting(&trusted_certificates(authorities)?);
    let config = ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(TIMEOUT));
    Ok(config.max_redirects(0).build().new_agent())
}

fn fetch(agent: &ureq::Agent, url: &str) -> Result<Arc<[Key]>> {
    let body =
        agent.get(url).call().and_then(|mut reply| reply.body_mut().with_config().limit(MAX_BYTES).read_to_vec());
    body.map_err(|error| Error::connection(&error).with_source(error))
        .and_then(|body| parse(&body))
        .map_err(|error| error.within(url))
}

/// Shared secrets are left out: whoever can check such a token can forge one.
fn parse(bytes: &[u8]) -> Result<Arc<[Key]>> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let set: Value = serde_json::from_str(&text).map_err(|error| Error::invalid(format!("it is not JSON: {error}")))?;
    let usable = |entry: &Value| {
        let jwk: Jwk = serde_json::from_value(entry.clone()).ok()?;
        let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        if !matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature)) {
            return None;
        }
        Some(Key { id: jwk.common.key_id, key })
    };
    let keys: Arc<[Key]> = set["keys"].as_array().into_iter().flatten().filter_map(usable).collect();
    if keys.is_empty() {
        return Err(Error::invalid(
            "it holds no RSA, EC or Ed25519 key for signatures. Give a JWK set: {\"keys\": [...]}",
        ));
    }
    Ok(keys)
}
