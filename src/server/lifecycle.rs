//! From settings to a listening server, and from a signal to a clean exit.

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Server;
use actix_web::middleware::{NormalizePath, from_fn};
use actix_web::{App, HttpServer, web};
use nix::unistd::{dup2_stderr, setsid};
use tracing::{error, info, warn};

use super::account::{self, KeptFiles};
use super::logging::{self, Log};
use super::monitoring::{self, Monitoring};
use super::reload::{ReadSettings, Reloader};
use super::signals::{Signals, on_own_thread};
use super::tls::Tls;
use super::{PidFile, connections, console, folders, gate, listeners, peer, routing, systemd};
use crate::data::control::lock;
use crate::data::error::{Error, ErrorKind, Result};
use crate::security::auth::{self, AuthenticationHandler, CustomHandlers};
use crate::service::open_repository;
use crate::service::{Service, Site};
use crate::settings::Settings;
use crate::sqoop::upgrade::Translator;

/// How long stopped runs get to clean up, or to finish a commit.
const ABORT_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT_SECONDS: u64 = 3;

/// Workers only move bytes: all that can block runs on other threads.
const WORKERS: usize = 2;
/// actix's default shrinks with the number of cores.
const BLOCKING_THREADS_OF_A_WORKER: usize = 512;

/// Longer than Java keeps an idle connection, so that it never sends a request into one that is closing.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

pub struct Launch<'a> {
    pub settings: Settings,
    pub settings_file: Option<&'a Path>,
    pub read_again: ReadSettings,
    pub handlers: &'a CustomHandlers,
    /// Leave the terminal's session, and close standard error once listening.
    pub detach: bool,
}

/// Serves until SIGTERM or SIGINT. An error is one from before the log was open: later ones are logged, and give `false`.
pub fn run(mut launch: Launch) -> Result<bool> {
    Signals::hold_hangup();
    if launch.detach {
        setsid().map_err(Error::internal)?;
    }
    let listeners = listeners::bind(&launch.settings);
    let kept_files = account::assume(&mut launch.settings)?;
    folders::create(&launch.settings.log_dir, "ladle.log.dir")?;
    let log = Arc::new(logging::start(&launch.settings.log)?);
    let origin = launch.settings_file.map_or("the default settings".to_owned(), |file| file.display().to_string());
    info!("Ladle {} is starting with {origin}", env!("CARGO_PKG_VERSION"));
    kept_files.log();
    let served = start(launch, listeners, kept_files, &log).inspect_err(|error| error!("The server ends: {error}"));
    Ok(served.is_ok())
}

/// The longest that a server takes to end after SIGTERM.
pub fn stop_timeout(settings: &Settings) -> Duration {
    settings.process.grace + ABORT_TIMEOUT + Duration::from_secs(5 * REQUEST_TIMEOUT_SECONDS)
}

pub fn log_unused_keys(settings: &Settings) {
    if !settings.unused_keys.is_empty() {
        info!("These keys have no meaning in Ladle: {}", settings.unused_keys.join(", "));
    }
}

/// A port in use is reported last, since the usual cause is another Ladle on the same repository.
fn start(launch: Launch, listeners: Result<Vec<TcpListener>>, kept_files: KeptFiles, log: &Arc<Log>) -> Result<()> {
    let Launch { settings, settings_file, read_again, handlers, detach } = launch;
    log_unused_keys(&settings);
    connections::raise_limit_of_open_files();
    folders::prepare(&settings, settings_file)?;
    let tls = settings.tls.as_ref().map(Tls::load).transpose()?.map(Arc::new);
    let site = Site::open(&settings)?;
    let handler = auth::start(&settings, handlers, || site.name_rules())?;
    let repository = open_repository(&settings.repository, &Translator).map_err(Error::storage)?;
    let service = Service::open(&settings, site, repository).map_err(Error::storage)?;
    // Never closed, so that its lock lasts for as long as the process holds the repository and the port.
    let pid_file = std::mem::ManuallyDrop::new(PidFile::lock(&settings)?);
    let on_listening = || {
        pid_file.announce()?;
        if detach {
            close_stderr().map_err(Error::internal)?;
        }
        Ok(())
    };
    let running = Reloader { read: read_again, kept_files, settings, log: Arc::clone(log), tls, service };
    actix_web::rt::System::new().block_on(serve(Arc::new(running), listeners?, handler, on_listening))
}

fn close_stderr() -> std::io::Result<()> {
    let null = File::options().write(true).open("/dev/null")?;
    Ok(dup2_stderr(null)?)
}

