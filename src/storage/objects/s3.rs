//! A client for a bucket of S3, from Hadoop's `fs.s3a.*` and AWS's variables.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, Checksum, resolve_bucket_region};
use object_store::{ClientConfigKey, ClientOptions, HeaderMap, HeaderValue};

use super::errors::translate;
use super::requests::{Requests, Signature};
use super::settings::{Lookup, is_name, is_url, not_lent, proxy_url, retries};
use super::throttling::Patience;
use super::{Bucket, Kind, runtime};
use crate::data::error::{Error, Result, quoted};
use crate::storage::hadoop::parse_size;

pub const PREFIX: &str = "fs.s3a.";
/// What the caller of a server may set, after the prefix.
pub const CALLERS_KEYS: [&str; 7] = [
    "access.key",
    "secret.key",
    "session.token",
    "endpoint",
    "endpoint.region",
    "path.style.access",
    "connection.ssl.enabled",
];
const KEYS: [(&str, Key); 3] =
    [("access.key", Key::AccessKeyId), ("secret.key", Key::SecretAccessKey), ("session.token", Key::Token)];
const ADDRESS: [(&str, Key); 2] = [("endpoint", Key::Endpoint), ("endpoint.region", Key::Region)];
/// Each of these has a name of today and an older one.
const ALGORITHM: [&str; 2] = ["encryption.algorithm", "server-side-encryption-algorithm"];
const KMS_KEY: [&str; 2] = ["encryption.key", "server-side-encryption.key"];
const PROXY_LOGIN: [&str; 2] = ["proxy.username", "proxy.password"];
const PART_BYTES: std::ops::RangeInclusive<u64> = 5 << 20..=1 << 30;
const CANNED_ACLS: [&str; 8] = [
    "private",
    "public-read",
    "public-read-write",
    "authenticated-read",
    "aws-exec-read",
    "log-delivery-write",
    "bucket-owner-read",
    "bucket-owner-full-control",
];

/// The key that sets this for one bucket alone.
pub fn for_bucket(bucket: &str, name: &str) -> String {
    format!("{PREFIX}bucket.{bucket}.{name}")
}

/// AWS's variables, of which the one for S3's endpoint wins over the general one.
fn from_environment() -> AmazonS3Builder {
    let builder = AmazonS3Builder::from_env();
    match builder.get_config_value(&Key::S3Endpoint) {
        Some(endpoint) => builder.with_endpoint(endpoint),
        None => builder,
    }
}

/// The keys in AWS's variables, under Hadoop's names.
pub fn own_keys() -> Vec<(String, String)> {
    let given = from_environment();
    let value = |(name, key): &(&str, Key)| Some((format!("{PREFIX}{name}"), given.get_config_value(key)?));
    KEYS.iter().chain(&ADDRESS).filter_map(value).collect()
}

/// What Hadoop's credential stores hold, as settings of this bucket, but for any that the run has set itself.
pub fn stored_keys(name: &str, lookup: Lookup) -> Result<Vec<(String, String)>> {
    let settings = Settings { name, lookup };
    let mut found = Vec::new();
    for key in KEYS.map(|(key, _)| key).into_iter().chain(PROXY_LOGIN) {
        if settings.given(key)?.is_none()
            && let Some(value) = lookup.stored(&settings.spellings(key))?
        {
            found.push((for_bucket(name, key), value));
        }
    }
    if let Some((_, Some(key))) = settings.encryption()? {
        found.push((for_bucket(name, KMS_KEY[0]), key));
    }
    Ok(found)
}

fn check_texts(builder: &AmazonS3Builder, bucket: &str) -> Result<()> {
    let is_wrong = |key: &Key, text: String| match key {
        Key::Endpoint => !is_url(&text),
        Key::Region => !is_name(&text),
        _ => !text.bytes().all(|byte| byte.is_ascii_graphic()),
    };
    if !is_name(bucket) {
        return Err(Error::invalid("a bucket's name has only letters, digits, dots and dashes"));
    }
    for (name, key) in KEYS.iter().chain(&ADDRESS) {
        if builder.get_config_value(key).is_some_and(|text| is_wrong(key, text)) {
            return Err(Error::invalid(format!(
                "{PREFIX}{name}, or AWS's variable for it, is malformed. Look for a space or a line break"
            )));
        }
    }
    Ok(())
}

fn host_of(endpoint: &str) -> &str {
    let address = endpoint.split_once("://").map_or(endpoint, |(_, rest)| rest);
    address.split(['/', ':']).next().unwrap_or_default()
}

