//! `extract`: a system's own Blueprint as a Fractal.

use super::{Failure, print};
use crate::{
    cli::{args::Extract, change, output::yaml},
    client::Client,
    compiler::{self, Lift},
    model::{api::Kind, json, names::FractalRef, status::SystemView},
};

pub async fn extract(
    client: &Client,
    Extract { system, group, name, version, owner, inputs }: Extract,
) -> Result<(), Failure> {
    let SystemView { document, .. } =
        client.get(Kind::LiveSystem, &change::system(client, &system, group).await?).await?;
    let name = FractalRef { group: owner.unwrap_or_else(|| document.metadata.group.clone()), name, version };
    let lifts = Vec::from_iter(inputs.into_iter().map(|(input, path)| Lift { input, path }));
    let (fractal, moved) = compiler::extract(&document, &name, &lifts)?;
    print(format!("{}---\n{}", yaml(&json(fractal))?, yaml(&json(moved))?))
}
