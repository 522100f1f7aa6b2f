//! The certificates that OpenSSL and Java take, and the rules of the web do not: those of X.509 version 1, and those
//! that name their host only in the common name. The manuals of PostgreSQL and MySQL show how to make just these.

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct};
use x509_parser::oid_registry::OID_X509_EXT_NAME_CONSTRAINTS;
use x509_parser::prelude::{ASN1Time, FromDer, X509Certificate, X509Version};

type Verdict = Result<(), CertificateError>;

pub fn parse<'a>(certificate: &'a CertificateDer) -> Option<X509Certificate<'a>> {
    X509Certificate::from_der(certificate).ok().map(|(_, parsed)| parsed)
}

pub fn of_version_1<'a>(certificate: &'a CertificateDer) -> Option<X509Certificate<'a>> {
    parse(certificate).filter(|parsed| parsed.version() == X509Version::V1)
}

fn has_signed(
    signer: &X509Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    let key = &signer.public_key().subject_public_key.data;
    algorithms.iter().any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

/// Whether the server holds its certificate's key, in TLS 1.2.
pub fn verify_handshake(
    certificate: &X509Certificate,
    message: &[u8],
    signature: &DigitallySignedStruct,
    supported: &WebPkiSupportedAlgorithms,
) -> Verdict {
    let algorithms = supported.mapping.iter().find(|(scheme, _)| *scheme == signature.scheme);
    if algorithms.is_some_and(|(_, algorithms)| has_signed(certificate, message, signature.signature(), algorithms)) {
        Ok(())
    } else {
        Err(CertificateError::BadSignature)
    }
}

/// Without extensions no chain can be checked, so one of the trusted certificates must have signed it.
pub fn verify_issuer(
    certificate: &X509Certificate,
    trusted: &[CertificateDer],
    now: UnixTime,
    supported: &WebPkiSupportedAlgorithms,
) -> Verdict {
    let now = ASN1Time::from_timestamp(now.as_secs() as i64).map_err(|_| CertificateError::Expired)?;
    if now < certificate.validity().not_before {
        return Err(CertificateError::NotValidYet);
    }
    if now > certificate.validity().not_after {
        return Err(CertificateError::Expired);
    }
    let signed = certificate.tbs_certificate.as_ref();
    let is_its_issuer = |issuer: X509Certificate| {
        issuer.subject() == certificate.issuer()
            && has_signed(&issuer, signed, &certificate.signature_value.data, supported.all)
    };
    if trusted.iter().filter_map(parse).any(is_its_issuer) { Ok(()) } else { Err(CertificateError::UnknownIssuer) }
}

/// Checks the common name of a certificate that has no other names. `None` for any other certificate, and where one
/// of the `authorities` behind it may sign only certain names, since that limit is not checked for a common name.
pub fn verify_common_name<'a>(
    certificate: &CertificateDer,
    authorities: impl Iterator<Item = &'a CertificateDer<'a>>,
    host: &ServerName,
) -> Option<Verdict> {
    let certificate = parse(certificate)?;
    if certificate.subject_alternative_name().ok()?.is_some() {
        return None;
    }
    let authorities: Vec<_> = authorities.filter_map(parse).collect();
    let mut issuers = vec![certificate.issuer()];
    let mut checked = 0;
    while let Some(name) = issuers.get(checked).copied() {
        for authority in authorities.iter().filter(|authority| authority.subject() == name) {
            if authority.extensions().iter().any(|extension| extension.oid == OID_X509_EXT_NAME_CONSTRAINTS) {
                return None;
            }
            if !issuers.contains(&authority.issuer()) {
                issuers.push(authority.issuer());
            }
        }
        checked += 1;
    }
    let name = certificate.subject().iter_common_name().next()?.as_str().ok()?;
    let text = host.to_str();
    let is_for_it = match (name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(_)) => {
            text.split_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain))
        }
        _ => text.eq_ignore_ascii_case(name),
    };
    if is_for_it {
        return Some(Ok(()));
    }
    Some(Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented: vec![name.to_owned()] }))
}
