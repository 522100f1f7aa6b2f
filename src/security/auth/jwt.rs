//! JWT: a signed token in `Authorization: Bearer`.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Validation, decode, decode_header};
use serde_json::Value;
use tracing::info;

use super::key_set::KeySet;
use super::{AuthenticationHandler, Identity, Refusal, Request};
use crate::data::error::Result;
use crate::settings::JwtSettings;

pub struct JwtHandler {
    settings: JwtSettings,
    keys: KeySet,
}

impl JwtHandler {
    pub fn new(settings: &JwtSettings) -> Result<Self> {
        let keys = KeySet::open(&settings.keys, settings.authorities.as_deref());
        let keys = keys.map_err(|error| error.within("ladle.authentication.jwt.keys"))?;
        info!("Using JWT authentication, for the tokens of {}", settings.issuer);
        Ok(Self { settings: settings.clone(), keys })
    }

    fn claims(&self, token: &str) -> Result<Value, String> {
        let header = decode_header(token).map_err(|_| "it is not a signed JWT")?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        let keys = self.keys.current(header.kid.as_deref());
        let named = keys.iter().filter(|key| header.kid.is_none() || key.id == header.kid);
        for key in named.filter(|key| key.key.family().algorithms().contains(&header.alg)) {
            return match decode(token, &key.key, &validation).map_err(|error| error.into_kind()) {
                Ok(token) => Ok(token.claims),
                Err(ErrorKind::ExpiredSignature) => Err("it has expired".to_owned()),
                Err(ErrorKind::ImmatureSignature) => Err("it is not valid yet".to_owned()),
                Err(ErrorKind::InvalidIssuer) => Err(format!("its issuer is not {}", self.settings.issuer)),
                Err(ErrorKind::InvalidAudience) => Err(format!("its audience is not {}", self.settings.audience)),
                Err(ErrorKind::MissingRequiredClaim(name)) => Err(format!("it lacks the claim {name}")),
                Err(_) => continue,
            };
        }
        Err("no key of the key set has signed it".to_owned())
    }
}

impl AuthenticationHandler for JwtHandler {
    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        let token =
            request.credentials("Bearer").ok_or_else(|| Refusal::challenge("Bearer", "there is no bearer token"))?;
        let invalid = |reason| {
            Refusal::challenge("Bearer error=\"invalid_token\"", format!("the bearer token is refused: {reason}"))
        };
        let claims = self.claims(token).map_err(invalid)?;
        let user_claim = &self.settings.user_claim;
        let user = claims[user_claim].as_str().ok_or_else(|| invalid(format!("it lacks the claim {user_claim}")))?;
        let groups = self.settings.groups_claim.as_ref().and_then(|name| claims[name].as_array());
        Ok(Identity::user(user)?.with_groups(groups.into_iter().flatten().filter_map(Value::as_str)))
    }
}
