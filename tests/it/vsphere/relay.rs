//! A loopback relay between the agent and its simulator, which a test can cut.

use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::support::block_on;

pub struct Relay {
    pub address: String,
    cut: Arc<Mutex<CancellationToken>>,
    listening: tokio::task::AbortHandle,
}

impl Relay {
    pub fn to(target: String) -> Self {
        let cut = Arc::<Mutex<CancellationToken>>::default();
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, current) = (listener.local_addr().unwrap().to_string(), cut.clone());
        let listen = async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (target, cut) = (target.clone(), current.lock().unwrap().clone());
                tokio::spawn(cut.run_until_cancelled_owned(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
                }));
            }
        };
        Self { address, cut, listening: block_on(async { tokio::spawn(listen).abort_handle() }) }
    }

    /// Drops every connection, and each new one, until [`Self::restore`].
    pub fn cut(&self) {
        self.cut.lock().unwrap().cancel();
    }

    pub fn restore(&self) {
        *self.cut.lock().unwrap() = CancellationToken::new();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.listening.abort();
    }
}
