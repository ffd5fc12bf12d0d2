//! An HTTPS proxy between an agent and its infrastructure, which sees each call and can spoil it.
//!
//! It has the peer's own certificate, so the agent is configured as ever but for the port.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum_server::{
    accept::Accept,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use reqwest::{Certificate, Client, Method, Response};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::json;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::victim::{Life, Victim};
use crate::support::{block_on, eventually, relay::Relay};

pub struct Peer {
    pub address: String,
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub classify: fn(&Request) -> Call,
}

pub struct Request {
    pub method: Method,
    /// The path and the query.
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub class: Class,
    /// As in `PATCH services`, or `CloneVM_Task`.
    pub kind: String,
    /// What it is about. It is the same when the call is made again.
    pub subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Watch,
    /// What a watch starts from, where that can be told from other reads.
    List,
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// In place of the peer's answer. A watch that is open already is cut.
    Status(u16),
    /// The connection ends before the peer has the call.
    Cut,
    /// It ends after the peer has answered, and before any of that is passed on.
    LostReply,
    /// It ends in the middle of the reply, or of a watch's next event.
    HalfReply,
    /// The call waits for [`Proxy::heal`].
    Hang,
    /// From its next event on, a watch says nothing and stays open.
    Silence,
    /// In place of its next event, a watch of Kubernetes says that its version is too old.
    Expiry,
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    served: Vec<(Fault, Call)>,
    healed: CancellationToken,
    /// Hanging calls and silent watches that the agent stopped waiting for.
    abandoned: usize,
}

struct Shared {
    peer: Peer,
    http: Client,
    victim: Arc<Victim>,
    state: Mutex<State>,
}

pub struct Proxy {
    pub relay: Relay,
    shared: Arc<Shared>,
}

trait Wire: AsyncBufRead + AsyncWrite + Unpin {}
impl<T: AsyncBufRead + AsyncWrite + Unpin> Wire for T {}

impl Proxy {
    pub fn before(peer: Peer) -> Self {
        let authorities = Certificate::from_pem_bundle(&std::fs::read(&peer.authority).unwrap()).unwrap();
        let http = block_on(async { Client::builder().no_proxy().tls_certs_only(authorities).build().unwrap() });
        let chain = CertificateDer::pem_file_iter(&peer.certificate).unwrap().map(Result::unwrap).collect();
        let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = tls.with_single_cert(chain, PrivateKeyDer::from_pem_file(&peer.key).unwrap()).unwrap();
        let acceptor = RustlsAcceptor::new(RustlsConfig::from_config(tls.into()));
        let shared = Arc::new(Shared { peer, http, victim: Arc::default(), state: Mutex::default() });
        let serving = shared.clone();
        let relay = Relay::serving(move |client| {
            let (shared, acceptor, life) = (serving.clone(), acceptor.clone(), serving.victim.life());
            async move {
                let mut client = BufReader::new(acceptor.accept(client, ()).await?.0);
                loop {
                    shared.exchange(&mut client, life).await?;
                }
            }
        });
        Self { relay, shared }
    }

    /// Once it has a process, each write is a crash.
    pub fn victim(&self) -> &Victim {
        &self.shared.victim
    }

    /// `rule` is asked about each call, and about each event of a watch. What was served before is forgotten.
    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.shared.state.lock().unwrap() = State { rule: Some(Box::new(rule)), ..State::default() };
    }

    pub fn heal(&self) {
        let mut state = self.shared.state.lock().unwrap();
        state.rule = None;
        state.healed.cancel();
    }

    pub fn served(&self) -> Vec<(Fault, Call)> {
        self.shared.state.lock().unwrap().served.clone()
    }

    #[track_caller]
    pub fn wait_until_served(&self, enough: impl Fn(&[(Fault, Call)]) -> bool) {
        eventually("the fault served", || self.served(), |served| enough(served));
    }

    pub fn abandoned(&self) -> usize {
        self.shared.state.lock().unwrap().abandoned
    }
}

impl Shared {
    fn fault(&self, call: &Call) -> Option<Fault> {
        self.state.lock().unwrap().rule.as_mut()?(call)
    }

    fn note(&self, fault: Fault, call: &Call) {
        self.state.lock().unwrap().served.push((fault, call.clone()));
    }

