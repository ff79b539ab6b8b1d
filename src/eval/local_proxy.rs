//! Runs the real proxy on a loopback port of this process, so that what is measured is what clients get.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use url::Url;

use super::Mode;
use crate::{
    client::Client,
    config::{Config, Limits, Profile},
    engine::Engine,
    server::{self, Api, Routes},
};

/// Serves until the process ends, and gives the base URL.
pub(crate) async fn serve_locally(routes: Routes) -> anyhow::Result<Url> {
    let (listener, address) = server::bind(([127, 0, 0, 1], 0).into())?;
    tokio::spawn(server::serve(listener, routes, Limits::default(), CancellationToken::new()));
    Ok(format!("http://{address}/v1").parse()?)
}

/// A proxy whose only model has the mode's name and settings.
pub(super) async fn start_mode(mode: Mode, base: &Profile, config: &Config, engine: &Engine) -> anyhow::Result<Client> {
    let (profiles, search) = ([(mode.name(), mode.profile(base))].into(), mode.search(config.search));
    start_proxy(Config { profiles, search, ..config.clone() }, engine.searching_with(search)).await
}

pub(crate) async fn start_proxy(mut config: Config, engine: Engine) -> anyhow::Result<Client> {
    // A random key keeps other users of the machine from calling this port.
    let key = uuid::Uuid::new_v4().to_string().parse().ok();
    config.api_key.clone_from(&key);
    let url = serve_locally(Api::new(Arc::new(config), engine)?.routes).await?;
    Ok(Client { http: crate::http::http_client().no_proxy().build()?, url, key })
}
