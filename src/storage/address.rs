//! A path as a user typed it, resolved to a file system and an absolute path by Hadoop's rules.

use std::path::Path;

use super::{HadoopSettings, Kind, permitted_path};
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result, quoted};

pub struct Address {
    pub scheme: String,
    authority: String,
    pub path: String,
}

impl Address {
    const NAME_NODE_PORT: u16 = 8020;

    /// Splits as Hadoop does: nothing is percent-decoded, and a colon after a slash starts no scheme.
    fn parse(text: &str) -> Self {
        let with_scheme = text.split_once(':').filter(|(scheme, rest)| !scheme.contains('/') && rest.starts_with('/'));
        let (scheme, rest) = with_scheme.unwrap_or(("", text));
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) if !scheme.is_empty() => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            _ => ("", rest),
        };
        Self { scheme: scheme.to_ascii_lowercase(), authority: authority.to_owned(), path: path.to_owned() }
    }

    pub fn resolve(text: &str, settings: &HadoopSettings, user: &str, access: &LocalAccess) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::invalid("the path is empty. Name a folder"));
        }
        let default = Self::parse(&settings.default_file_system());
        let mut address = Self::parse(text);
        if address.scheme.is_empty() {
            address.scheme.clone_from(&default.scheme);
        }
        if address.authority.is_empty() && address.scheme == default.scheme {
            address.authority = default.authority;
        }
        if let Some(kind) = Kind::of_scheme(&address.scheme) {
            kind.check_authority(&address.authority)?;
            return address.on_cluster(text, settings, user);
        }
        match address.scheme.as_str() {
            "file" => address.on_local_disk(text, access),
            "hdfs" | "viewfs" => address.on_cluster(text, settings, user),
            other => Err(Error::invalid(format!(
                "{} is on the file system {}, which Ladle does not support. Use hdfs://, viewfs://, s3a://, abfss://, gs:// or file://",
                quoted(text),
                quoted(other)
            ))),
        }
    }

    fn on_local_disk(self, text: &str, access: &LocalAccess) -> Result<Self> {
        if !matches!(self.authority.as_str(), "" | "localhost") {
            return Err(Error::invalid(format!("{} names a host. Write a local path as file:///path", quoted(text))));
        }
        let path = permitted_path(Path::new(&self.path), access)?.into_os_string().into_string();
        let path = path.map_err(|_| Error::invalid(format!("the full path of {} is not UTF-8", quoted(text))))?;
        Ok(Self { authority: String::new(), path, ..self })
    }

    fn on_cluster(mut self, text: &str, settings: &HadoopSettings, user: &str) -> Result<Self> {
        if self.authority.is_empty() && self.scheme == "viewfs" {
            self.authority = "default".to_owned();
        } else if self.authority.is_empty() {
            return Err(Error::invalid(format!(
                "{} names no name node, and fs.defaultFS gives none. Write hdfs://HOST:PORT/path, or set HADOOP_CONF_DIR",
                quoted(text)
            )));
        }
        if self.scheme == "hdfs" {
            let host = self.authority.split(':').next().unwrap_or_default();
            // Hadoop ignores a port after a name service.
            if settings.is_name_service(host) {
                self.authority = host.to_owned();
            } else if host == self.authority {
                self.authority = format!("{host}:{}", Self::NAME_NODE_PORT);
            }
        }
        let home = if self.path.starts_with('/') { String::new() } else { settings.home(user) };
        let mut names = Vec::new();
        for name in home.split('/').chain(self.path.split('/')) {
            match name {
                "" | "." => {}
                ".." => {
                    names.pop();
                }
                name => names.push(name),
            }
        }
        self.path = format!("/{}", names.join("/"));
        Ok(self)
    }

    pub fn root(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::hadoop::HadoopSpec;
    use crate::storage::resolve;

    #[test]
    fn paths_resolve_as_in_hadoop() {
        let overrides = [("fs.defaultFS".to_owned(), "hdfs://nn".to_owned())].into();
        let hadoop = HadoopSpec { overrides, user: "ann".into(), ..HadoopSpec::default() };
        let full = |path| resolve(path, &hadoop, &LocalAccess::Anywhere).unwrap();
        assert_eq!(full("out"), "hdfs://nn:8020/user/ann/out");
        assert_eq!(full("/a//b/../c/"), "hdfs://nn:8020/a/c");
        assert_eq!(full("hdfs:///a%20b"), "hdfs://nn:8020/a%20b");
        assert_eq!(full("HDFS://other:9000/a"), "hdfs://other:9000/a");
        assert_eq!(full("file:/no-such-folder/a"), "file:///no-such-folder/a");
    }
}
