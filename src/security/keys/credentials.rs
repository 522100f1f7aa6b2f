//! Reads a password from the JCEKS files that `hadoop credential` writes.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use md5::{Digest, Md5};
use memchr::memmem;

use crate::data::error::{Error, Result};

const MAGIC: &[u8] = b"\xce\xce\xce\xce";
const SECRET_ENTRY: [u8; 4] = 3_u32.to_be_bytes();
/// In a serialized object, what stands before the first array of bytes, and before the second.
const FIRST_ARRAY: &[u8] = b"[B\xac\xf3\x17\xf8\x06\x08\x54\xe0\x02\0\0xp";
const SECOND_ARRAY: &[u8] = b"uq\0~";
/// Java's own limit.
const MAX_ROUNDS: u32 = 5_000_000;

/// `None` where the store lacks the alias.
pub fn find_credential(store: &[u8], store_password: &str, alias: &str) -> Result<Option<String>> {
    let (entries, checksum) = match store.split_last_chunk::<SHA1_OUTPUT_LEN>() {
        Some(parts) if store.starts_with(MAGIC) => parts,
        _ => return Err(Error::invalid("it is not a JCEKS file")),
    };
    let password: Vec<u8> = store_password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    if digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, &b"Mighty Aphrodite"[..], entries].concat()).as_ref() != checksum
    {
        return Err(Error::invalid("it is damaged, or has another password. Set HADOOP_CREDSTORE_PASSWORD"));
    }
    let alias = alias.to_lowercase();
    let heading = [&SECRET_ENTRY[..], &(alias.len() as u16).to_be_bytes(), alias.as_bytes()].concat();
    let Some(entry) = after(entries, &heading) else { return Ok(None) };
    match decrypt(entry, store_password.as_bytes()) {
        Some(secret) => Ok(Some(secret)),
        None => Err(Error::invalid("the alias is encrypted in a way that Ladle cannot read")),
    }
}

fn after<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<&'a [u8]> {
    Some(&bytes[memmem::find(bytes, mark)? + mark.len()..])
}

/// An array with its length in front, and what follows it.
fn array(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// Java's PBEWithMD5AndTripleDES: each half of the salt is hashed into half of the key and the first block.
fn decrypt(entry: &[u8], password: &[u8]) -> Option<String> {
    let (parameters, rest) = array(after(entry, FIRST_ARRAY)?)?;
    let (ciphertext, _) = array(rest.strip_prefix(SECOND_ARRAY)?.get(2..)?)?;
    // DER: a sequence of an 8-byte string and a number.
    let salt = parameters.get(4..12)?;
    let rounds = parameters.get(14..)?;
    let rounds = rounds.iter().try_fold(0_u32, |number, byte| number.checked_mul(256)?.checked_add((*byte).into()));
    let rounds = rounds.filter(|rounds| *rounds <= MAX_ROUNDS)?;
    let stretch = |half: &[u8]| {
        (1..rounds).fold(Md5::digest([half, password].concat()), |hash, _| {
            Md5::new_with_prefix(hash).chain_update(password).finalize()
        })
    };
    let material: Vec<u8> = salt.chunks(4).flat_map(stretch).collect();
    let cipher = cbc::Decryptor::<des::TdesEde3>::new_from_slices(&material[..24], &material[24..]).ok()?;
    let mut buffer = ciphertext.to_vec();
    let key = cipher.decrypt_padded::<Pkcs7>(&mut buffer).ok()?;
    String::from_utf8(array(after(key, FIRST_ARRAY)?)?.0.to_vec()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_fuzzing() {
        let entry =
            [FIRST_ARRAY, b"\0\0\0\x0f\x30\x0d\x04\x08saltSALT\x02\x01\x02", SECOND_ARRAY, b"\0\0\0\0\0\x08sealed.."]
                .concat();
        crate::fuzz::bytes(&[entry], |entry| decrypt(entry, b"none").is_none());
    }
}
