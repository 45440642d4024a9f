//! What every command shares.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::env::Env;
use crate::base::event::{Event, Reporter};
use crate::io::net::Net;
use crate::io::registry::Registries;
use crate::io::store::Store;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Settings {
    /// The project [default: the one around the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// Where to keep downloads and compressed pieces [default: RKE2_XTASK_CACHE, or ~/.cache/rke2-xtask]
    #[arg(long, global = true, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
    /// Open no network connection, and let no started program open one
    #[arg(long, global = true)]
    pub offline: bool,
    /// RKE2's registries.yaml: mirrors, rewrites, logins and CAs
    #[arg(long, global = true, value_name = "FILE")]
    pub registries: Option<PathBuf>,
}

/// The settings, the environment and the listener of one run.
pub struct Session {
    pub(crate) settings: Settings,
    pub(crate) env: Env,
    pub(crate) report: Reporter,
    pub(crate) store: Arc<Store>,
    pub(crate) net: Arc<Net>,
    pub(crate) registries: Registries,
}

impl Session {
    /// Reads the process environment. `observer` is called from many threads.
    pub fn new(settings: Settings, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let env = Env::from_process();
        let default_cache = || Some(env.folder("XDG_CACHE_HOME", ".cache")?.join("rke2-xtask"));
        let cache = settings.cache_dir.clone().or_else(|| env.path("RKE2_XTASK_CACHE")).or_else(default_cache);
        let (store, report) = (Arc::new(Store::new(cache)), Reporter::new(observer));
        let net = Arc::new(Net::new(settings.offline, &env, Arc::clone(&store), report.clone()));
        let registries = Registries::new(Arc::clone(&net), env.clone(), settings.registries.clone());
        Self { settings, env, report, store, net, registries }
    }
}
