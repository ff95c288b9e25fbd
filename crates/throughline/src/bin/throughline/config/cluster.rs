//! `[cluster]`.

use std::{path::PathBuf, time::Duration};

use serde::Deserialize;
use throughline::{cluster::NatsSettings, store::PostgresOptions};
use toml::Spanned;

use super::{
    Config,
    values::{Count, Parsed, Wait},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClusterTable {
    postgres: Spanned<String>,
    postgres_connections: Option<Count>,
    lease: Option<Spanned<Parsed<Wait>>>,
    nats: Option<Spanned<String>>,
    nats_prefix: Option<Spanned<String>>,
    nats_credentials: Option<Spanned<PathBuf>>,
    nats_ca: Option<Spanned<PathBuf>>,
    nats_certificate: Option<Spanned<PathBuf>>,
    nats_key: Option<Spanned<PathBuf>>,
}

pub(crate) struct Cluster<'a> {
    pub(crate) postgres: &'a str,
    pub(crate) options: PostgresOptions,
    pub(crate) nats: Option<NatsSettings>,
}

impl Config {
    pub(crate) fn cluster(&self) -> anyhow::Result<Option<Cluster<'_>>> {
        let Some(table) = &self.keys.cluster else { return Ok(None) };
        let postgres = table.postgres.get_ref().trim();
        if !["postgres://", "postgresql://"].iter().any(|scheme| postgres.starts_with(scheme)) {
            return Err(self.source.fault(&table.postgres, "postgres: it must be a URL that begins with postgres://"));
        }
        let mut options = PostgresOptions { is_alone: table.nats.is_none(), ..PostgresOptions::default() };
        options.connections = table.postgres_connections.map_or(options.connections, Count::get);
        if let Some(lease) = &table.lease {
            options.lease = lease.get_ref().0.0;
            if !(Duration::from_millis(500)..=Duration::from_secs(60)).contains(&options.lease) {
                return Err(self.source.fault(lease, "lease: it must be from 500ms to 60s"));
            }
        }
        Ok(Some(Cluster { postgres, options, nats: self.nats(table)? }))
    }

    fn nats(&self, table: &ClusterTable) -> anyhow::Result<Option<NatsSettings>> {
        let files = [&table.nats_credentials, &table.nats_ca, &table.nats_certificate, &table.nats_key];
        let Some(urls) = &table.nats else {
            let stray = |span| self.source.fault_at(span, "this key needs `nats`, the server's URL");
            let first = files
                .into_iter()
                .flatten()
                .map(Spanned::span)
                .chain(table.nats_prefix.iter().map(Spanned::span))
                .next();
            return first.map_or(Ok(None), |span| Err(stray(span)));
        };
        let mut nats =
            NatsSettings::new(urls.get_ref()).map_err(|fault| self.source.fault(urls, format!("nats: {fault}")))?;
        if let Some(prefix) = &table.nats_prefix {
            nats = nats
                .prefix(prefix.get_ref())
                .map_err(|fault| self.source.fault(prefix, format!("nats_prefix: {fault}")))?;
        }
        let existing = |file: &Spanned<PathBuf>| {
            let path = self.resolve(file.get_ref());
            let missing = |error| self.source.fault(file, format!("cannot read {}: {error}", path.display()));
            std::fs::File::open(&path).map(|_| path.clone()).map_err(missing)
        };
        nats.credentials = table.nats_credentials.as_ref().map(existing).transpose()?;
        nats.ca = table.nats_ca.as_ref().map(existing).transpose()?;
        nats.identity = match (&table.nats_certificate, &table.nats_key) {
            (Some(certificate), Some(key)) => Some((existing(certificate)?, existing(key)?)),
            (Some(one), None) | (None, Some(one)) => {
                Err(self.source.fault(one, "give both `nats_certificate` and `nats_key`"))?
            }
            (None, None) => None,
        };
        Ok(Some(nats))
    }
}
