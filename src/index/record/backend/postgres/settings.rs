//! How a connection is made: the URL with its TLS mode, and what is set on every connection.

use std::{sync::Arc, time::Duration};

use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tokio_postgres::config::{Config, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::index::{StoreError, record::sql::Result};

pub(super) const CHANNEL: &str = "ragsplice";
/// Run on every connection. The time-outs keep a frozen instance from holding the write lock. Sequential scans are off
/// because every query has an index, and a plan made while a table was empty would go on scanning it.
pub(super) const SET_UP: &str = "SET search_path = ragsplice; SET lock_timeout = '60s';
    SET idle_in_transaction_session_timeout = '30s'; SET enable_seqscan = off; SET jit = off";

#[derive(Clone)]
pub(super) struct Address {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    /// How long the server may stay silent before it counts as down.
    pub timeout: Duration,
}

impl Address {
    pub(super) fn parse(url: &str, timeout: Duration) -> Result<Self> {
        let (mut config, roots) = split(url).map_err(|fix| StoreError::Record(format!("database.url: {fix}")))?;
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_application_name().is_none() {
            config.application_name("ragsplice");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(timeout);
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls(roots).map_err(StoreError::Record)?), timeout })
    }
}

/// Which certificates the server's is checked against.
enum Roots {
    None,
    System,
    File(String),
}

/// The driver knows neither the modes that verify nor `sslrootcert`, so they are taken out for it.
fn split(url: &str) -> std::result::Result<(Config, Roots), String> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err("write it as postgres://USER:PASSWORD@HOST:5432/DATABASE".into());
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (ours, others): (Vec<_>, Vec<_>) =
        query.split('&').partition(|it| it.starts_with("sslmode=") || it.starts_with("sslrootcert="));
    let field = |name: &str| {
        ours.iter().find_map(|it| it.strip_prefix(name)).map(|it| percent_decode_str(it).decode_utf8_lossy())
    };
    let mut config: Config = format!("{base}?{}", others.join("&")).parse().map_err(|error| cause(&error))?;
    let roots =
        field("sslrootcert=").map(|file| if file == "system" { Roots::System } else { Roots::File(file.into()) });
    let (mode, roots) = match (field("sslmode=").as_deref(), roots) {
        (Some("disable"), _) => (SslMode::Disable, Roots::None),
        (Some("verify-ca" | "verify-full"), None) => (SslMode::Require, Roots::System),
        (None | Some("require" | "verify-ca" | "verify-full"), Some(roots)) => (SslMode::Require, roots),
        (Some("require"), None) => (SslMode::Require, Roots::None),
        (None | Some("allow" | "prefer"), roots) => (SslMode::Prefer, roots.unwrap_or(Roots::None)),
        (Some(_), _) => return Err("`sslmode` must be disable, prefer, require or verify-full".into()),
    };
    config.ssl_mode(mode);
    Ok((config, roots))
}

fn tls(roots: Roots) -> std::result::Result<ClientConfig, String> {
    #[expect(deprecated, reason = "ring is the only provider that the crate builds")]
    let provider = Arc::new(crypto::ring::default_provider());
    let unchecked = Unchecked(provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|it| it.to_string())?;
    let certificates = match roots {
        Roots::None => {
            return Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(unchecked)).with_no_client_auth());
        }
        Roots::System => rustls_native_certs::load_native_certs().certs,
        Roots::File(file) => CertificateDer::pem_file_iter(&file)
            .and_then(Iterator::collect)
            .map_err(|error| format!("{file}: {error}"))?,
    };
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    Ok(builder.with_root_certificates(store).with_no_client_auth())
}

/// The server's own message, without the detail, which may quote a row.
pub(super) fn cause(error: &tokio_postgres::Error) -> String {
    let inner = std::error::Error::source(error).map(|inner| format!("{error}: {inner}"));
    error.as_db_error().map(|error| error.message().to_owned()).or(inner).unwrap_or_else(|| error.to_string())
}

/// As in libpq, `prefer` and `require` encrypt without asking who the server is.
#[derive(Debug)]
struct Unchecked(WebPkiSupportedAlgorithms);

type Checked<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Unchecked {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Checked<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
