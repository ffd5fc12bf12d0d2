//! Reading through the property collector, many objects at a time.
//!
//! A read gives every page or an error. An object whose properties vCenter withheld says so, and
//! only an object that no longer exists is left out.

use super::{
    error::{Error, MethodFault, Result},
    session::{Login, Session},
    xml::{Element, MoRef},
};

/// With their devices, this many VMs make a reply of about 10 MiB.
pub const PAGE: usize = 500;
/// A server that never stops handing out tokens must not fill our memory.
const MAX_PAGES: usize = 10_000;

/// Property paths, by managed object type.
pub type Properties<'a> = &'a [(&'a str, &'a [&'a str])];

pub struct Object {
    pub reference: MoRef,
    /// One child for each property that is set, named by its path.
    pub properties: Element,
    /// Why some property is neither set nor known to be unset.
    pub withheld: Option<MethodFault>,
}

/// A `PropertyFilterSpec`, as the element `name`.
pub fn filter(name: &str, properties: Properties, objects: impl IntoIterator<Item = Element>) -> Element {
    let spec = |(kind, paths): &(&str, &[&str])| Element::new("propSet").field("type", kind).fields("pathSet", *paths);
    Element::new(name).with_all(properties.iter().map(spec)).with_all(objects)
}

pub fn object(reference: &MoRef) -> Element {
    Element::new("objectSet").reference("obj", reference).field("skip", false)
}

fn step(name: &str, kind: &str, path: &str) -> Element {
    Element::typed("selectSet", "TraversalSpec")
        .field("name", name)
        .field("type", kind)
        .field("path", path)
        .field("skip", false)
}

/// `holder`, and the objects that its property `path` lists.
pub fn listed_by(holder: &MoRef, path: &str) -> Element {
    object(holder).with(step(path, &holder.kind, path))
}

/// The datacenter, and everything under those of its folders, such as `vmFolder`.
pub fn below(datacenter: &MoRef, folders: &[&str]) -> Element {
    let descend = || Element::new("selectSet").field("name", "descend");
    object(datacenter)
        .with(step("descend", "Folder", "childEntity").with(descend()))
        .with_all(folders.iter().map(|folder| step(folder, "Datacenter", folder).with(descend())))
}

pub async fn retrieve(session: &Session, properties: Properties<'_>, objects: Vec<Element>) -> Result<Vec<Object>> {
    // Without this flag, one deleted object would fail the read of all the others.
    let spec = &filter("specSet", properties, objects).field("reportMissingObjectsInResults", true);
    session.run(|login| async move { pages(&login, spec).await }).await
}

async fn pages(login: &Login, spec: &Element) -> Result<Vec<Object>> {
    let collector = &login.services.collector;
    let options = Element::new("options").field("maxObjects", PAGE);
    let mut request = Element::method("RetrievePropertiesEx", collector).with(spec.clone()).with(options);
    let mut objects = Vec::new();
    for _ in 0..MAX_PAGES {
        let mut page = login.call(&request).await?.take("returnval").unwrap_or_default();
        let token = page.take("token").filter(|token| !token.text.is_empty());
        for content in page.children.into_iter().filter(|child| child.name == "objects") {
            objects.extend(Object::parse(content)?);
        }
        let Some(token) = token else { return Ok(objects) };
        request = Element::method("ContinueRetrievePropertiesEx", collector).field("token", token.text);
    }
    Err(Error::lacking("a last page"))
}

impl Object {
    pub(super) fn parse(content: Element) -> Result<Option<Self>> {
        let reference = content.reference_at("obj").ok_or_else(|| Error::lacking("an object's reference"))?;
        let mut withheld = None;
        for missing in content.all("missingSet") {
            let fault = MethodFault::localized(missing.at("fault").unwrap_or(missing));
            match fault.kind.as_str() {
                // An expired session may still read, and is refused each property.
                "NotAuthenticated" => return Err(Error::Method(fault)),
                "ManagedObjectNotFound" if missing.reference_at("fault/fault/obj").is_none_or(|o| o == reference) => {
                    return Ok(None);
                }
                _ => withheld = Some(fault),
            }
        }
        let named = |mut property: Element| {
            let mut value = property.take("val")?;
            value.name = property.take("name")?.text;
            Some(value)
        };
        let properties = Element::new("properties").with_all(content.children.into_iter().filter_map(named));
        Ok(Some(Self { reference, properties, withheld }))
    }

    /// Its properties, for a caller that can do nothing with only some of them.
    pub fn whole(&self) -> Result<&Element> {
        self.withheld.clone().map_or(Ok(&self.properties), |fault| Err(Error::Method(fault)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_missing(kind: &str) -> Result<Option<Object>> {
        let content = format!(
            r#"<objects><obj type="VirtualMachine">vm-1</obj><propSet><name>name</name><val>a</val></propSet>
            <missingSet><path>config</path><fault><fault xsi:type="{kind}"/></fault></missingSet></objects>"#
        );
        Object::parse(Element::parse(&content).unwrap())
    }

    #[test]
    fn only_a_deleted_object_is_left_out() {
        let partial = with_missing("SystemError").unwrap().unwrap();
        assert_eq!(partial.properties.text_at("name"), "a");
        assert!(partial.whole().is_err());
        assert!(with_missing("NotAuthenticated").is_err_and(|error| error.is("NotAuthenticated")));
        assert!(with_missing("ManagedObjectNotFound").unwrap().is_none());
    }
}
