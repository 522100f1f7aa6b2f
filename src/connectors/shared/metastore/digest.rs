//! DIGEST-MD5 (RFC 2831), by which a delegation token logs in. The Metastore has no other way to act for a user.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};
use rc4::{Rc4, StreamCipher};

use super::sasl::{Allowed, Mechanism, Protection};
use crate::data::error::{Error, Result};
use crate::data::writable::take_field;

/// Hadoop names no protocol, which Java spells this way.
const URI: &str = "null/default";
const MAC_BYTES: usize = 10;

pub struct DigestMd5 {
    user: String,
    password: String,
    allowed: Allowed,
    /// What the server must answer, once it has been sent a response.
    expected: Option<String>,
    /// For what is sent, and for what is received.
    layer: Option<[Direction; 2]>,
    is_complete: bool,
}

struct Direction {
    signing_key: [u8; 16],
    cipher: Option<Rc4>,
    count: u32,
}

fn md5(parts: &[&[u8]]) -> [u8; 16] {
    Md5::digest(parts.concat()).into()
}

fn hex(bytes: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(bytes))
}

fn failed(cause: &str) -> Error {
    Error::connection(format!("the login by a delegation token failed: {cause}"))
}

/// The value of a directive such as `qop="auth,auth-int"`.
fn directive<'a>(challenge: &'a str, name: &str) -> &'a str {
    let mut is_quoted = false;
    let mut directives = challenge.split(|letter| {
        is_quoted ^= letter == '"';
        letter == ',' && !is_quoted
    });
    directives
        .find_map(|directive| directive.trim().strip_prefix(name)?.strip_prefix('='))
        .unwrap_or_default()
        .trim_matches('"')
}

impl DigestMd5 {
    /// `token` is as the Metastore gives it.
    pub fn new(token: &str, allowed: Allowed) -> Result<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(token.trim_end_matches('=')).unwrap_or_default();
        let mut rest = &bytes[..];
        let mut field =
            || take_field(&mut rest).map(|field| STANDARD.encode(field)).ok_or_else(|| failed("the token is damaged"));
        Ok(Self { user: field()?, password: field()?, allowed, expected: None, layer: None, is_complete: false })
    }

    fn answer(&mut self, challenge: &str) -> Result<String> {
        let lists = |name, word| directive(challenge, name).split(',').any(|listed| listed.trim() == word);
        let level = self.allowed.choose(|level| lists("qop", level.names()[0]))?;
        if level == Protection::Privacy && !lists("cipher", "rc4") {
            return Err(failed("the server offers no RC4"));
        }
        let realm = directive(challenge, "realm");
        let nonce = directive(challenge, "nonce");
        let qop = level.names()[0];
        let own_nonce = uuid::Uuid::new_v4().simple();
        let secret = md5(&[format!("{}:{realm}:{}", self.user, self.password).as_bytes()]);
        let session = md5(&[&secret, format!(":{nonce}:{own_nonce}").as_bytes()]);
        let proof = |method: &str| {
            let body = if level == Protection::Authentication { String::new() } else { format!(":{:032}", 0) };
            let request = hex(md5(&[format!("{method}:{URI}{body}").as_bytes()]));
            hex(md5(&[format!("{}:{nonce}:00000001:{own_nonce}:{qop}:{request}", hex(session)).as_bytes()]))
        };
        let direction = |way| {
            let key =
                |from, kind| md5(&[&session, format!("Digest {from} to {way} {kind} key magic constant").as_bytes()]);
            let cipher =
                if level == Protection::Privacy { Rc4::new_from_slice(&key("H(A1)", "sealing")).ok() } else { None };
            Direction { signing_key: key("session key", "signing"), cipher, count: 0 }
        };
        self.layer = if level != Protection::Authentication {
            Some(["client-to-server", "server-to-client"].map(direction))
        } else {
            None
        };
        self.expected = Some(proof(""));
        let cipher = if level == Protection::Privacy { ",cipher=\"rc4\"" } else { "" };
        Ok(format!(
            "charset=utf-8,username=\"{}\",realm=\"{realm}\",nonce=\"{nonce}\",nc=00000001,cnonce=\"{own_nonce}\",\
             digest-uri=\"{URI}\",maxbuf=16777215,response={},qop={qop}{cipher}",
            self.user,
            proof("AUTHENTICATE")
        ))
    }
}

impl Direction {
    /// Also gives what ends the message, and counts it.
    fn mac(&mut self, message: &[u8]) -> Result<(Hmac<Md5>, Vec<u8>)> {
        let count = self.count.to_be_bytes();
        self.count = self.count.wrapping_add(1);
        let mac = Hmac::<Md5>::new_from_slice(&self.signing_key).map_err(Error::internal)?;
        Ok((mac.chain_update(count).chain_update(message), [&[0, 1], &count[..]].concat()))
    }
}

impl Mechanism for DigestMd5 {
    fn name(&self) -> &'static str {
        "DIGEST-MD5"
    }

    fn respond(&mut self, challenge: Option<&[u8]>) -> Result<Vec<u8>> {
        let Some(challenge) = challenge.map(String::from_utf8_lossy) else { return Ok(Vec::new()) };
        let Some(expected) = &self.expected else { return self.answer(&challenge).map(String::into_bytes) };
        self.is_complete = directive(&challenge, "rspauth") == expected;
        if self.is_complete { Ok(Vec::new()) } else { Err(failed("the server does not know the token")) }
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }

    fn wrap(&mut self, mut message: Vec<u8>) -> Result<Vec<u8>> {
        let Some([out, _]) = &mut self.layer else { return Ok(message) };
        let (mac, end) = out.mac(&message)?;
        message.extend(&mac.finalize().into_bytes()[..MAC_BYTES]);
        if let Some(cipher) = &mut out.cipher {
            cipher.apply_keystream(&mut message);
        }
        Ok([message, end].concat())
    }

    fn unwrap(&mut self, mut message: Vec<u8>) -> Result<Vec<u8>> {
        let Some([_, back]) = &mut self.layer else { return Ok(message) };
        let changed = || Error::connection("a reply was changed on its way");
        let length = message.len().checked_sub(MAC_BYTES + 6).ok_or_else(changed)?;
        message.truncate(length + MAC_BYTES);
        if let Some(cipher) = &mut back.cipher {
            cipher.apply_keystream(&mut message);
        }
        let given = message.split_off(length);
        back.mac(&message)?.0.verify_truncated_left(&given).map(|()| message).map_err(|_| changed())
    }
}
