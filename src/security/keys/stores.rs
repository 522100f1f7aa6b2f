//! Certificates and private keys from PEM, DER, JKS and PKCS #12.

use std::path::Path;

use ::aws_lc_rs::digest;
use p12_keystore::{KeyStoreEntry, Pkcs12ImportPolicy};
use rustls::RootCertStore;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::files::read_file;
use crate::data::error::{Error, Result};

#[derive(Default)]
pub struct Store {
    pub certificates: Vec<CertificateDer<'static>>,
    pub key: Option<PrivateKeyDer<'static>>,
    /// The certificates that a store keeps with the key.
    pub chain: Vec<CertificateDer<'static>>,
}

#[derive(Clone, Default)]
pub struct Passwords {
    pub store: String,
    /// JKS can give a key a password of its own.
    pub key: Option<String>,
}

/// The authorities in a file, or else the system's.
pub fn trusted_certificates(file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    match file {
        Some(file) => Ok(Store::read(file, &Passwords::default())?.certificates),
        None => Ok(rustls_native_certs::load_native_certs().certs),
    }
}

/// A JKS store's password only signs it, so Java reads the certificates without one. The library always checks it.
fn signed_with_no_password(store: &[u8]) -> Vec<u8> {
    const SALT: &[u8] = b"Mighty Aphrodite";
    let content = &store[..store.len().saturating_sub(digest::SHA1_OUTPUT_LEN)];
    let signature = digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, &[SALT, content].concat());
    [content, signature.as_ref()].concat()
}

impl Store {
    pub fn read(path: &Path, passwords: &Passwords) -> Result<Self> {
        let bytes = read_file(path)?;
        let store = match bytes[..] {
            [0xfe, 0xed, 0xfe, 0xed, ..] => Self::from_jks(&bytes, passwords),
            [0x30, 0x80..=0x84, ..] => Self::from_der(bytes, &passwords.store),
            _ => Ok(Self::from_pem(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))),
        };
        let unreadable = "the file holds no certificate or key that Ladle can read. Use PEM or DER without a password, JKS, or PKCS #12";
        store
            .and_then(|store| {
                if store.certificates.is_empty() && store.key.is_none() {
                    Err(unreadable.to_owned())
                } else {
                    Ok(store)
                }
            })
            .map_err(|cause| Error::invalid(format!("cannot read the certificate or key in {path:?}: {cause}")))
    }

    /// The chain and the key that some stores hold between them.
    pub fn identity(stores: Vec<Self>) -> (Vec<CertificateDer<'static>>, Option<PrivateKeyDer<'static>>) {
        let mut chain = Vec::new();
        let mut key = None;
        for store in stores {
            chain.extend(if store.chain.is_empty() { store.certificates } else { store.chain });
            key = key.or(store.key);
        }
        chain.dedup();
        (chain, key)
    }

    pub fn from_pem(text: &[u8]) -> Self {
        let certificates = CertificateDer::pem_slice_iter(text).flatten().collect();
        Self { certificates, key: PrivateKeyDer::from_pem_slice(text).ok(), chain: Vec::new() }
    }

    fn from_der(bytes: Vec<u8>, password: &str) -> Result<Self, String> {
        let certificate = CertificateDer::from(bytes);
        if RootCertStore::empty().add(certificate.clone()).is_ok() {
            return Ok(Self { certificates: vec![certificate], ..Self::default() });
        }
        if let Some(key) = PrivateKeyDer::try_from(certificate.to_vec())
            .ok()
            .filter(|key| aws_lc_rs::sign::any_supported_type(key).is_ok())
        {
            return Ok(Self { key: Some(key), ..Self::default() });
        }
        let store = p12_keystore::KeyStore::from_pkcs12(&certificate, password, Pkcs12ImportPolicy::Relaxed);
        let mut keys = Self::default();
        for (_, entry) in store.map_err(|error| format!("{error}. Check the store's password"))?.entries() {
            match entry {
                KeyStoreEntry::Certificate(certificate) => keys.certificates.push(certificate.as_der().to_vec().into()),
                KeyStoreEntry::PrivateKeyChain(pair) => {
                    keys.key = Some(PrivateKeyDer::Pkcs8(pair.key().as_der().to_vec().into()));
                    keys.chain = pair.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
                }
                KeyStoreEntry::Secret(_) => {}
            }
        }
        Ok(keys)
    }

    fn from_jks(bytes: &[u8], passwords: &Passwords) -> Result<Self, String> {
        let bytes = if passwords.store.is_empty() { &signed_with_no_password(bytes) } else { bytes };
        let mut store = jks::KeyStore::new();
        store
            .load(bytes, passwords.store.as_bytes())
            .map_err(|error| format!("{error}. Check the store's password"))?;
        let mut keys = Self::default();
        for alias in store.aliases() {
            if let Ok(entry) = store.get_trusted_certificate_entry(&alias) {
                keys.certificates.push(entry.certificate.content.into());
            } else {
                let entry =
                    store.get_private_key_entry(&alias, passwords.key.as_ref().unwrap_or(&passwords.store).as_bytes());
                let entry = entry.map_err(|error| format!("{error}. Check the key's password"))?;
                keys.key = Some(PrivateKeyDer::Pkcs8(entry.private_key.into()));
                keys.chain =
                    entry.certificate_chain.into_iter().map(|certificate| certificate.content.into()).collect();
            }
        }
        Ok(keys)
    }
}
