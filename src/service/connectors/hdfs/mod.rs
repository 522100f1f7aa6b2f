//! `hdfs-connector`: files in HDFS or under the server's local roots.

pub mod inputs;
mod link;

use self::inputs::*;
use self::link::split_uri;
use super::{Connector, End};
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec, FileSourceSpec};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Configurable, Input};
use crate::data::compression::Compression;
use crate::data::context::LocalAccess;
use crate::data::error::quoted;
use crate::data::findings::Findings;
use crate::data::hadoop::HadoopSpec;
use crate::data::inputs::Inputs;
use crate::data::secret::Secrets;
use crate::formats::options::{FileFormat, FileNaming, SQOOP2_NULL};
use crate::service::site::Site;
use crate::storage;

pub struct Hdfs;

impl Connector for Hdfs {
    fn catalogue(&self) -> &'static Configurable {
        &CATALOGUE
    }

    fn check_link(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) {
        link::configure(link, site, (&mut site.hadoop(caller), &mut Secrets::default()), None, findings);
        if link.text(&URI).is_some_and(|uri| split_uri(uri).is_none()) {
            // Sqoop's clients look for this finding under the config's name.
            findings.error(
                "linkConfig",
                "the URI must be hdfs://HOST:PORT, hdfs://NAMESERVICE, s3a://BUCKET or file:///, or unset",
            );
        }
    }

    fn reach(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) -> bool {
        let mut hadoop = site.hadoop(caller);
        let mut secrets = Secrets::default();
        link::configure(link, site, (&mut hadoop, &mut secrets), None, &mut Findings::default());
        // A caller has no right to the root of the local disk, nor always to that of a bucket.
        let root = storage::resolve("/", &hadoop, &LocalAccess::Anywhere);
        if root.as_ref().is_ok_and(|root| root.starts_with("file:") || storage::bucket_of(root).is_some()) {
            return root.is_ok_and(|root| root.starts_with("file:"));
        }
        let context = site.context(caller, secrets, std::sync::Arc::default());
        let status = storage::connect("/", &hadoop, &context).and_then(|(files, root)| files.status(&root));
        status.map_err(|error| findings.warn("linkConfig", error)).ok();
        true
    }

    fn source(&self, mut end: End) -> Option<SourceSpec> {
        let format = exact_format(end.job, &FROM_FORMAT).unwrap_or_else(sqoop_text);
        let format = with_null_token(format, &FROM_OVERRIDE_NULL, &FROM_NULL, &mut end);
        if end.job.get(&LAST_CHANGE).is_some() && changed_after(end.job).is_none() {
            end.findings.warn(LAST_CHANGE.name, "this has no effect until incrementalType is NEW_FILES");
        }
        let url = folder_url(&INPUT_DIRECTORY, &mut end)?;
        Some(SourceSpec::Files(FileSourceSpec {
            changed_after: changed_after(end.job),
            ..FileSourceSpec::new(url, format)
        }))
    }

    fn sink(&self, mut end: End) -> Option<SinkSpec> {
        let format = output_format(&mut end);
        let format = with_null_token(format, &TO_OVERRIDE_NULL, &TO_NULL, &mut end);
        let compression = compression(&format, &mut end);
        let url = folder_url(&OUTPUT_DIRECTORY, &mut end)?;
        let existing =
            if end.job.boolean(&APPEND) == Some(false) { ExistingTarget::RefuseFiles } else { ExistingTarget::Append };
        let mut sink = FileSinkSpec { existing, ..FileSinkSpec::new(url, format) };
        sink.options.compression = compression;
        sink.options.naming = FileNaming::Random;
        Some(SinkSpec::Files(sink))
    }

    fn mark_input(&self, job: &Inputs) -> Option<&'static Input> {
        changed_after(job).map(|_| &LAST_CHANGE)
    }

    fn conceal(&self, link: &mut Inputs) {
        link::rewrite_sensitive(link, |_, _| String::new());
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, findings: &mut Findings) {
        let is_moved = link::endpoints(&link::overrides(stored)).ne(link::endpoints(&link::overrides(update)));
        if is_moved && update.map(&OVERRIDES).is_some_and(|settings| settings.values().any(String::is_empty)) {
            return findings
                .warn(OVERRIDES.name, "the endpoint has changed, so the stored keys are dropped. Give them again");
        }
        let kept = |key: &str| stored.map(&OVERRIDES)?.get(key).cloned();
        link::rewrite_sensitive(update, |key, value| {
            kept(key).filter(|_| value.is_empty()).unwrap_or_else(|| value.to_owned())
        });
    }

    fn secrets_for(&self, link: &Inputs, _sink: &SinkSpec) -> Secrets {
        let mut secrets = Secrets::default();
        link::overrides(link).iter().for_each(|(key, value)| HadoopSpec::default().set(key, value, &mut secrets));
        secrets
    }
}

fn changed_after(job: &Inputs) -> Option<i64> {
    (job.text(&INCREMENT) == Some("NEW_FILES")).then(|| job.integer(&LAST_CHANGE).unwrap_or(i64::MIN))
}

