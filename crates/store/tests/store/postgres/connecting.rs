//! URLs, TLS, migrations, and nodes that have to be alone.

use throughline_services::{Certificates, Port};

use super::*;

async fn complaint(url: &str) -> String {
    let error = PostgresStore::check(url).await.unwrap_err();
    format!("{error} {error:?}")
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn nodes_that_start_at_once_migrate_once_and_agree_on_a_secret() {
    let server = Postgres::start_with(&[("default_transaction_isolation", "serializable")]).await;
    let start = async |n: u8| {
        let _node = node(&server).await;
        PostgresStore::secret(&server.url(), "s", &format!("\0{n}")).await.unwrap()
    };
    let secrets = join_all((0..6).map(start)).await;
    assert_eq!(secrets, vec![PostgresStore::secret(&server.url(), "s", "late").await.unwrap(); 6]);
    assert_eq!(PostgresStore::secret(&server.url(), "other", "new").await.unwrap(), "new");
    PostgresStore::check(&server.url()).await.unwrap();
    assert_eq!(server.sql("SELECT count(*) FROM throughline.nodes").await, "6");
    assert_eq!(server.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").await, "0");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_needs_only_its_schema() {
    let server = Postgres::start().await;
    server.sql("CREATE ROLE app LOGIN PASSWORD 'p'").await;
    let url = format!("postgres://app:p@127.0.0.1:{}/postgres", server.port());
    assert!(complaint(&url).await.contains("permission denied"));
    server.sql("CREATE SCHEMA throughline AUTHORIZATION app").await;
    let one = PostgresStore::connect(&url, PostgresOptions::default()).await.unwrap();
    fill(&one, &key("ada", "a")).await;
    assert_eq!(one.length(&key("ada", "a")).await, Ok(3));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_format_is_refused_untouched() {
    let server = Postgres::start_with(&[("autovacuum", "off")]).await;
    PostgresStore::check(&server.url()).await.unwrap();
    server.sql("UPDATE throughline.format SET version = 99").await;
    // Any write, even one that is rolled back, takes a transaction id.
    let next_transaction = || server.sql("SELECT pg_snapshot_xmax(pg_current_snapshot())");
    let before = next_transaction().await;
    let refusal = PostgresStore::connect(&server.url(), PostgresOptions::default()).await.err().unwrap();
    assert!(refusal.to_string().contains("format version 99"));
    assert!(PostgresStore::check(&server.url()).await.is_err());
    assert!(PostgresStore::secret(&server.url(), "new", "secret").await.is_err());
    assert_eq!(next_transaction().await, before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn errors_name_their_cause_and_never_the_password() {
    let (server, closed) = (Postgres::start().await, Port::reserve());
    let (port, closed) = (server.port(), closed.number());
    for (url, cause) in [
        (format!("postgres://throughline:hunter2@127.0.0.1:{port}/postgres"), "password authentication failed"),
        (format!("postgres://throughline:hunter2@127.0.0.1:{closed}/postgres"), "refused"),
        (format!("postgres://throughline:hunter2@127.0.0.1:{port}/postgres?sslmode=maybe"), "maybe"),
        (format!("mysql://throughline:hunter2@127.0.0.1:{port}/postgres"), "postgres://"),
        (format!("postgres://localhost:{port}/hunter2@127.0.0.1:{port}/postgres"), "percent-encoded"),
        ("postgres://throughline:hunter2@127.0.0.1:port".into(), "invalid port"),
    ] {
        let complaint = complaint(&url).await;
        assert!(complaint.contains(cause) && !complaint.contains("hunter2"), "{complaint}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_is_verified_against_the_authority_in_the_url() {
    let (right, wrong) = (Certificates::generate(), Certificates::generate());
    let server = Postgres::start_tls(&right).await;
    let url = |trusted: &Certificates| {
        format!("{}?sslmode=verify-full&sslrootcert={}", server.url(), trusted.authority.display())
    };
    let one = PostgresStore::connect(&url(&right), PostgresOptions::default()).await.unwrap();
    fill(&one, &key("ada", "a")).await;
    assert!(complaint(&url(&wrong)).await.contains("certificate"));
    assert!(complaint(&format!("{}?sslmode=disable", server.url())).await.contains("no encryption"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_lone_node_has_no_neighbour_but_outwaits_a_dead_one() {
    let server = Postgres::start().await;
    let start = async |is_alone| {
        PostgresStore::connect(&server.url(), PostgresOptions { lease: 2 * SHORT, is_alone, connections: 3 }).await
    };
    let is_refused = async |is_alone| start(is_alone).await.is_err_and(|error| error.to_string().contains("need NATS"));
    let in_cluster = start(false).await.unwrap();
    assert!(is_refused(true).await);
    in_cluster.resign().await.unwrap();

    let (first, second) = tokio::join!(start(true), start(true));
    assert!(first.is_ok() != second.is_ok());
    let lone = first.or(second).unwrap();
    assert!(is_refused(false).await);
    append(&lone, &key("ada", "a"), 0, &[said("1", "hi")], Head { unfinished: true, ..head() }).await;
    drop(lone);
    assert_eq!(start(true).await.unwrap().unfinished().await.unwrap(), [key("ada", "a")]);
}