    /// An error ends the connection.
    async fn exchange(&self, client: &mut impl Wire, life: Life) -> io::Result<()> {
        let request = read(client).await?;
        let call = (self.peer.classify)(&request);
        if call.class == Class::Write && self.victim.is_armed() {
            let write = async { self.forward(&request).await?.bytes().await.map(drop).map_err(io::Error::other) };
            return Err(self.victim.crash_around(life, &format!("{} {}", call.kind, call.subject), write).await);
        }
        let fault = self.fault(&call);
        match fault {
            Some(fault @ Fault::Status(code)) => {
                self.note(fault, &call);
                let text = "the proxy turns this call away";
                let head = format!("HTTP/1.1 {code} Fault\r\nRetry-After: 1\r\nContent-Length: {}", text.len());
                return send(client, format!("{head}\r\n\r\n{text}").as_bytes()).await;
            }
            Some(Fault::Cut) => return self.end(Fault::Cut, &call),
            Some(Fault::Hang) => {
                let healed = self.state.lock().unwrap().healed.clone();
                self.note(Fault::Hang, &call);
                self.hold(client, healed.cancelled()).await?;
            }
            _ => {}
        }
        let reply = unless_gone(client, self.forward(&request)).await??;
        self.pass_on(client, reply, &call, fault).await
    }

    async fn pass_on(
        &self,
        client: &mut impl Wire,
        mut reply: Response,
        call: &Call,
        fault: Option<Fault>,
    ) -> io::Result<()> {
        if fault == Some(Fault::LostReply) {
            return self.end(Fault::LostReply, call);
        }
        let mut head = format!("HTTP/1.1 {}\r\nTransfer-Encoding: chunked\r\n", reply.status());
        for (name, value) in reply.headers().iter().filter(|(name, _)| !is_framing(name.as_str())) {
            head += &format!("{name}: {}\r\n", value.to_str().unwrap());
        }
        send(client, (head + "\r\n").as_bytes()).await?;
        while let Some(piece) = unless_gone(client, reply.chunk()).await?.map_err(io::Error::other)? {
            match if call.class == Class::Watch { self.fault(call) } else { fault } {
                Some(Fault::HalfReply) => {
                    send(client, &chunk(&piece[..piece.len().div_ceil(2)])).await?;
                    return self.end(Fault::HalfReply, call);
                }
                Some(Fault::Silence) => {
                    self.note(Fault::Silence, call);
                    return self.hold(client, std::future::pending()).await;
                }
                Some(Fault::Expiry) => {
                    let status = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410});
                    let event = format!("{}\n", json!({"type": "ERROR", "object": status}));
                    send(client, &chunk(event.as_bytes())).await?;
                    self.note(Fault::Expiry, call);
                    break;
                }
                Some(Fault::Status(_) | Fault::Cut) => return self.end(Fault::Cut, call),
                _ => send(client, &chunk(&piece)).await?,
            }
        }
        if fault == Some(Fault::HalfReply) && call.class != Class::Watch {
            // The reply was empty.
            return self.end(Fault::HalfReply, call);
        }
        send(client, &chunk(b"")).await
    }

    async fn hold(&self, client: &mut impl Wire, until: impl Future<Output = ()>) -> io::Result<()> {
        unless_gone(client, until).await.inspect_err(|_| self.state.lock().unwrap().abandoned += 1)
    }

    fn end(&self, fault: Fault, call: &Call) -> io::Result<()> {
        self.note(fault, call);
        Err(io::ErrorKind::ConnectionAborted.into())
    }

    async fn forward(&self, request: &Request) -> io::Result<Response> {
        let url = format!("https://{}{}", self.peer.address, request.target);
        let mut copy = self.http.request(request.method.clone(), url).body(request.body.clone());
        for (name, value) in request.headers.iter().filter(|(name, _)| !is_framing(name)) {
            copy = copy.header(name, value);
        }
        copy.send().await.map_err(io::Error::other)
    }
}

fn is_framing(header: &str) -> bool {
    ["host", "connection", "content-length", "transfer-encoding"].contains(&header)
}

async fn read(client: &mut impl Wire) -> io::Result<Request> {
    let mut lines = Vec::new();
    while let Some(line) = (&mut *client).lines().next_line().await?.filter(|line| !line.is_empty()) {
        lines.push(line);
    }
    let Some((method, target)) = lines.first().and_then(|line| line.strip_suffix(" HTTP/1.1")?.split_once(' ')) else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
    let headers = Vec::from_iter(headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())));
    let length = headers.iter().find(|(name, _)| name == "content-length").map_or(0, |(_, it)| it.parse().unwrap());
    let mut body = vec![0; length];
    client.read_exact(&mut body).await?;
    let body = String::from_utf8(body).unwrap();
    Ok(Request { method: method.parse().unwrap(), target: target.to_owned(), headers, body })
}

/// A client says nothing while it waits, so whatever comes from it is its end.
async fn unless_gone<T>(client: &mut impl Wire, work: impl Future<Output = T>) -> io::Result<T> {
    tokio::select! {
        done = work => Ok(done),
        _ = client.fill_buf() => Err(io::ErrorKind::ConnectionReset.into()),
    }
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

async fn send(client: &mut impl Wire, bytes: &[u8]) -> io::Result<()> {
    client.write_all(bytes).await?;
    client.flush().await
}
