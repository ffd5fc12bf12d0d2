//! A loopback relay between two of a test's programs, which the test can cut.

use std::{
    io,
    sync::{Arc, Mutex},
};

use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::block_on;

pub struct Relay {
    pub address: String,
    cut: Arc<Mutex<CancellationToken>>,
    listening: tokio::task::AbortHandle,
}

impl Relay {
    /// Passes every byte on.
    pub fn to(target: String) -> Self {
        Self::serving(move |mut client| {
            let target = target.clone();
            async move { tokio::io::copy_bidirectional(&mut client, &mut connect(&target).await?).await.map(drop) }
        })
    }

    /// `serve` gets each connection.
    pub fn serving<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let cut = Arc::<Mutex<CancellationToken>>::default();
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, current) = (listener.local_addr().unwrap().to_string(), cut.clone());
        let listen = async move {
            while let Ok((client, _)) = listener.accept().await {
                let _ = client.set_nodelay(true);
                tokio::spawn(current.lock().unwrap().clone().run_until_cancelled_owned(serve(client)));
            }
        };
        Self { address, cut, listening: block_on(async { tokio::spawn(listen).abort_handle() }) }
    }

    /// Drops every connection, and each new one, until [`Self::restore`].
    pub fn cut(&self) {
        self.cut.lock().unwrap().cancel();
    }

    /// Also drops every connection that is open.
    pub fn restore(&self) {
        std::mem::take(&mut *self.cut.lock().unwrap()).cancel();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.listening.abort();
    }
}

pub async fn connect(target: &str) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(target).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
