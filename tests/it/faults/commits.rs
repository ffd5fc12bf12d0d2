//! A relay between a server and its PostgreSQL, which makes a crash of each `COMMIT`.

use std::{
    io,
    sync::{Arc, LazyLock},
};

use regex::bytes::Regex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::victim::{Life, Victim};
use crate::support::{
    postgres::Postgres,
    relay::{Relay, connect},
};

/// What a heartbeat writes. An agent that never hears an answer to one gets no lease, so only the first is a crash.
const PULSE: &str = "pulse";

pub struct Commits {
    pub victim: Arc<Victim>,
    relay: Relay,
    postgres: Postgres,
}

impl Commits {
    pub fn start() -> Self {
        let (postgres, victim) = (Postgres::start(), Arc::<Victim>::default());
        // Without TLS, so that the relay can read; and without the cost of a password at each restart.
        let access = postgres.lab.path("postgres/data/pg_hba.conf");
        std::fs::write(&access, std::fs::read_to_string(&access).unwrap() + "hostnossl store all 127.0.0.1/32 trust\n")
            .unwrap();
        postgres.admin("postgres").sql("SELECT pg_reload_conf(); CREATE DATABASE store");
        let (target, serving) = (format!("127.0.0.1:{}", postgres.port()), victim.clone());
        let relay = Relay::serving(move |server| serve(server, target.clone(), serving.clone(), serving.life()));
        Self { victim, relay, postgres }
    }

    /// The server's `--store`.
    pub fn store(&self) -> String {
        format!("postgres://postgres@{}/store?sslmode=disable", self.relay.address)
    }

    pub fn revision(&self) -> String {
        self.postgres.admin("store").sql("SELECT revision FROM fractald.head FOR UPDATE")
    }

    /// The kind of each record that was written since, but for heartbeats.
    pub fn written_since(&self, revision: &str) -> Vec<String> {
        let keys = "SELECT revision, split_part(convert_from(unnest(keys), 'UTF8'), '/', 1) AS kind FROM fractald.log";
        let query = format!("SELECT kind FROM ({keys}) log WHERE revision > {revision} AND kind <> '{PULSE}'");
        self.postgres.admin("store").sql(&query).lines().map(str::to_owned).collect()
    }
}

async fn serve(mut server: TcpStream, target: String, victim: Arc<Victim>, life: Life) -> io::Result<()> {
    let mut database = connect(&target).await?;
    let (mut transaction, mut asked, mut answered) = (Vec::new(), vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = database.read(&mut answered) => server.write_all(some(&answered, length?)?).await?,
            length = server.read(&mut asked) => {
                let bytes = some(&asked, length?)?;
                // The server waits for each answer, so this statement comes alone.
                if bytes == b"Q\0\0\0\x0bCOMMIT\0" {
                    let kinds = kinds(&std::mem::take(&mut transaction));
                    let is_routine = kinds.iter().all(|kind| kind == PULSE && victim.has_passed(PULSE));
                    if victim.is_armed() && !is_routine {
                        return Err(victim.crash_around(life, &kinds.join(" "), commit(&mut database, bytes)).await);
                    }
                } else {
                    transaction.extend(bytes);
                }
                database.write_all(bytes).await?;
            }
        }
    }
}

fn some(buffer: &[u8], length: usize) -> io::Result<&[u8]> {
    if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(&buffer[..length]) }
}

async fn commit(database: &mut TcpStream, statement: &[u8]) -> io::Result<()> {
    database.write_all(statement).await?;
    let mut answer = [0; 12];
    database.read_exact(&mut answer).await?;
    assert_eq!(&answer, b"C\0\0\0\x0bCOMMIT\0");
    Ok(())
}

/// The kind of each record that a transaction writes, from the keys that it sends for the store's log. Whole keys would
/// not do, since a new system gets another uid at each attempt.
fn kinds(transaction: &[u8]) -> Vec<String> {
    static STATEMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s-u)INSERT INTO fractald\.log.*?S\x00\x00\x00\x04").unwrap());
    static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\x00\x00\x00[^\x00]([a-z]+)/").unwrap());
    let keys = STATEMENT.find_iter(transaction).flat_map(|values| KEY.captures_iter(values.as_bytes()));
    keys.map(|key| String::from_utf8_lossy(&key[1]).into_owned()).collect()
}
