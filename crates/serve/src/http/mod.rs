//! The HTTP server: a team's, or one person's dashboard. This file starts its threads and ends them.

mod actions;
mod api;
mod approval;
mod assets;
mod auth;
mod blocking_pool;
mod body;
mod capacity;
mod connections;
mod discovery;
mod overview;
mod rate;
mod registry;
mod reply;
mod routes;
mod views;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::{NonZero, NonZeroU32};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use skillhold_app::context::{Context, Profile, Settings, Ui, Unattended};
use skillhold_app::router::Router;
use skillhold_app::team::{self, TokenCache};
use skillhold_app::usage::UsageLog;
use skillhold_evolve::{BatchWriter, UsageStore, WriterStatus};
use skillhold_model::text::count;
use skillhold_model::{Result, err};
use tokio::sync::watch;

use self::auth::Auth;
use self::blocking_pool::BlockingPool;
use crate::services::{EventWriter, Services};
use crate::worker_pool::{self, BackgroundEmbedder};

/// Each may have a connection to the database.
const LOADERS: usize = 2;
const REPORTERS: usize = 4;
/// What is still at work once the connections have ended, such as a replay, has this long. It writes all or nothing.
const LAST_WORK: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Listen {
    /// `HOST:PORT`, or a port on loopback.
    pub address: String,
    pub audience: Audience,
}

#[derive(Debug)]
pub enum Audience {
    /// The user of this machine, with a token that lasts as long as the process.
    Owner,
    /// `url` is what a proxy offers it as, and `rate` how many requests a token may make in a minute.
    Team { url: Option<String>, rate: NonZeroU32 },
}

/// Where a server that has started can be reached.
#[derive(Debug)]
pub struct Links {
    pub url: String,
    /// For the owner's browser. Other users can read a command line, so this works only once.
    pub once: Option<String>,
    pub skills: usize,
}

#[derive(Debug)]
struct Server {
    services: Arc<Services>,
    auth: Auth,
    blocking_pool: BlockingPool,
    /// For what waits for sources or hosts, or audits every skill, so that no page waits behind that.
    slow_pool: BlockingPool,
    /// For what the owner asks for and waits on, which must queue behind no page.
    change_pool: BlockingPool,
    memos: overview::Memos,
    /// The name of the project.
    project: String,
}

fn resolve(typed: &str) -> Result<SocketAddr> {
    let refusal = |why: String| {
        err!(Usage, "`{typed}` is no address to listen on: {why}")
            .hint("write it as 127.0.0.1:8080, or for other machines as 0.0.0.0:8080")
    };
    let whole = typed.trim_start_matches(':').parse().map_or(typed.to_owned(), |port: u16| format!("127.0.0.1:{port}"));
    let addresses = whole.to_socket_addrs().map_err(|cause| refusal(cause.to_string()))?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| refusal("it leads nowhere".into()))
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .map_err(|cause| err!(Network, "cannot listen on {address}: {cause}").hint("port 0 takes any that is free"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Serves until SIGTERM or SIGINT, and then answers what is under way. `announce` is called once it is ready.
pub fn serve_http(settings: Settings, ui: &dyn Ui, listen: &Listen, announce: &dyn Fn(&Links)) -> Result<()> {
    let is_team = matches!(listen.audience, Audience::Team { .. });
    let profile = if is_team { Profile::TEAM_SERVER } else { Profile::LOCAL };
    // `--yes` would approve plans that nobody has seen.
    let settings = Settings { profile, yes: false, ..settings };
    let cx = &Context::new(settings.clone(), ui);
    let address = resolve(&listen.address)?;
    let usage_store = is_team.then(|| UsageLog::new(cx).open_usage_store()).transpose()?;
    let writer = usage_store.as_deref().map(|usage_store| team::start_writer(cx, usage_store)).transpose()?;
    // It has a connection of its own, so that no write holds up a revocation.
    let tokens = is_team.then(|| TokenCache::start(&Context::new(settings.clone(), ui))).transpose()?;
    let auth = Auth::new(address, &listen.audience, tokens, ui)?;
    let listener = bind(address)?;
    // The owner's dashboard also opens on a project that is broken, and shows what is wrong.
    let skills = Router::new(cx).and_then(|mut router| router.refresh().map(|()| router.skills()));
    let links = auth.links(listener.local_addr()?, if is_team { skills? } else { skills.unwrap_or_default() });

    let [(finders, searches), (loaders, loads), (reporters, reports)] = [(); 3].map(|()| worker_pool::open());
    let (statuses, writer_status) = watch::channel(WriterStatus::default());
    let recorder = writer.clone().map(|writer| EventWriter { writer, writer_status });
    let server = Server {
        services: Arc::new(Services { finders, loaders, reporters, recorder, metrics: Default::default() }),
        blocking_pool: BlockingPool::new(settings.clone()),
        slow_pool: BlockingPool::new(settings.clone()),
        change_pool: BlockingPool::new(settings.clone()),
        memos: Default::default(),
        project: cx.scope().project.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        auth,
    };
    let cores = if is_team { std::thread::available_parallelism().map_or(1, NonZero::get) } else { 1 };
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(cores).enable_all().build()?;
    let embedding = BackgroundEmbedder::start(settings.clone());
    let work = &|jobs: &worker_pool::Jobs, embedding| {
        let cx = &Context::new(settings.clone(), &Unattended);
        let router = || match &writer {
            Some(writer) => Router::recording_to(UsageLog::buffered(cx, writer)?),
            None => Router::new(cx),
        };
        jobs.work_through(router, embedding, ui).unwrap_or_else(|error| ui.notice(&error.to_string()));
    };
    std::thread::scope(|threads| {
        if let Some((writer, usage_store)) = writer.as_deref().zip(usage_store.as_deref()) {
            threads.spawn(|| record(writer, usage_store, &statuses, ui));
        }
        let served = std::thread::scope(|workers| {
            let services = [(&searches, Some(&embedding), cores), (&loads, None, LOADERS), (&reports, None, REPORTERS)];
            for (jobs, embedding, count) in services {
                for _ in 0..if is_team { count } else { 1 } {
                    workers.spawn(move || work(jobs, embedding));
                }
            }
            let server = Arc::new(server);
            if !is_team {
                // The first page needs it, and a browser takes a while to start.
                let server = Arc::clone(&server);
                runtime.spawn(async move { server.matrix(false).await });
            }
            let served = runtime.block_on(connections::accept(listener, server, || announce(&links)));
            // The worker pools close as the last task lets go of the server.
            runtime.shutdown_timeout(LAST_WORK);
            served
        });
        writer.iter().for_each(|writer| writer.close());
        served
    })
}

/// Runs the batch writer, and tells the operator when the database goes and comes back.
fn record(writer: &BatchWriter, usage_store: &dyn UsageStore, statuses: &watch::Sender<WriterStatus>, ui: &dyn Ui) {
    writer.run(usage_store, |writer_status| {
        match (writer_status.fault.clone(), statuses.send_replace(writer_status).fault) {
            (Some(fault), None) => ui.notice(&format!("{fault}; finding goes on, and reports are refused")),
            (None, Some(_)) => ui.notice("the database is back"),
            _ => {}
        }
    });
    let WriterStatus { queued, written, dropped, .. } = writer.writer_status();
    let lost = (queued - written + dropped) as usize;
    if lost > 0 {
        ui.notice(&format!("{} of finding and loading could not be written; none is an outcome", count(lost, "event")));
    }
}

type Shared = State<Arc<Server>>;