fn folder_url(input: &Input, end: &mut End) -> Option<String> {
    let Some(folder) = end.job.text(input) else {
        end.findings.error(input.name, "name a folder");
        return None;
    };
    let own = end.site.hadoop(end.caller);
    let mut hadoop = own.clone();
    link::configure(end.link, end.site, (&mut hadoop, end.secrets), Some(input.name), end.findings);
    let link_path = end.link.text(&URI).and_then(split_uri).map(|(_, path)| path);
    let resolved = storage::resolve(folder, &hadoop, &end.site.local_access(end.caller));
    // The URL is complete now, and the other end may be on another file system.
    hadoop.overrides.remove("fs.defaultFS");
    let bucket = resolved.as_deref().ok().and_then(storage::bucket_of);
    hadoop.overrides.retain(|key, _| bucket.is_some() || !key.starts_with(storage::S3_PREFIX));
    let own_prefix = storage::for_bucket(bucket.unwrap_or_default(), "");
    let is_elsewhere =
        |(key, url): (&String, &String)| key.starts_with(&own_prefix) && hadoop.overrides.get(key) != Some(url);
    if link::endpoints(&end.hadoop.overrides).any(is_elsewhere) {
        end.findings.error(input.name, "two buckets of one name cannot be at different endpoints in one job");
    }
    end.hadoop.overrides.extend(hadoop.overrides);
    end.hadoop.secret_overrides.extend(hadoop.secret_overrides);
    if hadoop.conf_dir != own.conf_dir {
        if ![&own.conf_dir, &hadoop.conf_dir].contains(&&end.hadoop.conf_dir) {
            end.findings.error(input.name, "both links of a job must have the same confDir, or only one may have any");
        }
        end.hadoop.conf_dir = hadoop.conf_dir;
    }
    let url = resolved.map_err(|error| end.findings.error(input.name, error)).ok()?;
    if link_path.is_some_and(|path| !path.is_empty()) && !folder.starts_with('/') && !folder.contains(":/") {
        let message = format!("this means {}: the path in the link's URI does not count", quoted(&url));
        end.findings.warn(input.name, message);
    }
    Some(url)
}

fn sqoop_text() -> FileFormat {
    FileFormat::Sqoop2Csv { null_token: SQOOP2_NULL.to_owned() }
}

fn exact_format(job: &Inputs, input: &Input) -> Option<FileFormat> {
    job.text(input).map(|name| if name == "CSV" { FileFormat::Csv { delimiter: ',' } } else { FileFormat::Parquet })
}

fn output_format(end: &mut End) -> FileFormat {
    let exact = exact_format(end.job, &TO_FORMAT);
    let sqoop = match end.job.text(&OUTPUT_FORMAT) {
        None => return exact.unwrap_or_else(sqoop_text),
        Some("TEXT_FILE") => sqoop_text(),
        Some("PARQUET_FILE") => FileFormat::SqoopParquet,
        Some(_) => FileFormat::Sqoop2Sequence { null_token: SQOOP2_NULL.to_owned() },
    };
    if exact.as_ref().is_some_and(|exact| {
        exact.is_columnar() != sqoop.is_columnar() || matches!(sqoop, FileFormat::Sqoop2Sequence { .. })
    }) {
        end.findings.error(TO_FORMAT.name, "this is at odds with outputFormat. Unset one of them");
    }
    exact.unwrap_or(sqoop)
}

fn with_null_token(format: FileFormat, switch: &Input, token: &Input, end: &mut End) -> FileFormat {
    match (end.job.boolean(switch) == Some(true), end.job.exact_text(token)) {
        (false, None | Some("")) => {}
        (false, Some(_)) => end.findings.warn(token.name, "this has no effect until overrideNullValue is true"),
        (true, None) => end.findings.warn(switch.name, "this has no effect until nullValue is set"),
        (true, Some(_)) if !matches!(format, FileFormat::Sqoop2Csv { .. } | FileFormat::Sqoop2Sequence { .. }) => {
            end.findings.warn(switch.name, "this has no effect here: only Sqoop's text has a word for NULL");
        }
        (true, Some(text)) if text.contains([',', '\n', '\r']) => {
            end.findings.error(token.name, "a comma or a line break would cut the field in two");
        }
        (true, Some(text)) if format == sqoop_text() => return FileFormat::Sqoop2Csv { null_token: text.to_owned() },
        (true, Some(text)) => return FileFormat::Sqoop2Sequence { null_token: text.to_owned() },
    }
    format
}

fn compression(format: &FileFormat, end: &mut End) -> Option<Compression> {
    let (input, name) = match (end.job.text(&COMPRESSION), end.job.text(&CUSTOM_COMPRESSION)) {
        (Some("CUSTOM"), Some(class)) => (&CUSTOM_COMPRESSION, class),
        (Some("CUSTOM"), None) | (_, Some(_)) => {
            end.findings.error("toJobConfig", "set customCompression exactly when compression is CUSTOM");
            return None;
        }
        (name, None) => (&COMPRESSION, name?),
    };
    let codec = name.parse().and_then(|codec: Compression| match format.is_columnar() && !codec.fits_parquet() {
        true => Err(format!("Parquet cannot be compressed with {}. Choose SNAPPY, GZIP or LZ4", codec.name())),
        false => Ok(codec),
    });
    codec.map_err(|cause| end.findings.error(input.name, cause)).ok()
}
