//! CERTIFICATE: the caller is the common name of a client certificate that TLS has verified.

use tracing::info;
use x509_parser::parse_x509_certificate;

use super::{AuthenticationHandler, Identity, LoginError, Refusal, Request};

pub struct CertificateHandler;

impl AuthenticationHandler for CertificateHandler {
    fn secure_login(&self) -> Result<(), LoginError> {
        info!("Using client certificates: a caller is the common name of theirs");
        Ok(())
    }

    fn authenticate(&self, request: &Request) -> Result<Identity, Refusal> {
        let der = request.client_certificate().ok_or_else(|| Refusal::pass("there is no client certificate"))?;
        let (_, certificate) =
            parse_x509_certificate(der).map_err(|_| Refusal::forbidden("the client certificate cannot be read"))?;
        match certificate.subject().iter_common_name().map(|name| name.as_str()).collect::<Vec<_>>()[..] {
            [Ok(name)] => Identity::user(name),
            _ => Err(Refusal::forbidden("the client certificate's subject must have exactly one common name")),
        }
    }
}
