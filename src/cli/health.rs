//! `health`: asks the proxy on this machine whether it is up, for a container that has no curl.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{anyhow, ensure};

use crate::{
    config::Config,
    http::{http_client, root_cause},
};

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address that `serve` listens on [default: the settings file's, or 127.0.0.1:8787]
    #[arg(long, env = "RAGSPLICE_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The settings file
    #[arg(long, env = "RAGSPLICE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also require that the documents can be found
    #[arg(long)]
    ready: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let mut address = match args.listen {
        Some(address) => address,
        None => args.config.as_deref().map(Config::read).transpose()?.unwrap_or_default().listen,
    };
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() });
    }
    let url = format!("http://{address}/{}", if args.ready { "readyz" } else { "healthz" });
    let response = http_client().no_proxy().timeout(TIMEOUT).build()?.get(&url).send().await;
    let status = response.map_err(|error| anyhow!("cannot reach {url}: {}", root_cause(error)))?.status();
    ensure!(status.is_success(), "{url} answered {status}");
    Ok(())
}
