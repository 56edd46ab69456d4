//! Walks an XML document element by element, in bounded memory.
//!
//! What the elements mean is left to the caller.

use std::fmt;
use std::io::BufRead;

use quick_xml::Reader;
use quick_xml::escape::{resolve_xml_entity, unescape};
use quick_xml::events::{BytesRef, BytesStart, Event};

use super::{CUT_SHORT, KEPT_OUTPUT, ParseError, Source};
use crate::text::{Capped, shorten};

const DEEPEST: usize = 64;
const LONGEST_NAME: usize = 1024;

/// A function that is given text, piece by piece.
type Sink<'a> = &'a mut dyn FnMut(&[u8]);

/// A start tag.
///
/// Whoever receives one must read on to the element's end, by calling [`Xml::text`] or
/// [`Xml::skip`], or [`Xml::child`] until it returns `None`.
pub struct Element(BytesStart<'static>);

impl Element {
    /// The name of the element.
    pub fn name(&self) -> &[u8] {
        self.0.name().into_inner()
    }

    /// The value of one of its attributes, with the escapes undone.
    pub fn attribute(&self, name: &str) -> Result<Option<String>, ParseError> {
        let Some(attribute) = self.0.try_get_attribute(name)? else { return Ok(None) };
        let escaped = str::from_utf8(&attribute.value)?;
        Ok(Some(unescape(escaped)?.into_owned()))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", shorten(&String::from_utf8_lossy(self.name())))
    }
}

/// A pull parser that is always inside one element, the current one.
pub struct Xml<'s, 'a> {
    reader: Reader<&'s mut Source<'a>>,
    /// The buffer into which the parser reads each event.
    event: Vec<u8>,
    depth: usize,
    /// The last tag was `<empty/>`, and its end has yet to be reported.
    in_empty: bool,
}

impl<'s, 'a> Xml<'s, 'a> {
    /// Starts outside any element, so the first child is the root.
    pub fn new(source: &'s mut Source<'a>) -> Self {
        Self { reader: Reader::from_reader(source), event: Vec::new(), depth: 0, in_empty: false }
    }

    /// The next element inside the current one, or `None` at the current one's end.
    pub fn child(&mut self) -> Result<Option<Element>, ParseError> {
        self.next_tag(&mut |_| {})
    }

    /// Reads to the current element's end, and discards what it holds.
    pub fn skip(&mut self) -> Result<(), ParseError> {
        self.stream_text(&mut |_| {})
    }

    /// Reads to the current element's end, and returns its text, capped in size.
    pub fn text(&mut self) -> Result<String, ParseError> {
        let mut text = Capped::new(KEPT_OUTPUT);
        self.stream_text(&mut |bytes| text.push(bytes))?;
        Ok(text.finish())
    }

    /// Hands `sink` all the text up to the current element's end.
    pub fn stream_text(&mut self, sink: Sink<'_>) -> Result<(), ParseError> {
        let depth = self.depth;
        while self.depth >= depth {
            self.next_tag(sink)?;
        }
        Ok(())
    }

    /// Refuses anything but comments after the root: a second report there could hide failures.
    pub fn expect_end(mut self) -> Result<(), ParseError> {
        while let Some(byte) = self.reader.get_mut().peek_after_whitespace()? {
            let is_comment = byte == b'<'
                && matches!(self.reader.read_event_into(&mut self.event), Ok(Event::Comment(_)));
            if !is_comment {
                return Err("more follows the report's end; keep one report in each file".into());
            }
        }
        Ok(())
    }

    /// Takes text straight from the source, since the parser would gather all of it first.
    fn plain_text(&mut self, sink: Sink<'_>) -> Result<(), ParseError> {
        let source = self.reader.get_mut();
        loop {
            source.item_size.set(0);
            let bytes = source.fill_buf()?;
            let markup = memchr::memchr2(b'<', b'&', bytes);
            let length = markup.unwrap_or(bytes.len());
            sink(&bytes[..length]);
            source.consume(length);
            if markup.is_some() || length == 0 {
                return Ok(());
            }
        }
    }

    /// Reads the next tag, and hands `sink` the text before it. Returns `None` for an end tag.
    fn next_tag(&mut self, sink: Sink<'_>) -> Result<Option<Element>, ParseError> {
        if std::mem::take(&mut self.in_empty) {
            self.depth -= 1;
            return Ok(None);
        }
        loop {
            self.plain_text(sink)?;
            self.event.clear();
            let event = self.reader.read_event_into(&mut self.event);
            self.in_empty = matches!(event, Ok(Event::Empty(_)));
            match event {
                Ok(Event::Start(tag) | Event::Empty(tag)) => {
                    self.depth += 1;
                    if self.depth > DEEPEST {
                        return Err(format!("elements nest over the limit of {DEEPEST}").into());
                    }
                    if tag.name().as_ref().len() > LONGEST_NAME {
                        return Err(format!("a tag's name is over {LONGEST_NAME} bytes").into());
                    }
                    return Ok(Some(Element(tag.into_owned())));
                }
                Ok(Event::End(_)) => {
                    self.depth -= 1;
                    return Ok(None);
                }
                Ok(Event::CData(text)) => sink(&text),
                Ok(Event::GeneralRef(entity)) => expand_entity(&entity, sink)?,
                Ok(Event::Eof) => return Err(CUT_SHORT.into()),
                Ok(_) => {}
                Err(quick_xml::Error::Io(cause)) => return Err(cause.to_string().into()),
                Err(_) if self.reader.get_mut().fill_buf()?.is_empty() => {
                    return Err(CUT_SHORT.into());
                }
                Err(malformed) => return Err(shorten(&malformed.to_string()).into()),
            }
        }
    }
}

/// Hands `sink` the text that `entity` stands for.
///
/// Only XML's predefined entities are known, so none can expand without bound or read a file.
fn expand_entity(entity: &BytesRef<'_>, sink: Sink<'_>) -> Result<(), ParseError> {
    let character = entity.resolve_char_ref().unwrap_or(Some(char::REPLACEMENT_CHARACTER));
    if let Some(character) = character {
        sink(character.encode_utf8(&mut [0; 4]).as_bytes());
        return Ok(());
    }
    let name = str::from_utf8(entity)?;
    let text = resolve_xml_entity(name)
        .ok_or_else(|| format!("&{}; is not one of XML's own entities", shorten(name)))?;
    sink(text.as_bytes());
    Ok(())
}
