//! `throughline backup`.

use std::{
    path::{Path, is_separator},
    time::SystemTime,
};

use bytesize::ByteSize;
use throughline::{SqliteStore, store::Backup};

use crate::config::Config;

pub(crate) fn back_up(config: Option<&Path>, target: &Path) -> anyhow::Result<()> {
    let config = Config::load_keys(config, |key| matches!(key, "data_dir" | "cluster"))?;
    #[cfg(feature = "cluster")]
    anyhow::ensure!(
        config.cluster()?.is_none(),
        "this config's store is PostgreSQL: back it up with `pg_dump -Fc -n throughline -f FILE URL`"
    );
    let file = if target.is_dir() || target.to_string_lossy().ends_with(is_separator) {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(['-', ':'], "");
        target.join(format!("throughline-{time}.db"))
    } else {
        target.into()
    };
    let Backup { conversations, bytes } = SqliteStore::back_up(config.data_dir(), &file)?;
    println!("Wrote and verified {}: {conversations} conversations in {}.", file.display(), ByteSize(bytes));
    Ok(())
}
