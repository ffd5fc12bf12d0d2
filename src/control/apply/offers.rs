//! A site's own Offers.

use super::Applying;
use crate::{
    catalog::Offer,
    control::{
        Result,
        records::{self, ALL},
        sources,
    },
    model::{
        api::Verb,
        documents::{Manifest, OfferDocument},
        problem::Path,
        source::Origin,
    },
};

impl<'a> Applying<'a> {
    /// Returns those that were edited.
    pub(super) async fn store_offers(&mut self) -> Result<Vec<&'a (OfferDocument, Origin)>> {
        let mut edited = Vec::new();
        for given in &self.bundle.offers {
            let ((offer, origin), name) = (given, given.0.full_name());
            let key = records::offer(name.to_lowercase());
            let stored = self.reviser.transaction.get(&key).await?.map(|stored| stored.full_name());
            let taken = stored
                .filter(|stored| *stored != name)
                .map(|stored| format!("the Offer `{stored}` exists; spell the name as it does"));
            let problems = Offer::custom(&name, &offer.spec).err().into_iter().flatten();
            let problems =
                Vec::from_iter(problems.chain(taken.map(|message| Path::of("metadata.name").problem(message))));
            if !problems.is_empty() {
                self.refuse(origin, problems);
            } else if self.store(&key, offer, origin).await? == Verb::Configured {
                edited.push(given);
            }
        }
        if !self.bundle.offers.is_empty() {
            self.reviser.catalog = sources::catalog(self.reviser.transaction).await?;
        }
        Ok(edited)
    }

    pub(super) async fn follow_offer(&mut self, offer: &OfferDocument, origin: &Origin) -> Result<()> {
        let user =
            |it: records::System| it.intents.iter().any(|intent| intent.offer == offer.metadata.name).then_some(it);
        for system in self.reviser.transaction.gather(records::system(ALL), user).await? {
            self.recompile(system, origin).await?;
        }
        Ok(())
    }
}
