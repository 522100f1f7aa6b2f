//! Overwrites passwords in the arguments that `ps` shows to every user.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;

use crate::data::secret::is_secret_name;
use crate::sqoop::v1::syntax::split_flag;

/// The number of `arg_start` in `/proc/self/stat`, counted from the field after the program's name.
const ARG_START_FIELD: usize = 45;

/// Where the system does not allow it, the arguments stay as they are: a password is then as visible as Sqoop's.
pub fn hide_secrets(arguments: &[OsString]) {
    let shown = masked(arguments);
    if shown != joined(arguments.iter().map(|argument| argument.as_encoded_bytes().to_vec())) {
        overwrite(&shown);
    }
}

/// The arguments as the kernel holds them, each of its old length.
fn masked(arguments: &[OsString]) -> Vec<u8> {
    let mut open_flag = None;
    joined(arguments.iter().map(|argument| {
        let mut bytes = argument.as_encoded_bytes().to_vec();
        let word = argument.to_string_lossy();
        let of_a_key =
            ["F", "T"].into_iter().find_map(|flag| Some((flag, word.strip_prefix('-')?.strip_prefix(flag)?)));
        let of_a_key = of_a_key.map(|(flag, value)| (flag, Some(value).filter(|value| !value.is_empty())));
        let (flag, value) = match (open_flag.take(), of_a_key.or(split_flag(&word))) {
            (Some(flag), _) => (flag, &*word),
            (None, Some((flag, Some(value)))) => (flag.to_owned(), value),
            // `copy` and `check-database` take their URLs without a flag.
            (None, None) if is_a_database_url(&word) => ("connect".to_owned(), &*word),
            (None, flag) => {
                let may_hold_secret = |flag: &&str| {
                    flag.ends_with("password")
                        || matches!(*flag, "connect" | "hs2-url" | "connection-param" | "D" | "F" | "T")
                };
                open_flag = flag.map(|(flag, _)| flag).filter(may_hold_secret).map(str::to_owned);
                return bytes;
            }
        };
        if holds_secret(&flag, value) {
            for byte in bytes.iter_mut().skip(word.len() - value.len()) {
                *byte = b'x';
            }
        }
        bytes
    }))
}

fn is_a_database_url(word: &str) -> bool {
    let word = word.trim_start().to_ascii_lowercase();
    ["jdbc:", "postgres", "mysql:", "mariadb:"].iter().any(|start| word.starts_with(start)) && word.contains(':')
}

fn holds_secret(flag: &str, value: &str) -> bool {
    if flag.ends_with("password") {
        return true;
    }
    match flag {
        "connect" | "hs2-url" => value.contains('@') || is_secret_name(value),
        "catalog" => value.contains(['@', '?']),
        "connection-param" | "D" | "F" | "T" => is_secret_name(value.split('=').next().unwrap_or_default()),
        _ => false,
    }
}

fn joined(arguments: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
    arguments.flat_map(|bytes| bytes.into_iter().chain([0])).collect()
}

fn overwrite(arguments: &[u8]) -> Option<()> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let mut addresses = stat.rsplit_once(')')?.1.split_whitespace().skip(ARG_START_FIELD).map(str::parse::<u64>);
    let start = addresses.next()?.ok()?;
    let end = addresses.next()?.ok()?;
    // Ours are the last ones: a loader that was run by hand keeps its own in front.
    let address = end.checked_sub(arguments.len() as u64).filter(|address| *address >= start)?;
    OpenOptions::new().write(true).open("/proc/self/mem").ok()?.write_all_at(arguments, address).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_holds_a_secret_is_masked() {
        let mask = |line: &str| {
            let arguments: Vec<_> = line.split(' ').map(OsString::from).collect();
            String::from_utf8(masked(&arguments)).unwrap().replace('\0', " ")
        };
        assert_eq!(mask("--password -abc --table t -password=é"), "--password xxxx --table t -password=xx ");
        assert_eq!(mask("check-database jdbc:a://h;pwd=p"), "check-database xxxxxxxxxxxxxxxx ");
        assert_eq!(mask("-Fpassword=a -T password=b -T useConf"), "-Fxxxxxxxxxx -T xxxxxxxxxx -T useConf ");
        assert_eq!(mask("--connect a://u:p@h --connect=a://h?pwd=p"), "--connect xxxxxxxxx --connect=xxxxxxxxxxx ");
        assert_eq!(
            mask("--connect a://h --password-file f -Da=b -Dpwd=c"),
            "--connect a://h --password-file f -Da=b -Dxxxxx "
        );
    }
}
