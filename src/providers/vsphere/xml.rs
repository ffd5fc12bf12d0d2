//! The XML that vim25 uses, as a small tree. Pure.
//!
//! A request is built as a tree and escaped in one place, so no text can become markup. A reply is
//! bounded in depth and in elements, and may declare no entities.

use std::{fmt, str::FromStr};

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};

/// A disk's backing nests once for each link of its snapshot chain, of which there may be 255.
const MAX_DEPTH: usize = 300;
const MAX_ELEMENTS: usize = 2_000_000;

/// A managed object, such as `VirtualMachine` `vm-42`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MoRef {
    pub kind: String,
    pub id: String,
}

impl MoRef {
    pub fn new(kind: &str, id: &str) -> Self {
        Self { kind: kind.to_owned(), id: id.to_owned() }
    }

    pub fn is_vm(&self) -> bool {
        self.kind == "VirtualMachine"
    }

    /// vCenter numbers the objects of one kind upwards, so the oldest sorts first.
    pub fn birth_order(&self) -> (usize, &str) {
        (self.id.len(), &self.id)
    }
}

impl fmt::Display for MoRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.id)
    }
}

/// It has no `Debug`, because one request holds the password.
#[derive(Clone, Default, PartialEq)]
pub struct Element {
    /// Without a namespace prefix.
    pub name: String,
    /// Its `xsi:type`, or empty.
    pub subtype: String,
    /// The `type` attribute of a reference, or empty.
    refers_to: String,
    pub text: String,
    pub children: Vec<Element>,
}

/// Building. vCenter insists on the WSDL's order of elements, which is the order of the calls.
impl Element {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    pub fn typed(name: &str, subtype: &str) -> Self {
        Self { subtype: subtype.to_owned(), ..Self::new(name) }
    }

    pub fn method(name: &str, this: &MoRef) -> Self {
        Self::new(name).reference("_this", this)
    }

    pub fn with(self, child: Self) -> Self {
        self.with_all([child])
    }

    pub fn with_all(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    pub fn holding(self, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..self }
    }

    pub fn field(self, name: &str, value: impl ToString) -> Self {
        self.with(Self::new(name).holding(value))
    }

    /// A repeated or an optional field.
    pub fn fields(self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with_all(values.into_iter().map(|value| Self::new(name).holding(value)))
    }

    pub fn reference(self, name: &str, target: &MoRef) -> Self {
        self.references(name, [target])
    }

    pub fn references<'a>(self, name: &str, targets: impl IntoIterator<Item = &'a MoRef>) -> Self {
        let element = |target: &MoRef| Self { refers_to: target.kind.clone(), ..Self::new(name).holding(&target.id) };
        self.with_all(targets.into_iter().map(element))
    }

    /// `attributes` is markup of our own, for the outermost tag.
    pub fn write(&self, attributes: &str, out: &mut String) {
        out.extend(["<", &self.name, attributes]);
        for (attribute, value) in [(" xsi:type=\"", &self.subtype), (" type=\"", &self.refers_to)] {
            if !value.is_empty() {
                out.push_str(attribute);
                escape(value, out);
                out.push('"');
            }
        }
        out.push('>');
        escape(&self.text, out);
        self.children.iter().for_each(|child| child.write("", out));
        out.extend(["</", &self.name, ">"]);
    }
}

fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            // A parser would normalise a bare carriage return.
            '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => out.push_str(&format!("&#{};", u32::from(character))),
            // XML 1.0 has no way to write these.
            '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => out.push(char::REPLACEMENT_CHARACTER),
            _ => out.push(character),
        }
    }
}

