//! Composes a mail and keeps a copy of it on disk. `smtp` talks to the server.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gantry_exec::support::AtPath;
use gantry_exec::{Event, Exec};
use lettre::Message;
use lettre::address::Envelope;
use lettre::message::header::ContentType;
use lettre::message::{Attachment, Mailbox, MultiPart, SinglePart};

use crate::error::Error;
use crate::mailer::Mailer;

/// A mail that has not been sent yet.
///
/// Its subject and the names of its attachments may be any text: neither can inject a header.
///
/// ```
/// use gantry_exec::Exec;
/// use gantry_publish::{Mail, Mailer};
///
/// let mail = Mail::new("Build 7 failed", "The log is attached.")
///     .to(["ada@example.org"])
///     .attach("log.txt", "error: out of memory\n");
///
/// // With no server in its settings, a mailer only writes the file.
/// let folder = tempfile::tempdir()?;
/// let file = Mailer::default().send(&Exec::host(), &mail, folder.path())?;
/// assert!(std::fs::read_to_string(file)?.contains("Subject: Build 7 failed"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Mail {
    subject: String,
    text: String,
    html: Option<String>,
    to: Vec<String>,
    attachments: Vec<(String, Vec<u8>)>,
}

impl Mail {
    /// A plain mail to the [`Mailer`]'s fixed recipients.
    pub fn new(subject: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            text: text.into(),
            html: None,
            to: Vec::new(),
            attachments: Vec::new(),
        }
    }

    /// Adds the same message as HTML, which the caller has escaped.
    pub fn html(self, html: impl Into<String>) -> Self {
        Self { html: Some(html.into()), ..self }
    }

    /// Adds recipients. These often come from commits, so an invalid address is skipped with a
    /// warning, and the others still get the mail.
    pub fn to(mut self, addresses: impl IntoIterator<Item: Into<String>>) -> Self {
        self.to.extend(addresses.into_iter().map(Into::into));
        self
    }

    /// Attaches `contents` as a file called `name`.
    pub fn attach(mut self, name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        self.attachments.push((name.into(), contents.into()));
        self
    }

    /// The whole message, as it is saved and sent.
    fn format(
        &self,
        id: &str,
        from: &Mailbox,
        recipients: &[Mailbox],
    ) -> Result<Vec<u8>, lettre::error::Error> {
        // A message cannot be built without an envelope, though the one that is sent is made later.
        let mut builder = Message::builder()
            .envelope(Envelope::new(None, vec![from.email.clone()])?)
            .message_id(Some(format!("<{id}@{}>", from.email.domain())))
            .from(from.clone())
            .subject(header_text(&self.subject));
        for recipient in recipients {
            builder = builder.to(recipient.clone());
        }
        Ok(builder.multipart(self.body())?.formatted())
    }

    fn body(&self) -> MultiPart {
        let text = self.text.clone();
        let mut body = match self.html.clone() {
            Some(html) => {
                MultiPart::mixed().multipart(MultiPart::alternative_plain_html(text, html))
            }
            None => MultiPart::mixed().singlepart(SinglePart::plain(text)),
        };
        for (name, contents) in &self.attachments {
            body = body.singlepart(attachment(name, contents));
        }
        body
    }
}

impl Mailer {
    /// Writes `mail` as a new `.eml` file in `folder`, whose path is returned, and then sends it if
    /// there is a server and a recipient. A dry run only checks the settings.
    ///
    /// # Errors
    ///
    /// Fails if an address in the settings is invalid, if the file cannot be written, or, with
    /// [`Error::Send`], if the mail does not reach the server for every recipient.
    pub fn send(
        &self,
        exec: &Exec,
        mail: &Mail,
        folder: impl AsRef<Path>,
    ) -> Result<PathBuf, Error> {
        let from = parse_mailbox(&self.from)?;
        let recipients = self.recipients(exec, mail)?;
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let id = format!("{seconds}-{:016x}", fastrand::u64(..));
        let folder = folder.as_ref();
        let file = folder.join(format!("{id}.eml"));
        if exec.is_dry_run() {
            return Ok(file);
        }

        let message = mail
            .format(&id, &from, &recipients)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        fs::create_dir_all(folder).at(&file)?;
        fs::write(&file, &message).at(&file)?;

        let Some(smtp) = &self.smtp else {
            exec.note(format!("wrote mail to {}", file.display()));
            return Ok(file);
        };
        if recipients.is_empty() {
            exec.emit(Event::Warning("a mail has no recipient, and was not sent"));
            return Ok(file);
        }
        let addresses: Vec<_> = recipients.into_iter().map(|recipient| recipient.email).collect();
        if let Err(cause) = smtp.deliver(exec, &from.email, &addresses, &message) {
            return Err(Error::Send {
                server: smtp.address(),
                kept: file,
                cause: cause.to_string(),
            });
        }
        exec.note(format!("sent mail through {}", smtp.address()));
        Ok(file)
    }

    /// The fixed recipients and then the mail's own, each address once.
    fn recipients(&self, exec: &Exec, mail: &Mail) -> Result<Vec<Mailbox>, Error> {
        let mut recipients = Vec::new();
        for to in &self.to {
            recipients.push(parse_mailbox(to)?);
        }
        for to in &mail.to {
            match parse_mailbox(to) {
                Ok(to) => recipients.push(to),
                Err(_) => {
                    exec.emit(Event::Warning(&format!("{to:?} is no address, and gets no mail")))
                }
            }
        }
        let mut seen = HashSet::new();
        recipients.retain(|to| seen.insert(to.email.to_string().to_lowercase()));
        Ok(recipients)
    }
}

fn attachment(name: &str, contents: &[u8]) -> SinglePart {
    let is_text = name.ends_with(".txt") && str::from_utf8(contents).is_ok();
    let content_type = if is_text {
        ContentType::TEXT_PLAIN
    } else {
        ContentType::parse("application/octet-stream").expect("a valid type")
    };
    Attachment::new(header_text(name)).body(contents.to_vec(), content_type)
}

fn parse_mailbox(text: &str) -> Result<Mailbox, Error> {
    let trimmed = text.trim();
    if !trimmed.contains(char::is_control)
        && let Ok(mailbox) = trimmed.parse()
    {
        return Ok(mailbox);
    }
    Err(Error::Invalid(format!("{text:?} is no address: write one, as `Name <name@example.org>`")))
}

/// Makes `text` safe for a header: one line, with no `=?`, which a mail client would try to decode.
fn header_text(text: &str) -> String {
    text.replace(char::is_control, " ").replace("=?", "=\u{2060}?")
}
