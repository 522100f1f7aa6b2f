//! Sqoop's tools and flags that do nothing in Ladle. Each says so by name, so that none passes for a typing mistake.

use crate::data::error::{Error, Result, quoted};

const TOOLS: [(&str, &str); 1] =
    [("import-mainframe", "Fetch the datasets with an FTP client, and load the files with `export`")];

/// Flags that a script may keep, with why they have no effect. Those that end in `=` take a value.
const NEEDLESS: &[(&str, &str)] = &[
    (
        "jt= files= archives= hadoop-home= hadoop-mapred-home= mapreduce-job-name= skip-dist-cache",
        "Ladle chooses what goes to YARN, if anything does",
    ),
    (
        "libjars= connection-manager= throw-on-error delete-compile-dir oracle-escaping-disabled= \
         parquet-configurator-implementation=",
        "none of Sqoop's Java code is run",
    ),
    ("fetch-size= batch", "rows always travel in batches"),
    ("relaxed-isolation metadata-transaction-isolation-level=", "Ladle chooses each transaction's level"),
    ("resilient non-resilient", "a run whose connection breaks starts again by itself, as --retries says"),
    ("temporary-rootdir=", "files are staged in a hidden folder at the target"),
    ("autoreset-to-one-mapper", "a table needs no primary key"),
    ("escape-mapping-column-names=", "a column is found by its own name or by its name in Java"),
    ("meta-username= meta-password=", "a shared metastore is reached with your Kerberos ticket or login name"),
];

/// Flags that name a class, and the one that Ladle stands in for.
const VALIDATION: [(&str, &str); 3] = [
    ("validator", "RowCountValidator"),
    ("validation-threshold", "AbsoluteValidationThreshold"),
    ("validation-failurehandler", "AbortOnFailureHandler"),
];

/// Flags that fail a run, with what to do instead. A `*` stands for the rest of a name.
const REFUSED: &[(&str, &str)] = &[
    ("as-binaryfile dataset datasettype tape", "It belongs to import-mainframe"),
    (
        "staging-database staging-force keep-staging-table num-partitions-for-staging-table skip-xviews date-format \
         time-format timestamp-format error-table error-database fastload-*",
        "It belongs to a connector for Teradata. Ladle uses plain JDBC, with no staging table and no FastLoad",
    ),
    ("hbase-* column-family accumulo-*", "Only `import` writes to HBase and Accumulo"),
];

pub fn check_tool(name: &str) -> Result<()> {
    let refuse =
        |(_, advice): &(_, &str)| Err(Error::invalid(format!("Sqoop's tool {name} is not supported. {advice}")));
    TOOLS.iter().find(|(tool, _)| *tool == name).map_or(Ok(()), refuse)
}

/// `name` has no dashes in front.
pub fn check_flag(name: &str) -> Result<()> {
    let fits = |flag: &str| flag.strip_suffix('*').map_or(flag == name, |prefix| name.starts_with(prefix));
    let refuse = |(_, advice): &(_, &str)| {
        Err(Error::invalid(format!("Sqoop's flag --{} is not supported. {advice}", name.escape_debug())))
    };
    REFUSED.iter().find(|(flags, _)| flags.split_whitespace().any(fits)).map_or(Ok(()), refuse)
}

pub struct Needless {
    pub takes_value: bool,
    reason: &'static str,
    only_class: Option<&'static str>,
}

impl Needless {
    pub fn find(name: &str) -> Option<Self> {
        let class = VALIDATION.iter().find(|(flag, _)| *flag == name);
        let class = class.map(|(_, class)| Self {
            takes_value: true,
            reason: "--validate works that way anyway",
            only_class: Some(class),
        });
        class.or_else(|| {
            NEEDLESS.iter().find_map(|(flags, reason)| {
                let flag = flags.split_whitespace().find(|flag| flag.trim_end_matches('=') == name)?;
                Some(Self { takes_value: flag.ends_with('='), reason, only_class: None })
            })
        })
    }

    pub fn remark(&self, name: &str, value: &str) -> Result<String> {
        match self.only_class.filter(|class| value.trim().rsplit('.').next() != Some(class)) {
            Some(class) => Err(Error::invalid(format!(
                "--{name} {} is not supported: none of Sqoop's Java code is run. Ladle acts as {class}",
                quoted(value)
            ))),
            None => Ok(format!("--{name} has no effect: {}.", self.reason)),
        }
    }
}