/// Reading. A `path` is the names of nested children, joined by `/`.
impl Element {
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |parent, name| parent.children.iter().find(|child| child.name == name))
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn take(&mut self, name: &str) -> Option<Self> {
        let position = self.children.iter().position(|child| child.name == name)?;
        Some(self.children.remove(position))
    }

    /// Empty where the element is missing.
    pub fn text_at(&self, path: &str) -> &str {
        self.at(path).map_or("", |element| &element.text)
    }

    pub fn value_at<T: FromStr>(&self, path: &str) -> Option<T> {
        self.at(path)?.text.trim().parse().ok()
    }

    pub fn as_reference(&self) -> Option<MoRef> {
        (!self.refers_to.is_empty()).then(|| MoRef::new(&self.refers_to, &self.text))
    }

    pub fn reference_at(&self, path: &str) -> Option<MoRef> {
        self.at(path)?.as_reference()
    }

    /// The items of an `ArrayOf…`.
    pub fn items_at(&self, path: &str) -> &[Self] {
        self.at(path).map_or(&[], |array| &array.children)
    }

    pub fn references_at(&self, path: &str) -> Vec<MoRef> {
        self.items_at(path).iter().filter_map(Self::as_reference).collect()
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut elements) = (Vec::<Self>::new(), 0);
        loop {
            let text = match reader.read_event().map_err(|cause| cause.to_string())? {
                Event::Start(tag) => {
                    elements += 1;
                    if open.len() == MAX_DEPTH || elements > MAX_ELEMENTS {
                        return Err("it has too many elements, or they nest too deeply".to_owned());
                    }
                    open.push(Self::opened(&tag).map_err(|cause| cause.to_string())?);
                    continue;
                }
                Event::End(_) => {
                    let mut closed = open.pop().ok_or("it closes an element that is not open")?;
                    if !closed.children.is_empty() {
                        closed.text = String::new();
                    }
                    match open.last_mut() {
                        Some(parent) => parent.children.push(closed),
                        None => return Ok(closed),
                    }
                    continue;
                }
                Event::Text(text) => text.xml10_content(),
                Event::CData(text) => text.xml10_content(),
                Event::GeneralRef(name) => {
                    let spelled = format!("&{};", &*name);
                    quick_xml::escape::unescape(&spelled).map_err(|cause| cause.to_string())?.into_owned().into()
                }
                Event::DocType(_) => return Err("it has a document type declaration".to_owned()),
                Event::Eof => return Err("it ends too early".to_owned()),
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text.push_str(&text);
            }
        }
    }

    fn opened(tag: &BytesStart) -> Result<Self, quick_xml::Error> {
        let mut element = Self::new(tag.local_name().as_ref());
        for attribute in tag.attributes() {
            let attribute = attribute?;
            if attribute.key.local_name().as_ref() == "type" {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
                // Servers choose their own prefix for `xsi`, and vim25 has no other prefixed `type`.
                match attribute.key.prefix() {
                    Some(_) => element.subtype = value.trim_start_matches("vim25:").to_owned(),
                    None => element.refers_to = value.into_owned(),
                }
            }
        }
        Ok(element)
    }
}

#[cfg(test)]
impl Element {
    pub fn written(&self) -> String {
        let mut out = String::new();
        self.write("", &mut out);
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let text = "</name><powerOn>true</powerOn> & \"é\" ]]> &amp;\r\n";
        let sent = Element::method("Rename", &MoRef::new("A\"", "<1>")).field("name", text).field("nul", "a\0");
        let read = Element::parse(&sent.written()).unwrap();
        assert_eq!(read.children.len(), 3);
        assert_eq!((read.text_at("name"), read.text_at("nul")), (text, "a\u{fffd}"));
        assert_eq!(read.reference_at("_this"), Some(MoRef::new("A\"", "<1>")));
    }

    #[test]
    fn a_subtype_is_read_under_any_prefix() {
        let read = Element::parse(r#"<s:a> <val x:type="ManagedObjectReference" type="Folder">f&lt;1</val><b/></s:a>"#);
        let written = r#"<a><val xsi:type="ManagedObjectReference" type="Folder">f&#60;1</val><b></b></a>"#;
        assert_eq!(read.unwrap().written(), written);
    }

    #[test]
    fn a_cut_deep_or_self_expanding_reply_is_an_error() {
        let deep = "<a>".repeat(MAX_DEPTH + 1) + &"</a>".repeat(MAX_DEPTH + 1);
        for bad in ["", "<a><b></b>", "<a></b>", "<a>&x;</a>", r#"<!DOCTYPE a [<!ENTITY x "y">]><a/>"#, &deep] {
            assert!(Element::parse(bad).is_err(), "{bad}");
        }
    }
}
