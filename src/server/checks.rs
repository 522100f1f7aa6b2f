//! Tries each step of a start without serving, and goes on after a fault.

use std::path::Path;

use super::tls::Tls;
use super::{PidFile, account, folders, listeners, logging};
use crate::data::error::Error;
use crate::security::auth::{self, CustomHandlers};
use crate::security::kerberos::NameRules;
use crate::service::{self, AuditLog, Site};
use crate::settings::Settings;

/// All that would keep the server from starting. It is safe beside a running one.
pub fn faults(mut settings: Settings, settings_file: Option<&Path>, custom: &CustomHandlers) -> Vec<Error> {
    let is_running = PidFile::holder(&settings);
    let port_is_free = if let Ok(Some(_)) = is_running { Ok(()) } else { listeners::bind(&settings).map(drop) };
    // As any other user, the checks would tell nothing, and would leave files that the server cannot use.
    if let Err(fault) = account::assume(&mut settings) {
        return vec![fault];
    }
    let (settings, site) = (&settings, Site::open(&settings));
    let name_rules = || site.as_ref().map_or_else(|_| Ok(NameRules::default()), Site::name_rules);
    let steps = [
        folders::create(&settings.log_dir, "ladle.log.dir").and_then(|()| logging::open(&settings.log).map(drop)),
        folders::prepare(settings, settings_file),
        is_running.map(drop),
        settings.tls.as_ref().map(Tls::load).transpose().map(drop),
        site.as_ref().map(drop).map_err(Error::clone),
        auth::start(settings, custom, name_rules).map(drop),
        service::check_repository(&settings.repository).map_err(Error::storage),
        AuditLog::open(&settings.log.audit).map(drop).map_err(Error::storage),
        port_is_free,
    ];
    steps.into_iter().filter_map(Result::err).collect()
}