async fn serve(
    running: Arc<Reloader>,
    listeners: Vec<TcpListener>,
    handler: Arc<dyn AuthenticationHandler>,
    on_listening: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut signals = Signals::new().map_err(Error::internal)?;
    let Reloader { settings, service, .. } = &*running;
    let addresses: Vec<_> = listeners.iter().flat_map(TcpListener::local_addr).collect();
    let workers = systemd::Workers::default();
    service.begin_upkeep(settings.purge).map_err(Error::storage)?;
    let server = http_server(&running, listeners, handler, Arc::clone(&workers))?;
    let handle = server.handle();
    let mut serving = actix_web::rt::spawn(server);
    let status = addresses.into_iter().map(|address| announce(address, settings)).collect::<Vec<_>>().join(". ");
    on_listening()?;
    systemd::ready(&status);
    actix_web::rt::spawn(systemd::feed_watchdog(Arc::clone(service), workers));

    let reload = || {
        let running = Arc::clone(&running);
        let status = status.clone();
        on_own_thread(move || running.reload(&status))
    };
    let ended = tokio::select! {
        () = signals.reload_until_exit(reload) => Ok(()),
        ended = &mut serving => Err(Error::internal(format!("the HTTP server ended unexpectedly: {ended:?}"))),
    };
    systemd::stopping(stop_timeout(settings));
    let stopped = end_runs(service, settings.process.grace, &mut signals).await;
    if ended.is_ok() {
        handle.stop(true).await;
    }
    ended?;
    stopped?;
    info!("Stopped");
    Ok(())
}

fn http_server(
    Reloader { settings, service, tls, .. }: &Reloader,
    listeners: Vec<TcpListener>,
    handler: Arc<dyn AuthenticationHandler>,
    workers: systemd::Workers,
) -> Result<Server> {
    let dialect = settings.dialect;
    let service = web::Data::from(Arc::clone(service));
    let watchers =
        web::Data::new(Monitoring { metrics_need_login: settings.process.metrics_need_login, tls: tls.clone() });
    let app = move || {
        lock(&workers).push(tokio::runtime::Handle::current());
        App::new()
            .app_data(service.clone())
            .app_data(watchers.clone())
            .app_data(web::Data::from(Arc::clone(&handler)))
            .wrap(NormalizePath::trim())
            .wrap(from_fn(gate::admit))
            .wrap(from_fn(connections::close_without_permit))
            .configure(monitoring::configure)
            .configure(console::configure)
            .configure(|routes| routing::configure(routes, dialect))
    };
    let mut server = HttpServer::new(app)
        .workers(WORKERS)
        .worker_max_blocking_threads(BLOCKING_THREADS_OF_A_WORKER)
        .keep_alive(KEEP_ALIVE)
        .shutdown_timeout(REQUEST_TIMEOUT_SECONDS)
        .disable_signals()
        .on_connect(|connection, data| {
            peer::remember(connection, data);
            connections::grant_keep_alive(data);
        });
    for listener in listeners {
        server = match tls {
            Some(tls) => server.listen_rustls_0_23(listener, tls.config()?),
            None => server.listen(listener),
        }
        .map_err(Error::internal)?;
    }
    Ok(server.run())
}

fn announce(address: SocketAddr, settings: &Settings) -> String {
    let is_simple = settings.authentication.is_simple();
    let access = &settings.access;
    let is_open = !address.ip().is_loopback() && (settings.tls.is_some() || access.allows_plain_http);
    if !is_open && !address.ip().is_loopback() {
        info!("Without TLS, only this machine is served. Set ladle.tls.certificate and ladle.tls.key");
    } else if is_simple && is_open {
        warn!("Under simple authentication, whoever can reach {address} can use every link and act as any user");
    } else if is_open && settings.tls.is_none() {
        warn!("Without TLS, passwords, tokens and cookies can be read on their way. Set ladle.tls.certificate");
    }
    if !is_simple && !access.is_enforced {
        warn!("Since ladle.authorization.enabled is false, every user can use and change every link and job");
    } else if access.is_enforced
        && !settings.authentication.is_local()
        && access.administrators.is_empty()
        && access.administrator_groups.is_empty()
    {
        info!("Nobody is an administrator, so nobody can manage roles. See ladle.administrators.users");
    }
    let status = format!("Listening on {}://{address}/sqoop/", if settings.tls.is_some() { "https" } else { "http" });
    info!("{status}");
    status
}

/// Each further signal ends one of the two waits. Requests are answered all the while, so clients see the outcomes.
async fn end_runs(service: &Arc<Service>, grace: Duration, signals: &mut Signals) -> Result<()> {
    info!("Shutting down. Runs in progress have {} seconds to end", grace.as_secs());
    let waiting = Arc::clone(service);
    let aborting = Arc::clone(service);
    if signals.unless_exit(on_own_thread(move || waiting.wind_down(grace))).await.flatten() == Some(true) {
        return Ok(());
    }
    info!("Stopping the runs that are left");
    let all_ended = signals.unless_exit(on_own_thread(move || aborting.abort_runs(ABORT_TIMEOUT))).await.flatten();
    if all_ended != Some(true) {
        return Err(Error::new(ErrorKind::Stopped, "some runs had not ended. The next start will recover them"));
    }
    Ok(())
}
