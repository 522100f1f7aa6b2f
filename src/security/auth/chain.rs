//! Several handlers, asked in turn.

use super::{AuthenticationHandler, Identity, LoginError, Refusal, Request};

pub struct Chain(pub Vec<Box<dyn AuthenticationHandler>>);

impl AuthenticationHandler for Chain {
    fn secure_login(&self) -> Result<(), LoginError> {
        for handler in &self.0 {
            handler.secure_login()?;
        }
        Ok(())
    }

    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        let mut refusals = Vec::new();
        for handler in &self.0 {
            match handler.authenticate(request) {
                Err(refusal) if !refusal.is_final => refusals.push(refusal),
                verdict => return verdict,
            }
        }
        Err(Refusal::together(refusals))
    }
}
