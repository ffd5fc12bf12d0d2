//! Follows the server: a fresh picture after each change, and the reason while there is none.

use std::time::Duration;

use futures::{Stream, stream};
use jiff::Timestamp;
use tokio::time::sleep;

use super::state::{Estate, Event};
use crate::{
    client::Client,
    model::api::{Filter, Kind, Position, Refusal},
};

/// The least time between two pictures, however busy the server is.
const PACE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(1);

pub(super) fn updates(client: Client) -> impl Stream<Item = Event> {
    stream::unfold((client, Position::default(), Duration::ZERO), async |(client, position, pause)| {
        sleep(pause).await;
        Some(match next(&client, position).await {
            Ok((estate, position)) => (Event::Loaded(estate), (client, position, PACE)),
            Err(refusal) => (Event::Lost(refusal.message), (client, Position::default(), RETRY)),
        })
    })
}

async fn next(client: &Client, since: Position) -> Result<(Estate, Position), Refusal> {
    let (position, all) = (client.changes(since).await?, Filter::default());
    let estate = Estate {
        systems: client.list(Kind::LiveSystem, &all).await?,
        fractals: client.list(Kind::Fractal, &all).await?,
        offers: client.list(Kind::Offer, &all).await?,
        drift: client.list(Kind::Drift, &all).await?,
        read_at: Timestamp::now(),
    };
    Ok((estate, position))
}
