//! Secrets in the JCEKS stores that Hadoop's settings name.

use std::{env, fs};

use super::{HadoopSettings, Kind, connect};
use crate::data::context::{LocalAccess, UserContext};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::security::keys::find_credential;

pub const PROVIDERS: &str = "hadoop.security.credential.provider.path";
pub const STORE_PASSWORD_FILE: &str = "hadoop.security.credstore.java-keystore-provider.password-file";
pub(super) const S3_PROVIDERS: &str = "fs.s3a.security.credential.provider.path";
const MAX_STORE_BYTES: u64 = 1 << 20;

/// Looks in each store in turn for each of `aliases`, and gives the first secret that it finds.
pub fn stored_secret(
    aliases: &[String],
    settings: &HadoopSettings,
    hadoop: &HadoopSpec,
    context: &UserContext,
) -> Result<Option<String>> {
    // No caller of a server can name a store.
    let context = UserContext { local_access: LocalAccess::Anywhere, ..context.clone() };
    let providers = [S3_PROVIDERS, PROVIDERS].map(|key| settings.get(key).unwrap_or_default()).join(",");
    for provider in providers.split(',').map(str::trim).filter(|provider| !provider.is_empty()) {
        let find = || {
            let (files, path) = connect(&store_url(provider)?, hadoop, &context)?;
            if files.open(&path)?.length() > MAX_STORE_BYTES {
                return Err(Error::invalid("it is larger than 1 MiB, so it is some other file"));
            }
            let store = files.read(&path)?;
            let password = store_password(settings, hadoop)?;
            aliases.iter().find_map(|alias| find_credential(&store, &password, alias).transpose()).transpose()
        };
        if let Some(secret) = find().map_err(|error| error.within(provider))? {
            return Ok(Some(secret));
        }
    }
    Ok(None)
}

/// `jceks://hdfs@host/path` means `hdfs://host/path`.
fn store_url(provider: &str) -> Result<String> {
    let address =
        ["jceks://", "localjceks://"].iter().find_map(|scheme| provider.strip_prefix(scheme)?.split_once('/'));
    // An object store would look for its own keys in the same place.
    let (place, path) = address
        .filter(|(place, _)| Kind::of_scheme(place.split('@').next().unwrap_or_default()).is_none())
        .ok_or_else(|| Error::invalid("Ladle reads only jceks://file/PATH and jceks://hdfs/PATH"))?;
    let (scheme, host) = place.split_once('@').unwrap_or((place, ""));
    Ok(if scheme.is_empty() { format!("/{path}") } else { format!("{scheme}://{host}/{path}") })
}

fn store_password(settings: &HadoopSettings, hadoop: &HadoopSpec) -> Result<String> {
    let file = settings.get(STORE_PASSWORD_FILE).map(|name| hadoop.conf_dir.clone().unwrap_or_default().join(name));
    match (env::var("HADOOP_CREDSTORE_PASSWORD"), file) {
        (Ok(password), _) => Ok(password),
        (_, Some(file)) => {
            let bytes =
                fs::read(&file).map_err(|error| super::from_io(error).within(format_args!("cannot read {file:?}")))?;
            Ok(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned())
        }
        _ => Ok("none".to_owned()),
    }
}