/// The region in one of AWS's own host names, where it is the last label that is not `vpce`.
fn region_in(endpoint: &str) -> Option<&str> {
    let host = host_of(endpoint);
    let labels = host.strip_suffix(".amazonaws.com").or(host.strip_suffix(".amazonaws.com.cn"))?;
    let label = labels.trim_end_matches(".vpce").rsplit('.').next()?;
    let region = label.trim_start_matches("s3-").trim_start_matches("fips-");
    if region == "external-1" {
        return Some("us-east-1");
    }
    // Every region has the form of `eu-west-1`, which `s3` and `s3-accelerate` lack.
    let is_a_region = region.split('-').count() >= 3 && region.ends_with(|last: char| last.is_ascii_digit());
    if is_a_region { Some(region) } else { None }
}

struct Settings<'a> {
    /// The bucket's.
    name: &'a str,
    lookup: Lookup<'a>,
}

impl Settings<'_> {
    fn spellings(&self, name: &str) -> [String; 2] {
        [for_bucket(self.name, name), format!("{PREFIX}{name}")]
    }

    /// The bucket's own setting wins under either name.
    fn spellings_of_both(&self, [new, old]: [&str; 2]) -> [String; 4] {
        let [buckets_new, general_new] = self.spellings(new);
        let [buckets_old, general_old] = self.spellings(old);
        [buckets_new, buckets_old, general_new, general_old]
    }

    fn get(&self, name: &str) -> Option<String> {
        self.lookup.get(&self.spellings(name))
    }

    fn is(&self, name: &str, word: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }

    fn given(&self, name: &str) -> Result<Option<String>> {
        self.lookup.given(&self.spellings(name))
    }

    /// `advice` says what the setting can be.
    fn parsed<T>(&self, name: &str, advice: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |text: &str| Error::invalid(format!("{PREFIX}{name} cannot be {}. Give {advice}", quoted(text)));
        self.get(name).map(|text| parse(&text).ok_or_else(|| wrong(&text))).transpose()
    }

    /// Starts a client with the bucket's keys. Without any, the library asks for the machine's role.
    fn signed(&self, url: &str) -> Result<AmazonS3Builder> {
        let mut keys = KEYS.iter().map(|(name, _)| self.given(name)).collect::<Result<Vec<_>>>()?;
        let is_for_a_caller = self.lookup.context.is_for_a_caller();
        if is_for_a_caller && keys[..2].iter().any(Option::is_none) {
            self.expect_lent(url)?;
        }
        if !is_for_a_caller || keys[0].is_none() {
            for ((name, _), value) in KEYS.iter().zip(&mut keys).filter(|(_, value)| value.is_none()) {
                *value = self.lookup.secret(&self.spellings(name))?;
            }
        }
        let providers = self.get("aws.credentials.provider").unwrap_or_default();
        let mut builder = match (&keys[0], &keys[1]) {
            _ if providers.contains("AssumedRole") => {
                return Err(Error::invalid(
                    "Ladle cannot assume the role of fs.s3a.assumed.role.arn. Give that role's own keys",
                ));
            }
            (Some(_), Some(_)) => AmazonS3Builder::new(),
            (None, None) => return Ok(from_environment().with_skip_signature(providers.contains("Anonymous"))),
            _ => return Err(Error::invalid("S3 needs both fs.s3a.access.key and fs.s3a.secret.key, or neither")),
        };
        for (_, key) in ADDRESS {
            if let Some(value) = from_environment().get_config_value(&key) {
                builder = builder.with_config(key, value);
            }
        }
        for ((_, key), value) in KEYS.iter().zip(keys) {
            if let Some(value) = value {
                builder = builder.with_config(*key, value);
            }
        }
        Ok(builder)
    }

    fn expect_lent(&self, url: &str) -> Result<()> {
        // The server's signature goes only where its own settings lead.
        let is_redirected = CALLERS_KEYS.iter().any(|name| !matches!(self.given(name), Ok(None)));
        if self.lookup.is_lent(url) && !is_redirected {
            return Ok(());
        }
        Err(not_lent(url).and(
            "Give fs.s3a.access.key and fs.s3a.secret.key, or have its administrator add the place to ladle.s3.lend",
        ))
    }

    fn addressed(&self, mut builder: AmazonS3Builder, options: &ClientOptions) -> Result<AmazonS3Builder> {
        let endpoint = self.get("endpoint");
        let implied = endpoint.as_deref().and_then(region_in).map(str::to_owned);
        if let Some(region) = self.get("endpoint.region").or(implied) {
            builder = builder.with_region(region);
        }
        // Hadoop's default stands for the bucket's own region.
        if let Some(endpoint) = endpoint.filter(|endpoint| host_of(endpoint) != "s3.amazonaws.com") {
            let usual = if self.is("connection.ssl.enabled", "false") { "http" } else { "https" };
            let endpoint = endpoint.trim_end_matches('/');
            let (scheme, host) = endpoint.split_once("://").unwrap_or((usual, endpoint));
            let is_number = host_of(host).parse::<std::net::Ipv4Addr>().is_ok();
            let is_in_path = self.is("path.style.access", "true") || is_number || self.name.contains('.');
            let bucket = if is_in_path { String::new() } else { format!("{}.", self.name) };
            let endpoint = format!("{scheme}://{bucket}{host}");
            // The library prefers the second, which it may have taken from AWS_ENDPOINT_URL_S3.
            builder = builder
                .with_endpoint(&endpoint)
                .with_config(Key::S3Endpoint, endpoint)
                .with_virtual_hosted_style_request(!is_in_path);
        }
        check_texts(&builder, self.name)?;
        if ADDRESS.iter().all(|(_, key)| builder.get_config_value(key).is_none()) {
            let asked = runtime()?.block_on(resolve_bucket_region(self.name, options));
            let unknown =
                |error| translate(Kind::S3, error).within("cannot find its region").and("Set fs.s3a.endpoint.region");
            builder = builder.with_region(asked.map_err(unknown)?);
        }
        Ok(builder)
    }

    fn client_options(&self, builder: &AmazonS3Builder) -> Result<ClientOptions> {
        let mut options = ClientOptions::new();
        // AWS's variables can set these.
        for key in [
            ClientConfigKey::ProxyUrl,
            ClientConfigKey::ProxyCaCertificate,
            ClientConfigKey::ProxyExcludes,
            ClientConfigKey::AllowInvalidCertificates,
        ] {
            if let Some(value) = builder.get_config_value(&Key::Client(key)) {
                options = options.with_config(key, value);
            }
        }
        if let Some(host) = self.get("proxy.host") {
            let (scheme, usual_port) =
                if self.is("proxy.ssl.enabled", "true") { ("https", "443") } else { ("http", "80") };
            let port = self.get("proxy.port").unwrap_or(usual_port.to_owned());
            let [user, password] = PROXY_LOGIN.map(|name| self.lookup.secret(&self.spellings(name)));
            options = options.with_proxy_url(proxy_url(scheme, &format!("{host}:{port}"), user?, password?)?);
        }
        Ok(options.with_timeout(Duration::from_secs(300)))
    }

    /// The value of the header that asks for it, and the key in AWS's KMS.
    fn encryption(&self) -> Result<Option<(&'static str, Option<String>)>> {
        let Some(method) = self.lookup.get(&self.spellings_of_both(ALGORITHM)) else { return Ok(None) };
        let header = match method.to_ascii_uppercase().as_str() {
            "AES256" => return Ok(Some(("AES256", None))),
            "SSE-KMS" => "aws:kms",
            "DSSE-KMS" => "aws:kms:dsse",
            _ => {
                return Err(Error::invalid(format!(
                    "Ladle lacks S3's encryption {}. Use AES256 or SSE-KMS",
                    quoted(method)
                )));
            }
        };
        Ok(Some((header, self.lookup.secret(&self.spellings_of_both(KMS_KEY))?)))
    }

    fn encrypted(&self, mut builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
        let Some((header, key)) = self.encryption()? else { return Ok(builder) };
        let option = |name: &str| name.parse::<Key>().map_err(Error::internal);
        builder = builder.with_config(option("aws_server_side_encryption")?, header);
        if let Some(key) = key {
            builder = builder.with_config(option("aws_sse_kms_key_id")?, key);
        }
        Ok(builder)
    }

    /// A bucket with Object Lock wants one. SHA-256 costs nothing, since the signature needs it too.
    fn checksum(&self) -> Result<Option<Checksum>> {
        let parse = |text: &str| match text.to_ascii_uppercase().as_str() {
            "NONE" => Some(None),
            "CRC64NVME" => Some(Some(Checksum::CRC64NVME)),
            // The library lacks Hadoop's others, and S3 takes any one in their place.
            "SHA256" | "SHA1" | "CRC32" | "CRC32C" | "CRC32_C" => Some(Some(Checksum::SHA256)),
            _ => None,
        };
        let chosen = self.parsed("create.checksum.algorithm", "SHA256, CRC64NVME or NONE", parse)?;
        Ok(chosen.unwrap_or(Some(Checksum::SHA256)))
    }

    /// Hadoop spells `bucket-owner-read` as `BucketOwnerRead`.
    fn acl(&self) -> Result<Option<&'static str>> {
        let letters = |text: &str| text.replace(['-', '_'], "").to_ascii_lowercase();
        let parse = |text: &str| CANNED_ACLS.into_iter().find(|acl| letters(acl) == letters(text));
        self.parsed("acl.default", "a canned ACL, such as BucketOwnerFullControl", parse)
    }

    fn storage_class(&self) -> Result<Option<String>> {
        let parse = |text: &str| if is_name(text) { Some(text.to_ascii_uppercase()) } else { None };
        self.parsed("create.storage.class", "a class, such as intelligent_tiering", parse)
    }

    fn patience(&self) -> Result<Patience> {
        let parse_pause = |text: &str| match text.parse() {
            Ok(millis) => Some(Duration::from_millis(millis)),
            Err(_) => text.parse::<SignedDuration>().ok()?.try_into().ok(),
        };
        let retries = self.parsed("retry.throttle.limit", "a count", |text| text.parse().ok())?;
        let first_pause = self.parsed("retry.throttle.interval", "a time, such as 500ms", parse_pause)?;
        let usual = Patience::default();
        Ok(Patience {
            retries: retries.unwrap_or(usual.retries),
            first_pause: first_pause.unwrap_or(usual.first_pause),
        })
    }

    fn part_bytes(&self) -> Result<Option<usize>> {
        let parse = |text: &str| Some(parse_size(text).filter(|size| PART_BYTES.contains(size))? as usize);
        self.parsed("multipart.size", "5M to 1G", parse)
    }
}

