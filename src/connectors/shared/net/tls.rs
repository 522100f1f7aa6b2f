//! TLS for database connections, from the certificate files and key stores that JDBC URLs name.

use std::path::Path;
use std::sync::Arc;

use ::aws_lc_rs::digest;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_parser::oid_registry::{
    OID_NIST_HASH_SHA384, OID_NIST_HASH_SHA512, OID_PKCS1_SHA384WITHRSA, OID_PKCS1_SHA512WITHRSA,
    OID_SIG_ECDSA_WITH_SHA384, OID_SIG_ECDSA_WITH_SHA512,
};
use x509_parser::signature_algorithm::SignatureAlgorithm;

use super::old_certificates;
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result};
use crate::security::keys::{Passwords, Store, trusted_certificates};
use crate::storage::permitted_path;

/// From the least to the most that is asked of a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    Disable,
    /// Where the server offers it.
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// A PEM or DER file, a JKS or PKCS #12 store, or PEM text itself.
pub struct KeyFile {
    pub location: String,
    pub password: Option<String>,
}

pub struct TlsFiles {
    /// Without it, the system's certificates are trusted.
    pub trusted: Option<KeyFile>,
    /// Together they hold the client's certificate and key.
    pub identity: Vec<KeyFile>,
}

#[derive(Clone)]
pub struct Tls {
    pub is_required: bool,
    pub config: Arc<ClientConfig>,
}

impl Tls {
    pub fn new(mode: TlsMode, files: &TlsFiles, access: &LocalAccess) -> Result<Option<Self>> {
        if mode == TlsMode::Disable {
            return Ok(None);
        }
        let provider = Arc::new(aws_lc_rs::default_provider());
        let trusted = match &files.trusted {
            _ if mode < TlsMode::VerifyCa => Vec::new(),
            Some(file) => file.read(access)?.certificates,
            None => trusted_certificates(None)?,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Verifier { mode, trusted, roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::internal)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let (chain, key) = Store::identity(files.identity.iter().map(|file| file.read(access)).collect::<Result<_>>()?);
        let config = match key {
            Some(key) => {
                let identity = client_identity(chain, key).map_err(|error| {
                    Error::invalid(format!("the client certificate and key in the URL cannot be used: {error}"))
                        .with_source(error)
                })?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None if files.identity.is_empty() => builder.with_no_client_auth(),
            None => return Err(Error::invalid("the URL names a client certificate, but no file with its private key")),
        };
        Ok(Some(Self { is_required: mode > TlsMode::Prefer, config: Arc::new(config) }))
    }
}

fn client_identity(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Verdict<CertifiedKey> {
    let provider = aws_lc_rs::default_provider();
    if chain.first().and_then(old_certificates::of_version_1).is_some() {
        return Ok(CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?));
    }
    CertifiedKey::from_der(chain, key, &provider)
}

/// The channel binding `tls-server-end-point` of RFC 5929: the hash that the certificate is signed with, and at least SHA-256.
pub fn end_point_hash(certificate: &CertificateDer) -> Option<Vec<u8>> {
    let signed_by = old_certificates::parse(certificate)?.signature_algorithm;
    let mut named = signed_by.algorithm.clone();
    if let Ok(SignatureAlgorithm::RSASSA_PSS(parameters)) = SignatureAlgorithm::try_from(&signed_by) {
        named = parameters.hash_algorithm_oid().to_owned();
    }
    let algorithm = if [OID_PKCS1_SHA384WITHRSA, OID_SIG_ECDSA_WITH_SHA384, OID_NIST_HASH_SHA384].contains(&named) {
        &digest::SHA384
    } else if [OID_PKCS1_SHA512WITHRSA, OID_SIG_ECDSA_WITH_SHA512, OID_NIST_HASH_SHA512].contains(&named) {
        &digest::SHA512
    } else {
        &digest::SHA256
    };
    Some(digest::digest(algorithm, certificate).as_ref().to_vec())
}

impl KeyFile {
    fn read(&self, access: &LocalAccess) -> Result<Store> {
        if self.location.contains("-----BEGIN") {
            return Ok(Store::from_pem(self.location.as_bytes()));
        }
        let path = permitted_path(Path::new(self.location.strip_prefix("file:").unwrap_or(&self.location)), access)?;
        Store::read(&path, &Passwords { store: self.password.clone().unwrap_or_default(), key: None })
    }
}

/// Checks as much as the mode asks for. That the server holds its certificate's key is checked in every mode.
#[derive(Debug)]
struct Verifier {
    mode: TlsMode,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        // A self-signed server certificate is trusted by naming it, and has no chain to check.
        if self.mode >= TlsMode::VerifyCa && !self.trusted.iter().any(|trusted| trusted == certificate) {
            if let Some(old) = old_certificates::of_version_1(certificate) {
                old_certificates::verify_issuer(&old, &self.trusted, now, &self.algorithms)?;
            } else {
                let parsed = ParsedCertificate::try_from(certificate)?;
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
        }
        if self.mode == TlsMode::VerifyFull {
            match old_certificates::verify_common_name(certificate, intermediates.iter().chain(&self.trusted), name) {
                Some(verdict) => verdict?,
                None => verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?,
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let Some(old) = old_certificates::of_version_1(certificate) else {
            return verify_tls12_signature(message, certificate, signature, &self.algorithms);
        };
        old_certificates::verify_handshake(&old, message, signature, &self.algorithms)?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let Some(old) = old_certificates::of_version_1(certificate) else {
            return verify_tls13_signature(message, certificate, signature, &self.algorithms);
        };
        verify_tls13_signature_with_raw_key(message, &old.public_key().raw.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
