//! The flags that name a database and log in to it.

use std::path::PathBuf;

use clap::Args;
use tracing::warn;

use super::context::ToolContext;
use super::driver::DriverOptions;
use super::options::{key_and_value, not_blank};
use super::{passwords, small_files};
use crate::connectors::shared::login::{DatabaseSpec, login_properties};
use crate::connectors::shared::sql::config::TableName;
use crate::data::error::{Error, Result};

#[derive(Args)]
#[command(next_help_heading = "Database")]
pub struct ConnectionOptions {
    /// The JDBC URL: jdbc:postgresql://HOST/DATABASE, jdbc:mysql://HOST/DATABASE, jdbc:mariadb://HOST/DATABASE, jdbc:sqlite:FILE, or the URL of any JDBC driver
    #[arg(long, value_name = "URL", value_parser = not_blank, required = true)]
    connect: Option<String>,
    /// The database user
    #[arg(long, value_name = "NAME")]
    username: Option<String>,
    /// Read the database password from a file: a path, or a file:// or hdfs:// URL
    #[arg(long, value_name = "FILE", value_parser = not_blank, group = "secret")]
    password_file: Option<String>,
    /// Read the database password by this alias from the credential stores in -D hadoop.security.credential.provider.path
    #[arg(long, value_name = "ALIAS", value_parser = not_blank, group = "secret")]
    password_alias: Option<String>,
    /// Prompt for the database password on the terminal
    #[arg(id = "P", short = 'P', group = "secret")]
    prompt: bool,
    /// The database password. A password given this way stays in the shell's history
    #[arg(long, group = "secret")]
    password: Option<String>,
    /// A properties file of the driver's settings, such as sslmode
    #[arg(long, value_name = "FILE")]
    connection_param_file: Option<PathBuf>,
    /// One line of --connection-param-file, as a Sqoop saved job stores it
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value, hide = true)]
    connection_param: Vec<(String, String)>,
    /// The table's schema. Sqoop's `-- --schema NAME` works too
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    pub schema: Option<String>,
    #[command(flatten)]
    driver: DriverOptions,
}

/// The program whose text `--direct` stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Dumper {
    Psql,
    Mysqldump,
}

impl ConnectionOptions {
    pub fn is_given(&self) -> bool {
        self.connect.is_some()
    }

    pub fn dumper(&self) -> Option<Dumper> {
        match self.connect.as_ref()?.trim().to_ascii_lowercase().split(':').nth(1)? {
            "postgresql" => Some(Dumper::Psql),
            "mysql" | "mariadb" => Some(Dumper::Mysqldump),
            _ => None,
        }
    }

    /// This is where the password is asked for, so call it once the other flags have been checked.
    pub fn database(&self, role: &str, context: &mut ToolContext) -> Result<DatabaseSpec> {
        let url = self.connect.as_deref().unwrap_or_default();
        let for_bridge = self.driver.properties(url, &context.settings)?;
        if self.driver.is_used_for(url) {
            context.run.java.jars = self.driver.jars()?;
        }
        let from_file = self.connection_param_file.as_deref().map(small_files::properties).transpose();
        let from_file = from_file.map_err(|error| error.within("--connection-param-file"))?.unwrap_or_default();
        let login = login_properties(self.username.as_deref(), self.password(context)?.as_deref());
        let properties = login.into_iter().chain(from_file).chain(self.connection_param.clone()).chain(for_bridge);
        Ok(DatabaseSpec::new(url, properties, role, &mut context.run.secrets))
    }

    pub fn relaxes_isolation(&self) -> bool {
        self.driver.relaxed_isolation
    }

    pub fn table(&self, name: &str) -> TableName {
        if self.driver.driver.is_some()
            && self.schema.is_none()
            && let Some((schema, name)) = name.split_once('.')
        {
            return TableName { schema: Some(schema.to_owned()), name: name.to_owned() };
        }
        TableName { schema: self.schema.clone(), name: name.to_owned() }
    }

    fn password(&self, context: &ToolContext) -> Result<Option<String>> {
        if let Some(path) = &self.password_file {
            return passwords::from_file(path, context).map(Some).map_err(|error| error.within("--password-file"));
        }
        if let Some(alias) = &self.password_alias {
            return passwords::from_alias(alias, context).map(Some).map_err(|error| error.within("--password-alias"));
        }
        if self.prompt {
            let no_terminal = |error| Error::invalid(format!("-P needs a terminal: {error}. Use --password-file"));
            return rpassword::prompt_password("Enter password: ").map(Some).map_err(no_terminal);
        }
        if self.password.is_some() {
            warn!("--password can be seen in shell histories and schedulers' logs. Prefer --password-file or -P.");
        }
        Ok(self.password.clone())
    }
}