fn is_set(builder: &AmazonS3Builder, key: Key) -> bool {
    builder.get_config_value(&key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// Where the library sends the bucket's requests.
fn bucket_url(builder: &AmazonS3Builder, name: &str, region: &str) -> String {
    match (builder.get_config_value(&Key::Endpoint), is_set(builder, Key::VirtualHostedStyleRequest)) {
        (Some(endpoint), true) => endpoint,
        (Some(endpoint), false) => format!("{}/{name}", endpoint.trim_end_matches('/')),
        (None, true) => format!("https://{name}.s3.{region}.amazonaws.com"),
        (None, false) => format!("https://s3.{region}.amazonaws.com/{name}"),
    }
}

/// `url` is the one that the run has named.
pub fn connect(name: &str, url: &str, lookup: Lookup) -> Result<Bucket> {
    let settings = Settings { name, lookup };
    let builder = settings.signed(url)?;
    let options = settings.client_options(&builder)?;
    let mut builder = settings.encrypted(settings.addressed(builder, &options)?)?;
    if let Some(checksum) = settings.checksum()? {
        builder = builder.with_checksum_algorithm(checksum);
    }
    let region = builder.get_config_value(&Key::Region).unwrap_or_else(|| "us-east-1".to_owned());
    let bucket_url = bucket_url(&builder, name, &region);
    let options = options.with_allow_http(bucket_url.starts_with("http:"));
    let is_paying = settings.is("requester.pays.enabled", "true");
    let patience = settings.patience()?;
    let builder = builder
        .with_bucket_name(name)
        .with_request_payer(is_paying)
        .with_disable_bulk_delete(true)
        .with_retry(retries())
        .with_http_connector(patience);
    let build = |options: ClientOptions| {
        builder.clone().with_client_options(options).build().map_err(|error| Error::invalid(translate(Kind::S3, error)))
    };

    let store = build(options.clone())?;
    let signature = if is_set(&builder, Key::SkipSignature) {
        Signature::None
    } else {
        Signature::S3 { keys: Arc::clone(store.credentials()), region, is_paying }
    };
    let mut bucket =
        Bucket::new(Kind::S3, Arc::new(store), Requests::new(bucket_url, signature, options.clone(), patience));
    if let Some(acl) = settings.acl()? {
        let mut headers = HeaderMap::new();
        headers.insert("x-amz-acl", HeaderValue::from_static(acl));
        bucket.creator = Arc::new(build(options.with_default_headers(headers))?);
    }
    Ok(Bucket { part_bytes: settings.part_bytes()?, storage_class: settings.storage_class()?, ..bucket })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_is_found_in_each_form_of_an_endpoint() {
        for (endpoint, region) in [
            ("s3.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("https://s3.dualstack.eu-west-2.amazonaws.com/", Some("eu-west-2")),
            ("s3-ap-south-1.amazonaws.com:443", Some("ap-south-1")),
            ("s3-fips.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("s3-fips-us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("https://bucket.vpce-0a1b-2c3d.s3.us-west-2.vpce.amazonaws.com", Some("us-west-2")),
            ("s3.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("s3-external-1.amazonaws.com", Some("us-east-1")),
            ("s3.amazonaws.com", None),
            ("s3-accelerate.amazonaws.com", None),
            ("s3.eu-west-1.example.com", None),
        ] {
            assert_eq!(region_in(endpoint), region, "{endpoint}");
        }
    }
}
